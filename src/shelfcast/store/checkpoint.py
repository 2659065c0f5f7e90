"""A block's fit as a file of arrays and JSON, from which a run can resume. Reading one executes nothing."""

import io
import json
import math
import sys
import zipfile
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shelfcast.core.paths import written

_ALIGNMENT = 64


class _Bytes:
    """Arrays end to end. A fit has hundreds, and a member of the archive for each would cost more than their bytes."""

    def __init__(self) -> None:
        self.parts: list[np.ndarray] = [np.empty(0, np.uint8)]
        self.size = 0

    def add(self, array: np.ndarray) -> list[Any]:
        """Gives what finds it again."""
        # Kernels are compiled for one order of the axes, and sums are rounded by it.
        order: Any = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
        place = [array.shape, array.dtype.str, self.size, order]
        padding = -array.nbytes % _ALIGNMENT
        self.parts += [np.ascontiguousarray(array.ravel(order)).view(np.uint8), np.zeros(padding, np.uint8)]
        self.size += array.nbytes + padding
        return place


def _array(content: np.ndarray, shape: list[int], dtype: str, offset: int, order: Any) -> np.ndarray:
    # Unlike the constructor of an array, `frombuffer` refuses a type that holds pointers.
    return np.frombuffer(content, dtype, math.prod(shape), offset).reshape(shape, order=order)


def _flatten(value: Any, arrays: _Bytes) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"texts": value.tolist()}
        return {"array": arrays.add(value)}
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
    arrays = _Bytes()
    layout = json.dumps(_flatten(fit, arrays)).encode()
    np.savez(content := io.BytesIO(), layout=np.frombuffer(layout, np.uint8), arrays=np.concatenate(arrays.parts))
    with written(path) as file:
        file.write(content.getbuffer())


def read_fit(path: Path) -> Any:
    """`None` if it is not there, or a power cut has damaged it."""
    try:
        arrays = np.load(io.BytesIO(path.read_bytes()), allow_pickle=False)
        content = arrays["arrays"]
        builders: dict[str, Any] = {
            "array": lambda place: _array(content, *place),
            "texts": lambda texts: np.array(texts, object),
        }
        builders |= {"dict": dict, "list": list, "tuple": tuple}

        def build(node: dict[str, Any]) -> Any:
            ((kind, inner),) = node.items()
            return builders[kind](inner) if kind in builders else _dataclass(kind)(*inner)

        return json.loads(arrays["layout"].tobytes(), object_hook=build)
    except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
        return None
