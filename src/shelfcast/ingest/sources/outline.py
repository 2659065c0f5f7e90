"""Reports whose rows are in levels, such as pivot tables, as their innermost rows alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.parse.dates import are_dates
from shelfcast.ingest.parse.headings import once, spelling
from shelfcast.ingest.parse.numbers import DECIMAL_MARKS, readings
from shelfcast.ingest.parse.period_labels import is_within_year, is_year, period_text
from shelfcast.ingest.parse.sums import adds_up, depths_by_gaps, depths_by_sums, heads, last_digit
from shelfcast.ingest.parse.totals import TOTAL, is_grand_total, stray_subtotals, total_labels
from shelfcast.ingest.sources.chunks import Batch, Source, stack_frames
from shelfcast.ingest.sources.steps import Counts, Sample, Step, read_with

Paths = dict[int, list[str]]
"""For each innermost row, the labels that head it, and then its own."""


@dataclass(frozen=True, kw_only=True)
class Outline(Step):
    """Keeps only a report's innermost rows. The table is held whole.

    Its levels have a column each, or in a `compact` report all stand in one column.
    """

    looks_back = True

    labels: tuple[str, ...]
    others: tuple[str, ...]
    """The columns that are neither labels nor added up."""
    compact: bool
    names: str | None = None
    """Of a compact report: the column that gets the names of the series, if its levels have any."""
    dates: str | None = None
    """Of a compact report: the column that gets the dates, if its levels have any."""
    qualified: bool = False
    """Whether a name includes those that head it, as `North / Jam`."""

    def columns(self, source: Source) -> list[str]:
        if not self.compact:
            return source.columns
        rest = [name for name in source.columns if spelling(name, self.labels) is None]
        return [*filter(None, [self.names, self.dates]), *rest]

    def batches(self, source: Source, columns: Sequence[str], counts: Counts) -> Iterator[Batch]:
        summed = [name for name in source.columns if spelling(name, [*self.labels, *self.others]) is None]
        stored = [name for name in columns if name not in (self.names, self.dates)]
        if not (parts := list(read_with(source, stored, [*self.labels, *once(summed)]))):
            return
        whole = Batch(
            frame=stack_frames([part.frame for part in parts]),
            lines=parts[0].lines.append([part.lines for part in parts[1:]]),
            overlong=[line for part in parts for line in part.overlong],
        )
        names = pd.DataFrame({name: text(whole.frame[name]) for name in self.labels})
        values = _values(whole.frame[once(summed)])
        if self.compact:
            paths = _paths(names.iloc[:, 0].to_numpy(), values, source.name)
            kept = np.isin(np.arange(len(names)), list(paths))
            batch = whole.take(kept)
            batch = batch._replace(frame=batch.frame.assign(**self._split(paths)))
        else:
            kept = ~_subtotals(names, values)
            batch = whole.take(kept)
        left_out = names[~kept & (names != "").any(axis=1)]
        counts.update(" / ".join(filter(None, row)) for row in left_out.to_numpy())
        yield batch

    def _split(self, paths: Paths) -> dict[str, list[str]]:
        timed = _timed_levels(paths) if self.dates else set()
        names = [_named(path, timed) for path in paths.values()]
        columns = {}
        if self.names:
            columns[self.names] = [" / ".join(path if self.qualified else path[-1:]) for path in names]
        if self.dates:
            periods = ([label for level, label in enumerate(path) if level in timed] for path in paths.values())
            columns[self.dates] = [period_text(labels or [""]) for labels in periods]
        return columns

    def warnings(self, counts: Counts) -> Iterator[str]:
        if counts:
            yield f"Left out {counts.total():,} of the rows, as they only sum others, such as {next(iter(counts))!r}."


def infer_outline(sample: Sample, labels: Sequence[str], summed: Sequence[str]) -> Outline | None:
    """The step for a report that has a column for each level, if it has subtotals."""
    names = pd.DataFrame({name: sample.text(name) for name in labels})
    if not _subtotals(names, _values(sample.frame[list(summed)])).any():
        return None
    return Outline(labels=tuple(labels), others=_others(sample, [*labels, *summed]), compact=False)


def infer_compact(sample: Sample, label: str, summed: Sequence[str], names: str, dates: str | None) -> Outline | None:
    """The step for a report that has all its levels in the column `label`, if it has levels.

    `names` and `dates` are what to call the columns that it makes. Without `dates`, no level is taken for a period.
    """
    paths = _paths(sample.text(label).to_numpy(), _values(sample.frame[list(summed)]), sample.input.name)
    if all(len(path) == 1 for path in paths.values()):
        return None
    timed = _timed_levels(paths) if dates else set()
    named = {tuple(_named(path, timed)) for path in paths.values()}
    outline = Outline(labels=(label,), others=_others(sample, [label, *summed]), compact=True)
    if named == {()}:
        return replace(outline, dates=label)
    qualified = len({path[-1:] for path in named}) < len(named)
    return replace(outline, names=names, dates=dates if timed else None, qualified=qualified)


def _others(sample: Sample, used: Sequence[str]) -> tuple[str, ...]:
    taken = set(used)
    return tuple(name for name in sample.columns if name not in taken)


def _values(frame: pd.DataFrame) -> np.ndarray:
    """(rows, columns), NaN for a blank. The decimal mark is not settled yet, so it is the one that reads more."""
    codes, _, by_mark, _ = readings(pd.Series(frame.to_numpy().ravel()))
    point, comma = (np.asarray(by_mark[mark], float)[slice(None) if codes is None else codes] for mark in DECIMAL_MARKS)
    # Where both marks read everything, 1,234 is far likelier to be whole.
    return max(point, comma, key=lambda read: (np.isfinite(read).sum(), np.nansum(np.abs(read)))).reshape(frame.shape)


def _subtotals(names: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """The rows that lack the inner labels or are called a total, and are empty or the sum of their group."""
    written = names
    names = names.apply(lambda column: column.replace(total_labels(column.unique())))
    called = (names != written).any(axis=1).to_numpy()
    depths = ((names != "").to_numpy() * np.arange(1, names.shape[1] + 1)).max(axis=1, initial=0)
    numbers = np.nan_to_num(values)
    found = np.zeros(len(names), bool)
    for depth in reversed(range(names.shape[1])):
        if not len(rows := np.flatnonzero(depths == depth)):
            continue
        groups = names.groupby(list(names)[:depth]).ngroup().to_numpy() if depth else np.zeros(len(names), int)
        parts = (depths > depth) & ~found
        sums = np.zeros((groups.max() + 1, values.shape[1]))
        np.add.at(sums, groups[parts], numbers[parts])
        sizes = np.bincount(groups[parts], minlength=len(sums))[groups[rows]]
        rounding = last_digit(numbers) * (sizes[:, None, None] + 1) / 2
        cells = adds_up(numbers[rows, :, None], sums[groups[rows], :, None], rounding)
        # What is called a total stays one where a few of its parts are n/a, or were corrected by hand.
        equal = cells.all(axis=1) | called[rows] & ((cells & (numbers[rows] != 0)).sum(axis=1) > (~cells).sum(axis=1))
        # A row with no label at all may be a series that equals the only other one.
        found[rows] = (sizes > (depth == 0)) & (equal | np.isnan(values[rows]).all(axis=1))
    return found


def _paths(names: np.ndarray, values: np.ndarray, file: str) -> Paths:
    """The labels above each innermost row of a compact report. In a plain list, every row is an innermost one."""
    rows = np.flatnonzero((names != "") | ~np.isnan(values).all(axis=1))
    rests = total_labels(names[rows])
    edges = [row for row in (*rows[-1:], *rows[:1]) if rests.get(names[row]) == ""]
    grand = next((row for row in edges if is_grand_total(names[row])), next(iter(edges), None))
    total = None if grand is None else np.nan_to_num(values[grand])
    paths = _grouped(rows[rows != grand], names, values, total)
    if paths and total is not None and np.nansum(values[list(paths)]) > 1.05 * total.sum() > 0:
        raise stray_subtotals(file, str(names[grand]))
    return paths or {row: [names[row]] for row in rows.tolist()}


def _grouped(rows: np.ndarray, names: np.ndarray, values: np.ndarray, total: np.ndarray | None) -> Paths | None:
    """Find the groups by sums above them, empty rows above them, or sums below. `None` if there are none."""
    empty = np.isnan(values).all(axis=1)
    numbers = np.nan_to_num(values)
    rests = total_labels(names[rows])
    bare = np.array([row for row in rows if names[row] not in rests], int)
    # Empty rows may be products that never sold, unless totals or repeated names show that they head groups.
    gaps = depths_by_gaps(empty[bare]) * (len(bare) < len(rows) or pd.Index(names[bare]).has_duplicates)
    plain = np.array([row for row in rows if not rests.get(names[row])], int)
    depths = depths_by_sums(numbers[plain], total)
    if depths.any():
        return _walk(plain, names, depths)
    if gaps.any():
        return _walk(bare, names, gaps)
    if sum(bool(TOTAL.search(name)) for name in names[rows]) < 2:
        return None
    upwards = rows[::-1]
    depths = depths_by_sums(numbers[upwards], total)
    sums = upwards[heads(depths)]
    if not len(sums) or not all(map(TOTAL.search, names[sums])):
        return None
    groups = names.copy()
    groups[sums] = [TOTAL.sub("", name).strip(" :-") for name in names[sums]]
    return dict(sorted(_walk(upwards, groups, depths).items()))


def _walk(rows: np.ndarray, names: np.ndarray, depths: np.ndarray) -> Paths:
    paths = {}
    path: list[str] = []
    for row, depth, is_head in zip(rows, depths, heads(depths), strict=True):
        path = [*path[:depth], names[row]]
        if not is_head:
            paths[row] = path
    return paths


def _timed_levels(paths: Paths) -> set[int]:
    """The levels that hold dates, or years and their parts."""
    levels = pd.DataFrame(list(paths.values()))
    timed: set[int] = set()
    for level, column in enumerate(levels[name].dropna().unique() for name in levels):
        if all(map(is_year, column)) or are_dates(column) or (timed and all(map(is_within_year, column))):
            timed.add(level)
    return timed


def _named(path: Sequence[str], timed: set[int]) -> list[str]:
    return [label for level, label in enumerate(path) if level not in timed and (label or len(path) == level + 1)]
