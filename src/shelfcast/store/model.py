"""The fitted model as the tables `model`, `states` and `windows`, which hold numbers and names and no code.

Each array is a column, named by the path to it. Reading builds the classes that the type annotations name.
"""

from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from shelfcast.core.schema import METRICS
from shelfcast.core.trees import leaves
from shelfcast.evaluate.backtest import Tested
from shelfcast.pipeline.calendar.terms import Calendar
from shelfcast.pipeline.distribution.distribution import Shape
from shelfcast.pipeline.hierarchy.totals import LevelModel
from shelfcast.pipeline.models import fitted_type
from shelfcast.pipeline.models.interface import Fitted
from shelfcast.pipeline.overrides import Adjustment
from shelfcast.pipeline.state import GlobalModel, State
from shelfcast.pipeline.successors import Inheritance
from shelfcast.store.parts import Part, from_column, read_part, to_column

_hints = cache(get_type_hints)


@dataclass(frozen=True, eq=False)
class StoredModel:
    """All of a fitted model that is not a block's."""

    calendar: Calendar
    """It names the codes of the holidays and events, whatever a later `holidays` package says."""
    global_model: GlobalModel
    levels: dict[str, LevelModel]
    totals: dict[str, tuple[str, ...]]
    """The key columns of each of the `levels` but the grand total."""
    window_shapes: dict[str, Shape]
    """By the origin of each window of the backtest, oldest first: what goes with its outlooks in `windows`."""
    adjustment: Adjustment | None = None


def _name(path: tuple[str, ...]) -> str:
    return "/".join(step.replace("%", "%25").replace("/", "%2F") for step in path)


def _tree(part: Part, row: int | slice, columns: Sequence[str] | None = None) -> dict[str, Any]:
    table, tree = read_part(part, columns), dict[str, Any]()
    for name, column in zip(table.column_names, table.columns, strict=True):
        *path, last = map(unquote, name.split("/"))
        branch = tree
        for step in path:
            branch = branch.setdefault(step, {})
        branch[last] = from_column(column)[row]
    return tree


def _build(hint: Any, tree: Any, name: str = "") -> Any:
    if get_origin(hint) is UnionType:
        (hint,) = set(get_args(hint)) - {NoneType}
        return None if tree is None else _build(hint, tree, name)
    if get_origin(hint) is dict:
        return {key: _build(get_args(hint)[1], branch, key) for key, branch in (tree or {}).items()}
    if get_origin(hint) is tuple:
        return tuple(tree.tolist())
    if hint is Fitted:
        hint = fitted_type(name)
    if isinstance(hint, type) and is_dataclass(hint):
        return hint(**{field: _build(kind, tree.get(field)) for field, kind in _hints(hint).items()})
    return tree if hint is np.ndarray else hint(tree)


def series_part(tree: State | Tested | Inheritance) -> pa.Table:
    """A row for each series, in the order of the block's part of `history`."""
    return pa.table({_name(path): to_column(values) for path, values in leaves(tree)})


def read_state(part: Part) -> State:
    return _build(State, _tree(part, slice(None)))


def read_tested(part: Part) -> Tested:
    return _build(Tested, _tree(part, slice(None)))


def read_test_results(part: Part) -> tuple[Tested, np.ndarray | None]:
    """The backtest's figures and its forecast alone, which are far less to read than `read_tested`."""
    tree = _tree(part, slice(None), ["hashes", *(f"figures/{name}" for name in (*METRICS, "missed")), "outlooks/mean"])
    return Tested(hashes=tree["hashes"], figures=tree["figures"], outlooks=None), tree.get("outlooks", {}).get("mean")


def read_inheritance(part: Part) -> Inheritance:
    return _build(Inheritance, _tree(part, slice(None)))


def _as_array(value: Any) -> np.ndarray:
    """Only a tuple of names is ever empty."""
    return np.asarray(value, object if isinstance(value, tuple) and not value else None)


def model_part(model: StoredModel) -> pa.Table:
    """One row."""
    arrays = {path: _as_array(value) for path, value in leaves(model)}
    return pa.table({_name(path): to_column(values[None]) for path, values in arrays.items()})


def read_model(part: Part) -> StoredModel:
    return _build(StoredModel, _tree(part, 0))
