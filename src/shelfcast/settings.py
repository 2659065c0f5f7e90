"""Every option, declared once. Flags, Python keywords and the reference page derive from `Settings`."""

import math
import operator
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from datetime import datetime, time
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from shelfcast.errors import InputError

MAX_HORIZON = 10_000
FORMATS = ("csv", "xlsx", "parquet")

Parser = Callable[[Any], Any]


def _whole(least: int, most: int | None = None) -> Parser:
    def parse(value: Any) -> int:
        try:
            number = int(value) if isinstance(value, str) else operator.index(value)
        except (TypeError, ValueError):
            number = least - 1
        if number < least or (most is not None and number > most) or isinstance(value, bool):
            raise ValueError(f"a whole number from {least} " + (f"to {most:,}" if most else "up"))
        return number

    return parse


def _between(low: float, high: float) -> Parser:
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


def _one_of(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if value not in choices:
            raise ValueError("one of: " + "  ".join(choices))
        return value

    return parse


def _switch(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("True or False")
    return bool(value)


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("text that is not empty")
    return value


def _as_given(value: Any) -> Any:
    return value


def _list_of(parse_item: Parser) -> Parser:
    def parse(value: Any) -> tuple[Any, ...]:
        if isinstance(value, str):
            value = [item.strip() for item in value.split(",") if item.strip()]
        items = [parse_item(item) for item in (value if isinstance(value, Iterable) else [value])]
        return tuple(item for place, item in enumerate(items) if item not in items[:place])

    return parse


def _repeated(parse_item: Parser) -> Parser:
    return lambda value: tuple(map(parse_item, value if isinstance(value, list | tuple) else [value]))


def _periods(value: Any) -> tuple[int, int]:
    """`N` or `A..B`, as the first and last period counted from 1."""
    ends = value.split("..") if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    first, *rest = map(_whole(1), [1, *ends] if len(ends) == 1 else ends)
    if len(rest) != 1 or rest[0] < first:
        raise ValueError("a number of periods, or a range such as 3..9")
    return first, rest[0]


def _moment(value: Any) -> str:
    """An ISO date, with a time if one is given."""
    try:
        moment = datetime.fromisoformat(str(value).strip()).replace(tzinfo=None)
    except ValueError:
        moment = datetime.min
    if not 1800 <= moment.year <= 2250:
        raise ValueError("a date such as 2025-06-29")
    timed = moment.time() != time() or (isinstance(value, str) and ":" in value)
    return moment.isoformat(" ") if timed else moment.date().isoformat()


def _date_range(value: Any) -> str:
    try:
        ends = [_moment(end) for end in (value if isinstance(value, list | tuple) else str(value).split(".."))]
    except ValueError:
        ends = []
    if not 1 <= len(ends) <= 2 or ends[0][:10] > ends[-1][:10]:
        raise ValueError("ranges of dates such as 2020-03-15..2020-05-31")
    return f"{ends[0]}..{ends[-1]}"


def _from_file(path: Any) -> dict[str, Any]:
    """The options in a TOML file, whose own folder is where its paths start."""
    try:
        found = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f'--config {path} cannot be read ({error}). It takes lines such as id = "store".') from None

    def beside(file: Any) -> str:
        return file if "://" in str(file) else str(Path(path).parent / Path(str(file)).expanduser())

    options = {name.replace("-", "_"): value for name, value in found.items()}
    return options | {name: list(_repeated(beside)(options[name])) for name in ("join", "events") if name in options}


def _option(default: Any, parse: Parser, metavar: str, meaning: str, *, repeat: bool = False) -> Any:
    return field(default=default, metadata={"parse": parse, "metavar": metavar, "help": meaning, "repeat": repeat})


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


# The heading that starts at each of these options.
SECTIONS = {
    "horizon": "what to forecast",
    "absent": "reading the input",
    "join": "drivers and calendars",
    "clean": "cleaning and models",
    "quantiles": "results",
    "workers": "machines",
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of a run. `None` stands for a value that is inferred from the input."""

    horizon: int = _option(
        MISSING, _whole(1, MAX_HORIZON), "N", "How many periods to forecast, after the input's last recorded one."
    )
    id: tuple[str, ...] | None = _option(
        None, _list_of(_text), "COLS", "The columns that name a series, such as store,item. Default: inferred."
    )
    time: str | None = _option(None, _text, "COL", "The column of dates. Default: inferred.")
    target: str | None = _option(None, _text, "COL", "The column of sales. Default: inferred.")
    count: bool = _option(False, _switch, "", "Every row is one sale, and there is no column of sales.")
    freq: str | None = _option(
        None,
        _text,
        "ALIAS",
        "The period to forecast, as a pandas alias: h, D, B, W-SUN, MS, QS. Finer rows are summed. Default: inferred.",
    )
    season: tuple[int, ...] | None = _option(
        None, _list_of(_whole(1)), "N,N", "Season lengths in periods, such as 7 for days. Default: from --freq."
    )
    as_of: str | None = _option(
        None,
        _moment,
        "DATE",
        "The last day of the history. Later sales are ignored, and input that ends earlier is an error.",
    )
    ignore: tuple[str, ...] = _option(
        (), _list_of(_date_range), "FROM..TO", "Ranges of dates whose sales count as missing, such as a lockdown."
    )
    absent: str = _option(
        "auto",
        _one_of("auto", "zero", "missing"),
        "auto|zero|missing",
        "What a period with no row means. auto: no sale in a slow seller, an outage in a steady one.",
    )
    duplicates: str = _option(
        "auto", _one_of("auto", "sum", "drop"), "auto|sum|drop", "What to do with exact copies of a row."
    )
    wide: bool | None = _option(None, _switch, "", "The table has a column for each period. Default: inferred.")
    sheet: str | None = _option(
        None, _text, "NAME", "The workbook's sheet of sales, or '*' for all. Default: the one with the columns named."
    )
    encoding: str | None = _option(None, _text, "NAME", "The encoding of a text file, such as gbk. Default: inferred.")
    date_format: str | None = _option(
        None, _text, "FORMAT", "How dates are written, such as %d/%m/%Y. Default: inferred."
    )
    decimal: str | None = _option(None, _one_of(".", ","), ".|,", "The decimal mark. Default: inferred.")
    join: tuple[Any, ...] = _option(
        (),
        _repeated(_as_given),
        "FILE",
        "A further table (a plan, weather, a store list), joined on the columns that it shares with the input.",
        repeat=True,
    )
    known: tuple[str, ...] = _option(
        (), _list_of(_text), "COLS", "Drivers known ahead, such as promo,price. Their future comes from --join."
    )
    past: tuple[str, ...] = _option(
        (), _list_of(_text), "COLS", "Drivers known only so far, such as customers. They are forecast first."
    )
    attributes: tuple[str, ...] = _option(
        (), _list_of(_text), "COLS", "Columns that are constant within a series, such as region,category."
    )
    country: str | None = _option(
        None, _text, "CODE|COL", "Whose public holidays apply: a code such as US or DE-BY, or a column of codes."
    )
    events: Any = _option(
        None, _as_given, "FILE", "A table with date and event columns and, optionally, id or attribute columns."
    )
    lunar: bool | None = _option(None, _switch, "", "Use the lunar week and the 24 solar terms. Default: on for CN.")
    open: str | None = _option(
        None, _text, "COL", "A flag that is false when closed. A closed future period is forecast as 0."
    )
    in_stock: str | None = _option(None, _text, "COL", "A flag that is false when sold out, so sales hide demand.")
    effects: bool = _option(True, _switch, "", "Let drivers, holidays and the yearly shape act on the models.")
    clean: str = _option(
        "two-stage",
        _one_of("two-stage", "median", "none"),
        "two-stage|median|none",
        "How outliers are found: about the median and then about a wavelet fit, about the median alone, or not at all.",
    )
    k_high: float = _option(
        3.0, _between(0, math.inf), "K", "A spike lies this many dispersions above normal. Lower removes more."
    )
    k_low: float = _option(
        3.0, _between(0, math.inf), "K", "A dip lies this many dispersions below normal. Lower removes more."
    )
    models: tuple[Any, ...] = _option(
        ("auto",),
        _list_of(_as_given),
        "NAMES",
        "The models to average: auto, ets, sarima, seasonal-naive, or statsforecast:NAME such as "
        "statsforecast:AutoTheta.",
    )
    correct: bool = _option(True, _switch, "", "Correct the models' errors with a random forest.")
    quantiles: tuple[float, ...] = _option(
        (0.1, 0.9), _list_of(_between(0, 1)), "P,P", "Quantiles to give beside the forecast: 0.9 is the column p90."
    )
    cover: tuple[int, int] | None = _option(
        None, _periods, "N|A..B", "Also give demand summed over the next N periods, or periods A to B."
    )
    totals: tuple[tuple[str, ...], ...] = _option(
        (),
        _repeated(_list_of(_text)),
        "COLS",
        "Also give sums by these id or attribute columns. The grand total is always given.",
        repeat=True,
    )
    backtest: int | None = _option(
        None,
        _whole(0, 1000),
        "N",
        "How many past windows of one horizon to forecast and score; 0 for none. Default: 3, or enough for 28 days.",
    )
    format: str | None = _option(
        None,
        _one_of(*FORMATS),
        "|".join(FORMATS),
        "The format of the result tables. Default: parquet for Parquet input, else csv.",
    )
    seed: int = _option(0, _whole(0, 2**32 - 1), "N", "The seed of the random forest.")
    workers: int | None = _option(None, _whole(1, 1024), "N", "How many cores to use. Default: all.")
    scheduler: str | None = _option(None, _text, "ADDRESS", "A running Dask scheduler, such as tls://10.0.0.1:8786.")
    model_timeout: float = _option(
        600, _between(0, math.inf), "SECONDS", "How long another library's model may take on one series."
    )

    @classmethod
    def of(cls, options: Mapping[str, Any], **defaults: Any) -> Self:
        """Settings from a user's keywords or flags, which win over those in the file `config`. `None` is not given."""
        config, names = options.get("config"), {option.name for option in fields(cls)} | {"config"}
        given = {name: value for name, value in options.items() if value is not None or name not in names}
        options = defaults | (_from_file(config) if config else {}) | given
        options.pop("config", None)
        parsers = {option.name: option.metadata["parse"] for option in fields(cls)}
        values = {}
        for name, value in options.items():
            if name not in parsers:
                hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, parsers, 1))
                raise InputError(f"There is no option {name!r}.{hint} The options are: {', '.join(parsers)}.")
            try:
                values[name] = parsers[name](value)
            except ValueError as wanted:
                raise InputError(f"{flag(name)} cannot be {value!r}: it takes {wanted}.") from None
        if "horizon" not in values:
            raise InputError("--horizon is required: say how many periods to forecast.")
        return cls(**values)

    def __post_init__(self) -> None:
        if self.cover and self.cover[1] > self.horizon:
            raise InputError(f"--cover reaches period {self.cover[1]}: raise --horizon from {self.horizon} to that.")
        if both := [name for name in self.known if name in self.past]:
            raise InputError(f"{both[0]!r} is in both --known and --past: keep it in one.")
        if self.count and (self.target or self.wide):
            raise InputError(f"--count and {'--wide' if self.wide else '--target'} exclude each other: keep one.")
        if not self.models:
            raise InputError("--models is empty: name at least one model, such as auto.")
