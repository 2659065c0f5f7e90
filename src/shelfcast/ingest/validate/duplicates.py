"""Rows that are equal in every column: sales of their own in a till log, and a mistake in a table of totals.

The rows come in buckets that each hold whole periods of a series. They have the hashes `moment` (of series and stamp),
`slot` (of series and recorded period, which in a log is the day) and `content` (of every column).
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.words import count
from shelfcast.ingest.parse.grouping import Rows, hash_numbers, repeated
from shelfcast.ingest.sources.chunks import LINE_BITS, Names
from shelfcast.ingest.validate.diagnostics import Diagnostics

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
    columns = {name: rows[name] for name in ("moment", "slot", "content", "row_id", "period", "sales")}
    frame = pd.DataFrame(columns | {"file": rows["row_id"] >> LINE_BITS}, copy=False)
    return frame[frame.sales.notna()] if frame.sales.hasnans else frame


def _overlap(rows: pd.DataFrame) -> tuple[pd.Index, pd.DataFrame]:
    """The rows that an earlier file has too, and those of a slot in which no file has all that the others have."""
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
    """Counts by file and period, to find exports that differ only in an idle column.

    `kinds` counts the distinct sales, `met` those in a slot that an earlier file has, and `echoed` those that an
    earlier file has just as often.
    """
    kinds = rows.groupby(["file", "period", "slot", "moment", "sales"]).size().reset_index(name="rows")
    met = kinds.file > kinds.groupby("slot").file.transform("min")
    kinds = kinds.assign(kinds=1, met=met, echoed=kinds.duplicated(["moment", "sales", "rows"]))
    return kinds.groupby(["file", "period"])[["kinds", "met", "echoed"]].sum()


@dataclass(frozen=True, eq=False, kw_only=True)
class Copies:
    """What some buckets show about the copies in an input. Those of several are combined by `add`."""

    counts: Counter[str]
    examples: dict[str, list[int]]
    """The ids of one or two rows of each kind."""
    amounts: set[float]
    """The least and the most that a row sold."""
    by_period: pd.DataFrame
    """How many `different` rows each has, and how many of those occur an `odd` number of times."""
    echoes: pd.DataFrame | None

    @classmethod
    def of(cls, bucket: Rows) -> Self:
        rows = _frame(bucket)
        counts: Counter[str] = Counter()
        overlap, differing = _overlap(rows)
        noted = {
            "overlap": rows.row_id[overlap].to_numpy(),
            "differing": differing.drop_duplicates("file").row_id.to_numpy(),
        }
        echoes = None
        if len(differing):
            counts["several in one file"] = int(rows.duplicated(["slot", "file"]).sum())
            echoes = _echoes(rows)
        rows = rows.drop(overlap) if len(overlap) else rows
        again = repeated(rows.content.to_numpy())
        rest = rows[~again] if again.any() else rows
        crowded = rest.slot.duplicated().to_numpy()
        noted |= {"again": rows.row_id.to_numpy()[again], "crowded": rest.row_id.to_numpy()[crowded]}
        counts.update({kind: len(row_ids) for kind, row_ids in noted.items()})
        counts["slots"] = len(rest) - counts["crowded"]
        if crowded.any():
            moments = rest.moment.to_numpy()
            counts["crowded_slots"] = _count_distinct(rest.slot.to_numpy()[crowded])
            counts["twins"] = len(rest) - _count_distinct(hash_numbers(rest.sales.to_numpy(float) + 0, start=moments))
            counts["timed"] = _count_distinct(moments) - counts["slots"]
        different = rest.period.value_counts()
        extra = rows[again].groupby(["period", "content"]).size()
        even = (extra % 2).groupby("period").sum().reindex(different.index, fill_value=0)
        return cls(
            counts=counts,
            examples={kind: row_ids[:2].tolist() for kind, row_ids in noted.items() if len(row_ids)},
            amounts=set(rest.sales.agg(["min", "max"]).dropna()),
            by_period=pd.DataFrame({"different": different, "odd": different - even}),
            echoes=echoes,
        )

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        echoes = [part.echoes for part in parts if part.echoes is not None]
        return cls(
            counts=sum((part.counts for part in parts), Counter()),
            examples={kind: row_ids for part in reversed(parts) for kind, row_ids in part.examples.items()},
            amounts={amount for part in parts for amount in part.amounts},
            by_period=pd.concat([part.by_period for part in parts]).groupby(level=0).sum(),
            echoes=pd.concat(echoes).groupby(["file", "period"]).sum() if echoes else None,
        )


def _count_distinct(hashes: np.ndarray) -> int:
    ordered = np.sort(hashes)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


@dataclass(frozen=True, kw_only=True)
class Dropped:
    """Which copies the input has that must not be counted."""

    overlap: bool
    """Whether to drop the rows that an earlier file has too."""
    again: bool
    """Whether to drop every copy, even within a file."""
    is_log: bool
    """Whether several rows of a series and date are sales of their own."""

    def without(self, rows: Rows) -> np.ndarray:
        """A bucket's sales, with NaN in the rows that are dropped."""
        if not (self.overlap or self.again):
            return rows["sales"]
        frame = _frame(rows)
        sales = rows["sales"].astype(float)
        sales[frame.index[repeated(frame.content.to_numpy())] if self.again else _overlap(frame)[0]] = np.nan
        return sales


def judge_copies(copies: Copies, names: Names, settings: Settings, diagnostics: Diagnostics, is_log: bool) -> Dropped:
    """Decide which copies to drop, or raise if that is unclear. `is_log` says that the input is known as a log."""
    counts, counting = copies.counts, settings.count or is_log
    is_log = bool(counting or counts["timed"] or counts["crowded_slots"] > _LOG_SHARE * counts["slots"])
    within_files = settings.duplicates == "drop" or _are_mistakes(copies, names, counting, is_log, diagnostics)
    dropped = [kind for kind in ("overlap", "again")[: 1 + within_files] if copies.counts[kind]]
    if dropped:
        diagnostics.warnings.append(
            f"Dropped {_rows(copies, names, *dropped)} as exact copies, such as "
            f"{names.where(copies.examples[dropped[0]][0])}. --duplicates sum counts them."
        )
    return Dropped(overlap="overlap" in dropped, again="again" in dropped, is_log=is_log)


def _rows(copies: Copies, names: Names, *kinds: str) -> str:
    return f"{count(sum(copies.counts[kind] for kind in kinds), 'row')} of {names.name}"


def _are_mistakes(copies: Copies, names: Names, counting: bool, is_log: bool, diagnostics: Diagnostics) -> bool:
    """Whether the copies within a file are mistakes. It also warns or raises about files that overlap."""
    counts = copies.counts
    examples = {kind: list(map(names.where, row_ids)) for kind, row_ids in copies.examples.items()}
    if copies.echoes is not None and not counts["overlap"]:
        shared = copies.echoes[copies.echoes.met > 0]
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
    if copies.echoes is not None and copies.echoes.met.sum() > _SHARED * copies.echoes.kinds.sum():
        diagnostics.warnings.append(
            f"Added files that cover the same series and periods ({' and '.join(examples['differing'])}). "
            + _NAME_THE_FILES
        )
    if not counts["again"]:
        # Rows pasted twice into a table with row numbers make it look like a log.
        if counts["crowded"] and (not is_log or (counts["twins"] == counts["crowded"] and len(copies.amounts) > 1)):
            diagnostics.warnings.append(
                f"Added {_rows(copies, names, 'crowded')} to another of the same series and period, such as "
                f"{examples['crowded'][0]}."
            )
        return False
    if is_log:
        periods = copies.by_period.sort_index()
        if periods.different[periods.odd == 0].groupby((periods.odd > 0).cumsum()).sum().max() >= _LEAST_PASTED:
            raise InputError(
                f"For whole days, every row of {names.name} occurs twice, as if two exports had been pasted "
                "together. Keep them as separate files, whose overlap is counted once. Or use --duplicates drop "
                "if no two sales are alike, or --duplicates sum if every row is a sale."
            )
        diagnostics.warnings.append(
            f"Counted {_rows(copies, names, 'again')} as further sales, though they are exact copies of others. "
            "--duplicates drop leaves them out."
        )
        return False
    if counts["crowded"] or len(copies.amounts) < 2:
        raise InputError(
            f"{names.name} has {count(counts['again'], 'row')} equal to another in every column, such as "
            f"{examples['again'][0]}. Use --duplicates sum if each is a sale, or --duplicates drop if not."
        )
    return True
