"""Which past products are kept for the test."""

import re

import numpy as np

from shelfcast.errors import InputError

LEAST_TRAINING = 20
_TESTED_SHARE = 0.2
_PARTS = (
    r"ss|ps|pe|spring|fr[üu]hling|printemps|primavera|春",
    r"summer|sommer|été|verano|夏",
    r"aw|fw|hw|ah|ai|autumn|fall|herbst|automne|otoño|秋",
    r"winter|hiver|invierno|冬",
)


def _moment(season: str) -> tuple[int, ...] | None:
    """What sorts `SS18`, `Autumn 2018`, `AW18/19`, `Q3 2018`, `2018-09` or `7` among its kind."""
    numbers, words = re.findall(r"\d+", season), re.findall(r"[^\W\d_]+", season.casefold())
    parts = [
        place for word in words for place, pattern in enumerate(_PARTS) if re.fullmatch(f"(?:{pattern})[夏冬]?", word)
    ]
    years = [number for number in numbers if len(number) == 4]
    if parts and numbers:
        return int((years or numbers)[0]) % 100, parts[0]
    if len(numbers) > 1 and not (years and (len(numbers) == 2 or numbers[0] == years[0])):
        return None
    return tuple(map(int, [*years, *(number for number in numbers if number not in years)])) or None


def latest_season(seasons: np.ndarray, named: str | None) -> str:
    names = sorted(set(seasons) - {""})
    choices = ", ".join(names[:20])
    if len(names) < 2:
        raise InputError(f"--season-column needs two seasons or more, and it has: {choices or 'none'}.")
    if named is not None:
        if named not in names:
            raise InputError(f"--test-season: there is no season {named!r}. The seasons are: {choices}.")
        return named
    moments = {name: moment for name in names if (moment := _moment(name))}
    if len(set(moments.values())) < len(names) or len(set(map(len, moments.values()))) > 1:
        raise InputError(f"Say with --test-season which of these seasons is the latest: {choices}.")
    return max(names, key=moments.__getitem__)


def held_out(count: int, seed: int) -> np.ndarray:
    """A random fifth, or none if that would leave too few to learn from."""
    tested = round(_TESTED_SHARE * count)
    return np.random.default_rng(seed).permutation(count) < tested * (count - tested >= LEAST_TRAINING)
