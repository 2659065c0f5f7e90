"""Where new lines meet stored ones: are they the same sales again, corrections, or further sales?

A verdict holds for a `unit`, a site's day, since that is what a till exports. It rests on counts that add up across
blocks. Only the series that the new lines name take part. Where a period has one row, that is a line too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.core.groups import places
from shelfcast.core.panel import Lines
from shelfcast.ingest.parse.frequency import DAY
from shelfcast.ingest.parse.grouping import hash_numbers

# So many of a unit's lines may have been voided between two exports, and always one.
_VOIDED = 0.1
# Two tills' lines may agree by chance, up to this share.
_CHANCE = 0.1
# A voided receipt may well have so many lines.
_RECEIPT_LINES = 3


class Verdict(IntEnum):
    """Which stored lines give way to the new ones."""

    NONE = 0
    SAME_LINES = 1
    CORRECTED_LINES = 2
    """The same lines, and those for whose series and moment another line has come."""
    SAME_STAMPS = 3
    SPAN = 4
    """All from the unit's first new line to its last."""
    ALL = 5
    UNCLEAR = 6


@dataclass(frozen=True, eq=False)
class Verdicts:
    by_unit: pd.Series
    apart: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    """Hashes of a unit and an export, whose lines stay whatever the unit's verdict: they are another till's."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Counts, which add up across blocks."""

    stored: pd.DataFrame
    """By unit and export."""
    sent: pd.DataFrame
    """By unit."""

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        return cls(
            pd.concat([part.stored for part in parts]).groupby(level=[0, 1]).sum(),
            pd.concat([part.sent for part in parts]).groupby(level=0).sum(),
        )

    def other_tills(self, timed: bool) -> np.ndarray:
        """Which rows of `stored` are strange to new lines that repeat another export of their unit."""
        stored, units = self.stored, self.stored.index.get_level_values(0)
        again = stored["same line"].groupby(level=0).transform("sum")
        sent = self.sent.sent.reindex(units, fill_value=0).to_numpy()
        repeated = 2 * stored["same line"] > stored.met
        nothing_new = (again == sent) & ~repeated
        if not timed:
            # Lines without times may agree by chance.
            return (nothing_new & repeated.groupby(level=0).transform("any")).to_numpy()
        return (nothing_new | (2 * again > sent) & (stored["same stamp"] <= _CHANCE * stored.met)).to_numpy()

    def by_unit(self, without: np.ndarray) -> pd.DataFrame:
        return pd.concat([self.stored[~without].droplevel(1), self.sent]).groupby(level=0).sum()


def units_of(lines: Lines, sites: np.ndarray) -> np.ndarray:
    """`sites` has a hash for each series."""
    return hash_numbers(lines["stamp"] // DAY.value, start=sites[lines["series"]])


def spans(lines: Lines, sites: np.ndarray, timed: bool) -> pd.DataFrame:
    """By unit: the `first` and `last` of the new lines' stamps, or without times the whole day."""
    stamps = pd.Series(lines["stamp"] if timed else lines["stamp"] // DAY.value * DAY.value)
    found = stamps.groupby(units_of(lines, sites)).agg(first="min", last="max")
    return found if timed else found.assign(last=found["last"] + DAY.value - 1)


def add_spans(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts).groupby(level=0).agg({"first": "min", "last": "max"})


class Meeting:
    """A block's stored lines beside its new ones. `timed` says whether both have times of day."""

    def __init__(self, stored: Lines, new: Lines, sites: np.ndarray, span: pd.DataFrame, timed: bool) -> None:
        self.timed, self.stamps, self.exports = timed, stored["stamp"], stored["export"]
        self.units, self._new_units = units_of(stored, sites), units_of(new, sites)
        rows = places(span.index.to_numpy(), self.units)
        self.concerned = (rows >= 0) & np.isin(stored["series"], new["series"])
        self.first, self.last = (np.append(span[end], 0)[rows] for end in ("first", "last"))
        self.met = self.concerned & (self.stamps >= self.first) & (self.stamps <= self.last)
        ours, theirs = (self._identities(lines) for lines in (stored, new))
        self.same_stamp = ours.stamp.isin(theirs.stamp).to_numpy()
        self.same_line = ours.line.isin(theirs.line).to_numpy()
        self._corrected = ours.stamp.isin(theirs.stamp[~theirs.line.isin(ours.line)]).to_numpy()
        sums = theirs.groupby("stamp").sales.sum().reindex(ours.stamp).to_numpy()
        self._same_sum = np.isclose(ours.groupby("stamp").sales.transform("sum"), sums)
        self._twins = [one.stamp.duplicated().to_numpy() for one in (ours, theirs)]
        self._alike = (ours.turn > 0).to_numpy()

    def _identities(self, lines: Lines) -> pd.DataFrame:
        stamp = hash_numbers(lines["series"], lines["period"], lines["stamp"] // (1 if self.timed else DAY.value))
        marked = pd.Series(hash_numbers(lines["mark"], start=stamp))
        # Three like lines in one export and three in the next are three sales.
        turn = marked.groupby(marked).cumcount().to_numpy()
        return pd.DataFrame(
            {"stamp": stamp, "line": hash_numbers(turn, start=marked.to_numpy()), "turn": turn, "sales": lines["sales"]}
        )

    def evidence(self) -> Evidence:
        met = self.met
        stored = {
            "met": met,
            "before": self.concerned & (self.stamps < self.first),
            "at the seam": met & (self.stamps == self.first),
            "same stamp": met & self.same_stamp,
            "same line": met & self.same_line,
            "same sum": met & self._same_sum,
            "alike": met & self._alike,
            "twins": self._twins[0],
        }
        counts = pd.DataFrame(stored, [self.units, self.exports])[self.concerned].astype(int)
        sent = pd.DataFrame({"sent": 1, "twins": self._twins[1].astype(int)}, self._new_units)
        return Evidence.add([Evidence(counts, sent)])

    def gives_way(self, verdicts: Verdicts) -> np.ndarray:
        """Which of the stored lines."""
        verdict = np.append(verdicts.by_unit, Verdict.NONE)[places(verdicts.by_unit.index.to_numpy(), self.units)]
        verdict[np.isin(hash_numbers(self.exports, start=self.units), verdicts.apart)] = Verdict.SAME_LINES
        # An export may be cut between two lines of one minute.
        at_an_end = self.timed & ((self.stamps == self.first) | (self.stamps == self.last)) & ~self.same_stamp
        choices = [
            False,
            self.same_line,
            self.same_line | self._corrected,
            self.same_stamp,
            self.met & ~at_an_end,
            True,
        ]
        return self.concerned & np.choose(verdict, choices)


def judge(found: Evidence, is_log: bool, timed: bool) -> Verdicts:
    """`is_log` says that a row is a sale, and not the total of its stamp."""
    apart = found.other_tills(timed) & is_log
    evidence = found.by_unit(without=apart)
    met, again = evidence.met, evidence["same line"]

    def may_be_voids(lines: pd.Series, least: int = 1) -> pd.Series:
        return lines <= np.maximum(_VOIDED * met, least)

    def nearly_all(some: pd.Series) -> pd.Series:
        return may_be_voids(met - some) & (2 * some > met)

    totals = (evidence.twins == 0) & (not is_log)
    goes_on = (met == 0) | (timed & (evidence.before > 0) & (met == evidence["at the seam"]))
    # Without times or receipts, a busy afternoon has a line for each of the morning's.
    telling = (evidence.alike == 0) | may_be_voids(evidence.sent - met)
    lacking = met - evidence["same stamp"]
    # One void may be much of a small site's day, but not of all that was sent again.
    voided = may_be_voids(lacking, _RECEIPT_LINES) | (lacking.sum() <= _VOIDED * met.sum())
    exported_again = (2 * again > met) & voided if timed else nearly_all(again) & telling
    cases = [
        # A file of corrections names a few series, and may well have two of three for a day.
        (totals & may_be_voids(lacking, 0), Verdict.SPAN),
        (totals, Verdict.SAME_STAMPS),
        (goes_on, Verdict.SAME_LINES),
        # An export may number its rows anew.
        (exported_again | nearly_all(evidence["same sum"]), Verdict.SPAN),
        # More lines are lacking than voids explain, so this is one till's part of a day that came in one file.
        (timed & (2 * again > np.minimum(met, evidence.sent)), Verdict.CORRECTED_LINES),
        # Another till has reported late.
        (timed & (evidence["same stamp"] <= _CHANCE * met), Verdict.NONE),
    ]
    holds, verdicts = zip(*cases, strict=True)
    units, exports = (found.stored.index.get_level_values(level).to_numpy()[apart] for level in (0, 1))
    by_unit = pd.Series(np.select(holds, verdicts, Verdict.UNCLEAR), evidence.index)
    return Verdicts(by_unit, hash_numbers(exports, start=units))
