"""Column names, which match whatever their case and outer spaces."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence


def fold(name: str) -> str:
    """A column's name as it is matched."""
    return name.strip().casefold()


def spelling(name: str, columns: Sequence[str]) -> str | None:
    """The column that goes by this name, if any."""
    return name if name in columns else next((column for column in columns if fold(column) == fold(name)), None)


def once(names: Iterable[str]) -> list[str]:
    """The names that occur only once, in their order."""
    return [name for name, times in Counter(names).items() if times == 1]


def split_camel_case(name: str) -> str:
    """`OrderYear` becomes `Order Year`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
