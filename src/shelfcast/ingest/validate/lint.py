"""Warnings about input that can be read, but may not mean what it says."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas import offsets

from shelfcast.config.settings import Settings
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.cells import labels, text
from shelfcast.ingest.sources.encodings import is_code_page
from shelfcast.ingest.validate.keys import describe
from shelfcast.ingest.validate.sales import SalesInput

# What typing, a word processor or a spreadsheet changes in a name.
_SLIPS = {"[‘’`´]": "'", "[“”]": '"', "[–—]": "-", r"\s+": " ", r"^0+(\d+)$": r"\1"}
_ROUNDED = r"^\d[.,]\d+E\+\d\d$"


def lint(sales: SalesInput, keys: pd.DataFrame, hashes: np.ndarray) -> Iterator[str]:
    """Warn of doubtful encodings, ids and periods. `keys` and `hashes` are those of the series."""
    guessed = None if sales.settings.encoding else sales.input.encoding
    rows = sales.profile.series_rows[np.searchsorted(sales.profile.hashes, hashes)]
    coded = {name: labels(keys[name]) for name in sales.ids if keys[name].dtype.kind not in "iuf"}
    names = (one for _, texts in coded.values() for one in texts)
    if is_code_page(guessed) and (odd := next((one for one in names if not one.isascii()), None)):
        yield f"The text was read as {guessed}. If names such as {odd!r} look wrong, give its --encoding."
    for name, (codes, texts) in coded.items():
        yield from _spellings(name, texts)
        if (blank := rows[(texts == "")[codes]].sum()) > rows.sum() / 2:
            yield (
                f"{name} is blank in {blank:,} of {rows.sum():,} rows, and a blank is a name of its own. If it stands "
                "for the name above it, as in a pivot table, fill it in."
            )
    if isinstance(sales.row_freq, offsets.Week) and frequency.months(frequency.parse_freq(sales.timeline.freq)):
        yield (
            "Each week counts whole in the month of its date, so some months have four weeks and others five. "
            "Daily rows would give true months."
        )


def lint_joining(keys: pd.DataFrame, joining: np.ndarray, settings: Settings) -> Iterator[str]:
    """Warn of doubtful ids and blank attributes in the series that an update adds. `joining` has their places."""
    if not len(joining):
        return
    for name in settings.id or ():
        codes, texts = labels(keys[name])
        yield from _spellings(name, texts, ~np.isin(np.arange(len(texts)), np.delete(codes % len(texts), joining)))
    for name in settings.attributes:
        blank = text(keys[name]) == ""
        if len(lacking := joining[blank[joining]]) and not blank.all():
            yield (
                f"{name} is blank for {len(lacking):,} new series, such as "
                f"{describe(keys, int(lacking[0]), settings.id or ())}. Give it in a list for --join."
            )


def _spellings(name: str, texts: np.ndarray, new: np.ndarray | slice = slice(None)) -> Iterator[str]:
    """Warn of names that differ only by a likely slip, and of rounded codes. Only the `new` texts are suspected."""
    written = pa.array(texts, pa.string())
    plain = pc.utf8_lower(written)
    for pattern, replacement in _SLIPS.items():
        plain = pc.replace_substring_regex(plain, pattern, replacement)
    codes = plain.dictionary_encode().indices.to_numpy()
    if len(alike := codes[new][np.bincount(codes)[codes[new]] > 1]):
        one, other, *_ = sorted(texts[codes == alike.min()])
        yield f"{name} has both {one!r} and {other!r}, which are kept apart. If they are one, spell them alike."
    written = pa.array(texts[new], pa.string())
    if len(rounded := written.filter(pc.match_substring_regex(written, _ROUNDED))):
        yield (
            f"{name} has {rounded[0].as_py()!r}, a long code that a spreadsheet has rounded, so several series may "
            "have become one. Use the export as it was before it was saved again."
        )
