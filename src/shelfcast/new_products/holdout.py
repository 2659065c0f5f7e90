"""Which past products are kept for the test."""

import re

import numpy as np

from shelfcast.core.errors import InputError

LEAST_TRAINING = 20
_TESTED_SHARE = 0.2
_PARTS = (
    r"ss|ps|pe|spring|fr[üu]hling|printemps|primavera|春",
    r"summer|sommer|été|verano|夏",
    r"aw|fw|hw|ah|ai|autumn|fall|herbst|automne|otoño|秋",
    r"winter|hiver|invierno|冬",
)


def _year(numbers: list[str]) -> int | None:
    """The year of `18` or `2018`, or the first year of a span: `18/19`, `2018/19`, `1819`."""
    if len(numbers[0]) == 4 and int(numbers[0]) < 1990:
        numbers = [numbers[0][:2], numbers[0][2:], *numbers[1:]]
    year = int(numbers[0]) + (len(numbers[0]) == 2) * (2000 if int(numbers[0]) < 80 else 1900)
    return year if [int(number) % 100 for number in numbers[1:]] in ([], [(year + 1) % 100]) else None


def _moment(season: str) -> tuple[int, ...] | None:
    """A sort key for a season such as `SS18`, `Autumn 2018`, `Q3 2018`, `2018-09` or `7`.

    Its first item is the kind.
    """
    numbers = re.findall(r"\d+", season)
    words = re.findall(r"[^\W\d_]+", season.casefold())
    parts = [n for word in words for n, pattern in enumerate(_PARTS) if re.fullmatch(f"(?:{pattern})[夏冬]?", word)]
    years = [number for number in numbers if len(number) == 4]
    if parts and numbers:
        return (0, year, parts[0]) if (year := _year(numbers)) else None
    if not numbers or (len(numbers) > 1 and not (years and (len(numbers) == 2 or numbers[0] == years[0]))):
        return None
    return len(numbers), *map(int, [*years, *(number for number in numbers if number not in years)])


def apparently_latest(seasons: np.ndarray) -> str | None:
    """The latest season by its name, or None if the names cannot all be put in order."""
    names = set(seasons) - {""}
    moments = {name: moment for name in names if (moment := _moment(name))}
    ordered = len(set(moments.values())) == len(names) and len({moment[0] for moment in moments.values()}) == 1
    return max(moments, key=moments.__getitem__) if ordered else None


def latest_season(seasons: np.ndarray, named: str | None) -> str:
    names = sorted(set(seasons) - {""})
    choices = ", ".join(names[:20])
    if len(names) < 2:
        raise InputError(f"--season-column needs two seasons or more, and it has: {choices or 'none'}.")
    if named is not None:
        if named not in names:
            raise InputError(f"--test-season: there is no season {named!r}. The seasons are: {choices}.")
        return named
    if (latest := apparently_latest(seasons)) is None:
        raise InputError(f"Say with --test-season which of these seasons is the latest: {choices}.")
    return latest


def held_out(count: int, seed: int) -> np.ndarray:
    """A random fifth, or none if that would leave too few to learn from."""
    tested = round(_TESTED_SHARE * count)
    return np.random.default_rng(seed).permutation(count) < tested * (count - tested >= LEAST_TRAINING)
