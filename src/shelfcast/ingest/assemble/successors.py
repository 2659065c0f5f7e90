"""The table of `--successors`, and the links between series that it makes.

A stored row has `old NAME` and `new NAME` for each id, and the `date`. An empty old id stands for all, and an empty new
one is unchanged. With no new id at all, the series is delisted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.timeline import Timeline
from shelfcast.core.words import printable
from shelfcast.ingest.assemble.matching import first_matches, match, scoped
from shelfcast.ingest.assemble.new_series import extended
from shelfcast.ingest.assemble.series_rows import find_headings, read_rows
from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.sources.chunks import Chunk
from shelfcast.ingest.sources.opening import open_input
from shelfcast.ingest.validate.keys import describe
from shelfcast.ingest.validate.typed_dates import first_periods, typed_dates
from shelfcast.pipeline.successors import Links

MAX_ROWS = 200_000
_LONGEST_CHAIN = 100


def _chunk(settings: Settings, keys: pd.DataFrame) -> Chunk:
    ids = list(settings.id or ())
    table = open_input(settings.successors, "the table of successors", settings, ["date"])
    if not table.head(table.columns[:1], MAX_ROWS)[1]:
        raise InputError(
            f"--successors: {table.name} has over {MAX_ROWS:,} rows. Leave an id out to name many series at once."
        )
    headings = find_headings(table, [], [*keys, *(f"new_{name}" for name in ids), "date", str(settings.time)])
    named = [name for name in ids if name in headings]
    twins = [name for name in ids if f"new_{name}" in headings]
    if not (twins and set(twins) <= set(named) and (date := headings.get("date") or headings.get(str(settings.time)))):
        example = ids[-1] if ids else "ID"
        raise InputError(
            f"--successors needs one or more of the run's ids, each with its twin, and a date: such as {example}, "
            f"new_{example} and date. {table.name} has: {', '.join(table.columns)}."
        )
    if attributes := [name for name in settings.attributes if name in headings]:
        raise InputError(f"--successors names series by their ids alone: remove {attributes[0]!r} from {table.name}.")
    columns = {f"old {name}": headings[name] for name in named} | {
        f"new {name}": headings[f"new_{name}"] for name in twins
    }
    return read_rows(table, columns | {"date": date})


def _spelled(keys: pd.DataFrame, name: str, values: pd.Series) -> np.ndarray:
    """As the series that have these values do."""
    series = first_matches(keys, values.to_frame(name), [name])
    return np.where((series >= 0) & (text(values) != ""), text(keys[name])[series], text(values))


@dataclass(frozen=True, eq=False)
class Successors:
    rows: pd.DataFrame
    """As they are stored."""

    @property
    def ids(self) -> list[str]:
        return [name.removeprefix("old ") for name in self.rows if name.startswith("old ")]

    @classmethod
    def read(
        cls, settings: Settings, keys: pd.DataFrame, dates: DateFormat, stored: pd.DataFrame | None
    ) -> tuple[Self | None, pd.DataFrame]:
        """Also the keys, followed by successors that have not sold yet. A row replaces a `stored` one of its ids."""
        if settings.successors is None:
            found = None if stored is None else cls(stored)
            return found, found.with_heirs(keys) if found else keys
        chunk, ids = _chunk(settings, keys), list(settings.id or ())
        blank = pd.Series("", chunk.frame.index)
        columns = {
            f"{age} {name}": _spelled(keys, name, chunk.frame.get(f"{age} {name}", blank))
            for age in ("old", "new")
            for name in ids
        }
        (date,) = typed_dates(chunk, ["date"], settings, dates)
        rows, olds = pd.DataFrame(columns | {"date": date}), [f"old {name}" for name in ids]
        for faulty, problem in (
            (rows.date.isna(), "its date"),
            ((rows[olds] == "").all(axis=1), "the series that it is about"),
        ):
            if faulty.any():
                raise InputError(f"{chunk.where(int(faulty.argmax()))}: give {problem}.")
        kept = (
            []
            if stored is None
            else [
                stored[
                    stored.merge(rows[olds].drop_duplicates(), "left", indicator=True)["_merge"].to_numpy() != "both"
                ]
            ]
        )
        found = cls(
            pd.concat([*(one for one in kept if len(one)), rows], ignore_index=True).drop_duplicates(ignore_index=True)
        )
        keys, old = found.with_heirs(keys), rows[olds].set_axis(ids, axis=1)
        if (lost := first_matches(keys, old, ids) < 0).any():
            row = int(lost.argmax())
            given = [name for name in ids if old[name].iloc[row]]
            raise InputError(
                f"{chunk.where(row)}: no series has {printable(describe(old, row, given), 200)}. "
                f"Spell it as the sales do ({printable(describe(keys, 0, given), 200)}), or remove the row."
            )
        found._order(keys)
        return (found if len(found.rows) else None), keys

    def _pairs(self, keys: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """For each series that a row names: its place as `old`, the `date` and `new`. Also the successors' ids.

        `new` is -1 if it is delisted, and -2 if its successor is not among the keys.
        """
        ids = self.ids
        old, new = (self.rows[[f"{age} {name}" for name in ids]].set_axis(ids, axis=1) for age in ("old", "new"))
        parts = [pd.DataFrame({"old": np.empty(0, int), "row": np.empty(0, int)})]
        for columns, rows in scoped(old, ids):
            ours, theirs, _ = match(keys, old.iloc[rows], columns)
            named = pd.DataFrame({"group": theirs, "row": rows})
            parts.append(pd.DataFrame({"group": ours, "old": range(len(keys))}).merge(named)[["old", "row"]])
        pairs = pd.concat(parts, ignore_index=True)
        stated = new.take(pairs.row).reset_index(drop=True)
        heirs = pd.DataFrame(
            {name: np.where(stated[name] == "", text(keys[name])[pairs.old], stated[name]) for name in ids},
            dtype=object,
        )
        ours, theirs, _ = match(keys, heirs, ids)
        places = np.append(np.unique(ours, return_index=True)[1], -2)[theirs]
        return pairs.assign(
            new=np.where((stated == "").all(axis=1), -1, places), date=self.rows.date.to_numpy()[pairs.row]
        ), heirs

    def with_heirs(self, keys: pd.DataFrame) -> pd.DataFrame:
        """A successor that has not sold yet has its predecessor's attributes."""
        for _ in range(_LONGEST_CHAIN):
            pairs, heirs = self._pairs(keys)
            if not (unknown := ((pairs.new == -2) & ~heirs.duplicated()).to_numpy()).any():
                return keys
            like = keys.take(np.append(np.arange(len(keys)), pairs.old[unknown])).reset_index(drop=True)
            keys = like.assign(
                **{name: extended(keys, heirs[unknown].reset_index(drop=True), name) for name in self.ids}
            )
        raise InputError(f"--successors has a chain of over {_LONGEST_CHAIN} series.")

    def _order(self, keys: pd.DataFrame) -> pd.DataFrame:
        """The pairs by `old`, with every series before its successor."""
        pairs = self._pairs(keys)[0].sort_values("date").drop_duplicates(["old", "new"])

        def named(rows: Sequence[int], joint: str) -> str:
            return joint.join(printable(describe(keys, row, self.ids), 200) if row >= 0 else "none" for row in rows)

        if len(twice := pairs[pairs.old.duplicated(keep=False)]):
            old = twice.old.iloc[0]
            both = named(list(twice.new[twice.old == old][:2]), " and ")
            raise InputError(
                f"--successors gives {named([old], '')} two successors, {both}, so its sales would count twice. "
                "Keep one, and use --overrides for the other."
            )
        try:
            order = list(
                TopologicalSorter({old: [new] for old, new in zip(pairs.old, pairs.new, strict=True)}).static_order()
            )
        except CycleError as error:
            raise InputError(
                f"--successors goes in a circle: {named(error.args[1][::-1][:10], ' to ')}. Remove one of these rows."
            ) from None
        return pairs.set_index("old").reindex(order[::-1]).dropna(subset="date")

    def links(self, keys: pd.DataFrame, hashes: np.ndarray, timeline: Timeline) -> Links:
        pairs = self._order(keys)
        periods = first_periods(pd.DatetimeIndex(pairs.date), timeline)
        ancestors: dict[int, list[int]] = {}
        descent = []
        for old, new, period in zip(pairs.index, pairs.new.astype(int), periods, strict=True):
            if new >= 0:
                ancestors.setdefault(new, []).extend(line := [*ancestors.get(old, ()), old])
                descent += [(new, one, period) for one in line]
        heirs, olds, since = np.array(descent, int).reshape(-1, 3).T
        # Sums are rounded by their order, which must not be that of the rows.
        order = np.argsort(hashes[olds], kind="stable")
        return Links(
            retired=hashes[pairs.index.to_numpy(int)],
            until=periods,
            heirs=hashes[heirs[order]],
            ancestors=hashes[olds[order]],
            since=since[order],
        )
