"""Rows that are equal in every column: sales of their own in a till log, and a mistake in a table of totals.

The rows come in buckets that each hold whole periods of a series. They have the hashes `moment` (of series and stamp),
`slot` (of series and recorded period, which in a log is the day) and `content` (of every column).
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.grouping import Rows
from shelfcast.ingest.sources.chunks import LINE_BITS, Input
from shelfcast.ingest.validate.diagnostics import Diagnostics, counted

# In a table of totals, hardly any period has two different rows.
_LOG_SHARE = 0.02
# So many different sales in a row do not all occur an even number of times by chance.
_LEAST_PASTED = 30
# Nor do whole days of two tills agree in so many sales.
_LEAST_ECHOES = 5
# Parts of one log share only the day at which it was cut.
_SHARED = 0.05
_NAME_THE_FILES = "If each file or sheet is a store, add file or sheet to --id."


def _frame(rows: Rows) -> pd.DataFrame:
    frame = pd.DataFrame({name: rows[name] for name in ("moment", "slot", "content", "row_id", "period", "sales")})
    return frame[frame.sales.notna()].assign(file=lambda kept: kept.row_id.to_numpy() >> LINE_BITS)


def _overlap(rows: pd.DataFrame) -> tuple[pd.Index, pd.DataFrame]:
    """The rows that an earlier file has too, and those of a period of which no file has all that the others have."""
    if rows.empty or rows.file.min() == rows.file.max():
        return rows.index[:0], rows[:0]
    files = rows.groupby("slot", sort=False).file
    shared = rows[files.transform("min") < files.transform("max")]
    # Three equal lines in one export and three in the next are three sales.
    again = shared.assign(turn=shared.groupby(["file", "content"]).cumcount()).duplicated(["content", "turn"])
    fullest = shared.groupby(["slot", "file"]).size().groupby("slot").max()
    differ = fullest.index[shared[~again].groupby("slot").size() > fullest]
    return shared.index[again], shared[shared.slot.isin(differ[:1])]


def _echoes(rows: pd.DataFrame) -> pd.DataFrame:
    """By file and period: its kinds of sale, those that `met` an earlier file's slot, and those it `echoed`."""
    kinds = rows.groupby(["file", "period", "slot", "moment", "sales"]).size().reset_index(name="rows")
    met = kinds.file > kinds.groupby("slot").file.transform("min")
    kinds = kinds.assign(kinds=1, met=met, echoed=kinds.duplicated(["moment", "sales", "rows"]))
    return kinds.groupby(["file", "period"])[["kinds", "met", "echoed"]].sum()


class Duplicates:
    """What all the buckets together say about the copies in an input."""

    def __init__(self, buckets: Iterable[Rows], sales: Input, settings: Settings, diagnostics: Diagnostics) -> None:
        self.input = sales
        self.rule = settings.duplicates
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = {}
        self._amounts: set[float] = set()
        self._by_period = pd.DataFrame({"different": [], "odd": []})
        self._echoes: pd.DataFrame | None = None
        for rows in buckets if self.rule != "sum" else ():
            self._count(_frame(rows))
        self.within_files = self.rule == "drop" or (self.rule == "auto" and self._judge(settings.count, diagnostics))
        dropped = [kind for kind in ("overlap", "again")[: 1 + self.within_files] if self._counts[kind]]
        if dropped:
            diagnostics.warnings.append(
                f"Dropped {self._rows(*dropped)} as exact copies, such as {self._examples[dropped[0]][0]}. "
                "--duplicates sum counts them."
            )

    def without(self, rows: Rows) -> np.ndarray:
        """A bucket's sales, blank in the rows that must not be counted again."""
        if not (self._counts["overlap"] or (self.within_files and self._counts["again"])):
            return rows["sales"]
        frame = _frame(rows)
        sales = rows["sales"].astype(float)
        sales[frame.index[frame.content.duplicated()] if self.within_files else _overlap(frame)[0]] = np.nan
        return sales

    def _note(self, kind: str, rows: pd.DataFrame) -> None:
        self._counts[kind] += len(rows)
        if len(rows):
            self._examples.setdefault(kind, [self.input.where(row_id) for row_id in rows.row_id.iloc[:2]])

    def _rows(self, *kinds: str) -> str:
        return f"{counted(sum(self._counts[kind] for kind in kinds), 'row')} of {self.input.name}"

    def _count(self, rows: pd.DataFrame) -> None:
        overlap, differing = _overlap(rows)
        self._note("overlap", rows.loc[overlap])
        self._note("differing", differing.drop_duplicates("file"))
        if len(differing):
            self._counts["several in one file"] += int(rows.duplicated(["slot", "file"]).sum())
            self._echoes = pd.concat([self._echoes, _echoes(rows)]).groupby(["file", "period"]).sum()
        rows = rows.drop(overlap)
        again = rows.content.duplicated()
        rest = rows[~again]
        crowded = rest[rest.slot.duplicated()]
        self._note("again", rows[again])
        self._note("crowded", crowded)
        slots = len(rest) - len(crowded)
        self._counts.update(slots=slots, crowded_slots=crowded.slot.nunique())
        twins = rest[rest.duplicated(["moment", "sales"])] if len(crowded) else crowded
        self._counts["twins"] += len(twins)
        self._counts["timed"] += rest.moment.nunique() - slots if len(crowded) else 0
        self._amounts.update(rest.sales.agg(["min", "max"]).dropna())
        odd = rest.content.map(rows.content[again].value_counts()).fillna(0) % 2 == 0
        counts = odd.groupby(rest.period).agg(different="size", odd="sum")
        self._by_period = self._by_period.add(counts, fill_value=0)

    def _judge(self, counting: bool, diagnostics: Diagnostics) -> bool:
        """Whether the copies within a file are mistakes."""
        counts, examples = self._counts, self._examples
        is_log = counting or counts["timed"] or counts["crowded_slots"] > _LOG_SHARE * counts["slots"]
        if self._echoes is not None and not counts["overlap"]:
            shared = self._echoes[self._echoes.met > 0]
            if shared.kinds[shared.echoed == shared.kinds].sum() >= max(_LEAST_ECHOES, shared.kinds.sum() / 2):
                raise InputError(
                    f"Two files have the same sales for whole days ({' and '.join(examples['differing'])}), but differ "
                    "in another column, such as a row number, the day of the export or a folder like export=2. Remove "
                    "that column, or the = from the folders' names, and the overlap is counted once. If they are "
                    "different sales, add them with --duplicates sum."
                )
        if counts["differing"] and (counts["overlap"] or not (counts["several in one file"] or counting)):
            places = " and ".join(examples["differing"])
            raise InputError(
                f"Two files cover the same series and period with different rows ({places}). If they are different "
                "sales, add them with --duplicates sum. If one file corrects the other, remove the old rows. "
                f"--duplicates drop counts equal rows once, and adds the rest. {_NAME_THE_FILES}"
            )
        if self._echoes is not None and self._echoes.met.sum() > _SHARED * self._echoes.kinds.sum():
            diagnostics.warnings.append(
                f"Added files that cover the same series and periods ({' and '.join(examples['differing'])}). "
                + _NAME_THE_FILES
            )
        if not counts["again"]:
            # Rows pasted twice into a table with row numbers make it look like a log.
            if counts["crowded"] and (not is_log or (counts["twins"] == counts["crowded"] and len(self._amounts) > 1)):
                diagnostics.warnings.append(
                    f"Added {self._rows('crowded')} to another of the same series and period, such as "
                    f"{examples['crowded'][0]}."
                )
            return False
        if is_log:
            periods = self._by_period.sort_index()
            if periods.different[periods.odd == 0].groupby((periods.odd > 0).cumsum()).sum().max() >= _LEAST_PASTED:
                raise InputError(
                    f"For whole days, every row of {self.input.name} occurs twice, as if two exports had been pasted "
                    "together. Keep them as separate files, whose overlap is counted once. Or use --duplicates drop "
                    "if no two sales are alike, or --duplicates sum if every row is a sale."
                )
            diagnostics.warnings.append(
                f"Counted {self._rows('again')} as further sales, though they are exact copies of others. "
                "--duplicates drop leaves them out."
            )
            return False
        if counts["crowded"] or len(self._amounts) < 2:
            raise InputError(
                f"{self.input.name} has {counted(counts['again'], 'row')} equal to another in every column, such as "
                f"{examples['again'][0]}. Use --duplicates sum if each is a sale, or --duplicates drop if not."
            )
        return True
