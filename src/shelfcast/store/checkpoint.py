"""A block's fit as a file of arrays and JSON, from which a run can resume. Reading one executes nothing."""

import io
import json
import sys
import zipfile
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shelfcast.core.paths import written


def _flatten(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"texts": value.tolist()}
        arrays[name := f"array {len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, dict):
        return {"dict": [[_flatten(key, arrays), _flatten(item, arrays)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return {type(value).__name__: [_flatten(item, arrays) for item in value]}
    if is_dataclass(value):
        kind = f"{type(value).__module__}:{type(value).__name__}"
        return {kind: [_flatten(getattr(value, field.name), arrays) for field in fields(value)]}
    return value.item() if isinstance(value, np.generic) else value


def _dataclass(kind: str) -> Any:
    """Only one of ours that is loaded already."""
    module, _, name = kind.partition(":")
    found = getattr(sys.modules.get(module), name, None)
    if not (module.startswith("shelfcast.") and is_dataclass(found)):
        raise ValueError(kind)
    return found


def write_fit(path: Path, fit: Any) -> None:
    arrays: dict[str, Any] = {}
    layout = json.dumps(_flatten(fit, arrays)).encode()
    np.savez(content := io.BytesIO(), layout=np.frombuffer(layout, np.uint8), **arrays)
    with written(path) as file:
        file.write(content.getbuffer())


def read_fit(path: Path) -> Any:
    """`None` if it is not there, or a power cut has damaged it."""
    try:
        arrays = np.load(io.BytesIO(path.read_bytes()), allow_pickle=False)
        builders = {"array": arrays.__getitem__, "texts": lambda texts: np.array(texts, object)}
        builders |= {"dict": dict, "list": list, "tuple": tuple}

        def build(node: dict[str, Any]) -> Any:
            ((kind, content),) = node.items()
            return builders[kind](content) if kind in builders else _dataclass(kind)(*content)

        return json.loads(arrays["layout"].tobytes(), object_hook=build)
    except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
        return None
