"""Column names, which match whatever their case and outer spaces."""

from collections.abc import Sequence


def fold(name: str) -> str:
    """A column's name as it is matched."""
    return name.strip().casefold()


def spelling(name: str, columns: Sequence[str]) -> str | None:
    """The column that goes by this name, if any."""
    return name if name in columns else next((column for column in columns if fold(column) == fold(name)), None)
