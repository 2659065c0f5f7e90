"""How an option is declared, and how its value is read from a flag, a keyword or a file."""

import math
import operator
import re
import tomllib
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from datetime import datetime, time
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

from shelfcast.config.synonyms import hint
from shelfcast.core.database_url import is_database, starting_at
from shelfcast.core.errors import InputError

Parser = Callable[[Any], Any]


def whole(least: int, most: int | None = None) -> Parser:
    def parse(value: Any) -> int:
        try:
            number = int(value) if isinstance(value, str) else operator.index(value)
        except (TypeError, ValueError):
            number = least - 1
        if number < least or (most is not None and number > most) or isinstance(value, bool):
            raise ValueError(f"a whole number from {least} " + (f"to {most:,}" if most else "up"))
        return number

    return parse


def between(low: float, high: float) -> Parser:
    def parse(value: Any) -> float:
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not low < number < high:
            raise ValueError(
                f"a number above {low}" + (f" and below {high}, such as 0.9" if math.isfinite(high) else "")
            )
        return number

    return parse


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        return math.nan


def amount(value: Any) -> float:
    if not 0 <= (number := _number(value)) < math.inf:
        raise ValueError("a number from 0 up")
    return number


def share(value: Any) -> float:
    """0.95, 95 and 95% are the same. From 1 to 10, a number is more likely a safety factor than a percentage."""
    number = _number(value.strip().removesuffix("%") if isinstance(value, str) else value)
    if not (0 < number < 1 or 10 <= number < 100):
        raise ValueError("a share above 0 and below 1, such as 0.95 or 95%")
    return number if number < 1 else number / 100


def one_of(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if value not in choices:
            raise ValueError("one of: " + "  ".join(choices))
        return value

    return parse


def switch(value: Any) -> bool:
    if not isinstance(value, Hashable) or value not in (True, False):
        raise ValueError("True or False")
    return bool(value)


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("text that is not empty")
    return value


def column_or_parts(value: Any) -> str:
    """A column's name, or several joined by commas."""
    return ",".join(map(text, value)) if isinstance(value, list | tuple) and value else text(value)


def condition(value: Any) -> str:
    if not (isinstance(value, str) and re.fullmatch(r"(?s)[^=]*[^=!\s][^=]*=.*", value)):
        raise ValueError("COL=VALUE or COL!=VALUE, such as channel!=staff")
    return value


def time_zone(value: Any) -> str:
    try:
        return ZoneInfo(str(value).strip()).key
    except (KeyError, ValueError, OSError):
        raise ValueError("the name of a time zone, such as Europe/Berlin or America/Chicago") from None


def as_given(value: Any) -> Any:
    return value


def list_of(parse_item: Parser) -> Parser:
    def parse(value: Any) -> tuple[Any, ...]:
        if isinstance(value, str):
            value = [item.strip() for item in value.split(",") if item.strip()]
        items = [parse_item(item) for item in (value if isinstance(value, Iterable) else [value])]
        return tuple(item for place, item in enumerate(items) if item not in items[:place])

    return parse


def repeated(parse_item: Parser) -> Parser:
    return lambda value: tuple(map(parse_item, value if isinstance(value, list | tuple) else [value]))


def period_range(value: Any) -> tuple[int, int]:
    """`N` or `A..B`, as the first and last period counted from 1."""
    ends = value.split("..") if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    first, *rest = map(whole(1), [1, *ends] if len(ends) == 1 else ends)
    if len(rest) != 1 or rest[0] < first:
        raise ValueError("a number of periods, or a range such as 3..9")
    return first, rest[0]


def window(value: Any) -> int | str:
    try:
        return value if value in ("all", "auto") else whole(2)(value)
    except ValueError:
        raise ValueError("all, auto, or a number of periods from 2 up") from None


def order(value: Any) -> tuple[int, ...]:
    """p, d, q, P, D, Q. The last three may be left out."""
    digits = re.findall(r"-?[\w.]+", value if isinstance(value, str) else str(value))
    highest = "212111"
    if len(digits) not in (3, 6) or any(len(a) > 1 or not "0" <= a <= b for a, b in zip(digits, highest, strict=False)):
        raise ValueError("p,d,q or p,d,q,P,D,Q, such as 1,1,1,0,1,1, with p and q up to 2 and the rest 0 or 1")
    return tuple(map(int, [*digits, 0, 0, 0][:6]))


def wavelet(value: Any) -> str:
    import pywt

    if value not in pywt.wavelist(kind="discrete"):
        raise ValueError("a discrete wavelet of PyWavelets, such as haar, db4, sym4 or coif2")
    return value


def iso_date(value: Any) -> str:
    """An ISO date, with a time if one is given."""
    try:
        moment = datetime.fromisoformat(str(value).strip()).replace(tzinfo=None)
    except ValueError:
        moment = datetime.min
    if not 1800 <= moment.year <= 2250:
        raise ValueError("a date such as 2025-06-29")
    timed = moment.time() != time() or (isinstance(value, str) and ":" in value)
    return moment.isoformat(" ") if timed else moment.date().isoformat()


def date_range(value: Any) -> str:
    try:
        ends = [iso_date(end) for end in (value if isinstance(value, list | tuple) else str(value).split(".."))]
    except ValueError:
        ends = []
    if not 1 <= len(ends) <= 2 or ends[0][:10] > ends[-1][:10]:
        raise ValueError("ranges of dates such as 2020-03-15..2020-05-31")
    return f"{ends[0]}..{ends[-1]}"


def from_file(path: Any) -> dict[str, Any]:
    """The options in a TOML file, whose own folder is where its paths start."""
    try:
        found = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f'--config {path} cannot be read ({error}). It takes lines such as id = "store".') from None

    def beside(file: Any) -> str:
        if is_database(file):
            return starting_at(Path(path).parent, file)
        return file if "://" in str(file) else str(Path(path).parent / Path(str(file)).expanduser())

    options = {name.replace("-", "_"): value for name, value in found.items()}
    if is_database(options.get("publish")):
        options["publish"] = beside(options["publish"])
    files = [
        name for name in ("join", "events", "successors", "overrides", "new", "stock", "arrivals") if name in options
    ]
    return options | {name: list(repeated(beside)(options[name])) for name in files}


def option(default: Any, parse: Parser, metavar: str, meaning: str, *, repeat: bool = False, stage: str = "") -> Any:
    """`stage` is the first that depends on the option. With one, `compare` can vary it."""
    about = {"parse": parse, "metavar": metavar, "help": meaning, "repeat": repeat, "stage": stage}
    return field(default=default, metadata=about)


def flag(name: str) -> str:
    """An option as it is typed in a command."""
    return "--" + name.replace("_", "-")


def shown_default(default: Any) -> str:
    """A default as it would be typed; empty where the option's meaning says it, or there is none."""
    if isinstance(default, bool):
        return "on" if default else "off"
    if default is None or default is MISSING:
        return ""
    return ",".join(map(str, default)) if isinstance(default, tuple) else str(default)


def check_names(given: Mapping[str, Any], known: Collection[str], advice: Mapping[str, str] | None = None) -> None:
    """Refuse all unknown options at once, since a call written for another library has several. `advice` is by name."""
    lines = [
        f"There is no option {name!r}. {(advice or {}).get(name) or hint(name, known, value)}".strip()
        for name, value in given.items()
        if name not in known
    ]
    if lines:
        raise InputError("\n".join([*lines, f"The options are: {', '.join(known)}."]))


@dataclass(frozen=True, kw_only=True)
class Options:
    @classmethod
    def of(cls, options: Mapping[str, Any], **defaults: Any) -> Self:
        """Settings from a user's keywords or flags, which win over those in the file `config`. `None` is not given."""
        config, names = options.get("config"), {one.name for one in fields(cls)} | {"config"}
        given = {name: value for name, value in options.items() if value is not None or name not in names}
        options = defaults | (from_file(config) if config else {}) | given
        options.pop("config", None)
        parsers = {one.name: one.metadata["parse"] for one in fields(cls)}
        check_names(options, parsers)
        values = {}
        for name, value in options.items():
            try:
                values[name] = parsers[name](value)
            except ValueError as wanted:
                raise InputError(f"{flag(name)} cannot be {value!r}: it takes {wanted}.") from None
        for one in fields(cls):
            if one.default is MISSING and one.name not in values:
                raise InputError(f"{flag(one.name)} is required. {one.metadata['help']}")
        return cls(**values)
