"""Taking the minutes and seconds off the texts of times.

A log has a text for nearly every row, but only 8,760 hours a year. Those are few enough to be read with care.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shelfcast.ingest.parse.cells import bytes_of

# Texts in which the digits that were taken off can be nothing but minutes and seconds.
_WHOLE_HOUR = r"(?i)^[^:]*\S[ T]\d\d?:00(?::00(?:\.0{1,9})?)?(?: ?[AP]M)?(?: ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?))?$"
_MOST_DECIMALS = 9
_ZERO = np.uint8(ord("0"))


class Hours(NamedTuple):
    codes: np.ndarray
    texts: pa.Array
    """The distinct texts, with minutes and seconds set to zero. One that has no plain time of day is unchanged."""
    nanoseconds: np.ndarray
    """How far each time lies after its entry of `texts`."""


def by_the_hour(texts: pa.Array) -> Hours:
    """Split each text into its whole hour and the rest. `texts` are large strings without nulls."""
    colons = pc.find_substring(texts, ":").to_numpy()
    hours = _taken_off(texts, colons)
    if hours.nanoseconds.any():
        plain = pc.match_substring_regex(hours.texts, _WHOLE_HOUR).to_numpy(zero_copy_only=False)[hours.codes]
        if (~plain & (hours.nanoseconds > 0)).any():
            return _taken_off(texts, np.where(plain, colons, -1))
    return hours


def _taken_off(texts: pa.Array, colons: np.ndarray) -> Hours:
    """Zero the minutes and seconds. `colons` has the place of the colon before each text's minutes, or -1."""
    offsets, content = bytes_of(texts)
    content = content.copy()
    nanoseconds = np.zeros(len(texts), np.int64)
    rows = np.flatnonzero(colons >= 0)
    places, ends = offsets[rows] + colons[rows], offsets[rows + 1]

    def digit(ahead: int) -> np.ndarray:
        """Above 9 for any other character."""
        return content.take(places + ahead, mode="clip") - _ZERO

    for seconds in (60, 1):
        tens, ones = digit(1), digit(2)
        found = (places + 2 < ends) & (content.take(places, mode="clip") == ord(":")) & (tens < 6) & (ones < 10)
        rows, places, ends = rows[found], places[found] + 3, ends[found]
        nanoseconds[rows] += (10 * tens + ones)[found].astype(np.int64) * seconds * 10**9
        content[places - 2] = content[places - 1] = _ZERO
    found = content.take(places, mode="clip") == ord(".")
    for decimal in range(1, _MOST_DECIMALS + 1):
        rows, places, ends = rows[found], places[found] + 1, ends[found]
        digits = digit(0)
        found = (places < ends) & (digits < 10)
        nanoseconds[rows[found]] += digits[found].astype(np.int64) * 10 ** (9 - decimal)
        content[places[found]] = _ZERO
    coded = pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(content))
    coded = coded.dictionary_encode()
    return Hours(codes=coded.indices.to_numpy(), texts=coded.dictionary, nanoseconds=nanoseconds)
