"""Matching another table's rows to the series, by some of their keys."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import labels, normalized, text
from shelfcast.ingest.sources.chunks import Chunk
from shelfcast.ingest.validate.keys import describe


def _match_texts(ours: pd.Series, mixed: bool) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Our ids by row as the texts that they are matched by, and what turns another table's texts into those."""

    def bare(texts: np.ndarray) -> pd.Index:
        # The side that holds numbers has lost the zeros of 007.
        return pd.Index(texts).str.replace(r"^0+(?=\d+$)", "", regex=True) if mixed else pd.Index(texts)

    codes, texts = labels(ours)
    plain = bare(texts)
    if (tidy := normalized(plain)).nunique() == plain.nunique():
        return tidy.to_numpy()[codes], lambda theirs: normalized(bare(theirs)).to_numpy()
    return plain.to_numpy()[codes], lambda theirs: bare(theirs).to_numpy()


def comparable(ours: pd.Series, theirs: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The texts by which two tables' ids match: ours for each row, and theirs as codes and a lookup table."""
    our_texts, respell = _match_texts(ours, _is_numeric(ours) != _is_numeric(theirs))
    codes, texts = labels(theirs)
    return our_texts, codes, respell(texts)


def _is_numeric(column: pd.Series) -> bool:
    return (column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column).dtype.kind in "iuf"


class Matcher:
    """`match` for many frames. The keys' side is worked out once."""

    def __init__(self, keys: pd.DataFrame, on: Sequence[str]) -> None:
        self.keys, self.on = keys, on
        self._steps: dict[tuple[bool, ...], tuple[np.ndarray, list[Any]]] = {}

    def _prepare(self, mixed: tuple[bool, ...]) -> tuple[np.ndarray, list[Any]]:
        ours = np.zeros(len(self.keys), np.int64)
        steps = []
        for name, differs in zip(self.on, mixed, strict=True):
            texts, respell = _match_texts(self.keys[name], differs)
            codes, values = pd.factorize(texts)
            ours, pairs = pd.factorize(ours * len(values) + codes)
            steps.append((name, respell, pd.Index(values), pd.Index(pairs)))
        return ours, steps

    def __call__(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, int]:
        mixed = tuple(_is_numeric(self.keys[name]) != _is_numeric(frame[name]) for name in self.on)
        if mixed not in self._steps:
            self._steps[mixed] = self._prepare(mixed)
        ours, steps = self._steps[mixed]
        theirs = np.zeros(len(frame), np.int64)
        count = 1
        for name, respell, values, pairs in steps:
            codes, texts = labels(frame[name])
            found = values.get_indexer(respell(texts))[codes]
            lost = (theirs < 0) | (found < 0)
            theirs = pairs.get_indexer(np.where(lost, -1, theirs * len(values) + found))
            count = len(pairs)
        return ours, theirs, count


def match(keys: pd.DataFrame, frame: pd.DataFrame, on: Sequence[str]) -> tuple[np.ndarray, np.ndarray, int]:
    """Group the series by some of their keys. Gives each series' group, each row's (-1 for none), and how many."""
    return Matcher(keys, on)(frame)


def first_series(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """From the groups that `match` gives: for each row, the first series that it matches, or -1."""
    return np.append(np.unique(ours, return_index=True)[1], -1)[theirs]


def first_doubtful(keys: pd.DataFrame, ours: np.ndarray, theirs: np.ndarray) -> tuple[int, str] | None:
    """The first row that matches several series, as 7 does 007 and 07, and two of those for a message."""
    doubtful = np.append(np.bincount(ours), 0)[theirs] > 1
    if not doubtful.any():
        return None
    row = int(doubtful.argmax())
    return row, " or ".join(describe(keys, place, list(keys)) for place in np.flatnonzero(ours == theirs[row])[:2])


def scoped(frame: pd.DataFrame, names: Sequence[str]) -> Iterator[tuple[list[str], np.ndarray]]:
    """Group the rows by which of these columns they fill in. Gives each set of columns, and its rows."""
    given = np.array([text(frame[name]) != "" for name in names], bool).reshape(len(names), len(frame)).T
    for scope in np.unique(given, axis=0) if names else given[:1]:
        yield list(compress(names, scope)), np.flatnonzero((given == scope).all(axis=1))


def first_matches(keys: pd.DataFrame, frame: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """For each row, a series that it matches in these columns, where a blank stands for all; or -1."""
    series = np.full(len(frame), -1)
    for columns, rows in scoped(frame, names):
        ours, theirs, _ = match(keys, frame.iloc[rows], columns)
        series[rows] = first_series(ours, theirs)
    return series


def match_on(keys: pd.DataFrame, columns: Collection[str], settings: Settings) -> list[str]:
    """The columns that a table is matched on: the ids if it has them all, or else whichever keys it has."""
    ids = list(settings.id or ())
    return ids if ids and set(ids) <= set(columns) else [name for name in keys if name in columns]


def no_match(keys: pd.DataFrame, chunk: Chunk, settings: Settings) -> InputError:
    on = match_on(keys, chunk.frame, settings)
    theirs, ours = (", ".join(text(frame[name].head(1))[0] for name in on) for frame in (chunk.frame, keys))
    return InputError(
        f"No row of {chunk.name} matches a series on {', '.join(on)}: it has {theirs!r} where the sales have "
        f"{ours!r}. Spell them alike."
    )
