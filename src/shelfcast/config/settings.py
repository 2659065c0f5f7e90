"""Every option, declared once. Flags, Python keywords and the reference page derive from these classes."""

import math
from copy import copy
from dataclasses import MISSING, dataclass, fields
from typing import Any

from shelfcast.config import options as take
from shelfcast.config.options import Options, option
from shelfcast.core.errors import InputError

MAX_HORIZON = 10_000
FORMATS = ("csv", "xlsx", "parquet")

MODELS = {
    "auto": ("ets:Ets", "sarima:Sarima", "intermittent:Tsb"),
    "ets": ("ets:Ets",),
    "sarima": ("sarima:Sarima",),
    "holt-winters": ("ets:HoltWinters",),
    "prophet": ("prophet:Prophet",),
    "forest": ("forest:Forest",),
    "seasonal-naive": ("naive:SeasonalNaive",),
}
"""The classes in `pipeline.models` that each name stands for. They are spelled out, so `--help` imports none."""

STAGES = ("effects", "outliers", "filling", "models", "correction")
"""In their order. An option names the first that depends on it."""

NOT_KEPT: dict[str, Any] = dict.fromkeys(["query", "publish"])
"""These hold for one command, and may have a password in them. No record and no worker gets them."""

NO_TABLES: dict[str, Any] = {"join": (), "events": None, "successors": None, "overrides": None}
"""The options that give further tables, emptied: for settings whose tables have been read."""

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
class Settings(Options):
    """The options of a run. `None` stands for a value that is inferred from the input."""

    horizon: int = option(
        MISSING, take.whole(1, MAX_HORIZON), "N", "How many periods to forecast, after the input's last recorded one."
    )
    id: tuple[str, ...] | None = option(
        None, take.list_of(take.text), "COLS", "The columns that name a series, such as store,item. Default: inferred."
    )
    time: str | None = option(
        None,
        take.column_or_parts,
        "COL,...",
        "The column of dates, or their parts, such as Year,Month. Default: inferred.",
    )
    target: str | None = option(None, take.text, "COL", "The column of sales. Default: inferred.")
    count: bool = option(False, take.switch, "", "Every row is one sale, and there is no column of sales.")
    freq: str | None = option(
        None,
        take.text,
        "ALIAS",
        "The period to forecast, as a pandas alias: h, D, B, W-SUN, MS, QS. Finer rows are summed. Default: inferred.",
    )
    season: tuple[int, ...] | None = option(
        None, take.list_of(take.whole(1)), "N,N", "Season lengths in periods, such as 7 for days. Default: from --freq."
    )
    as_of: str | None = option(
        None,
        take.iso_date,
        "DATE",
        "The last day of the history. Later sales are ignored, and input that ends earlier is an error.",
    )
    ignore: tuple[str, ...] = option(
        (),
        take.list_of(take.date_range),
        "FROM..TO",
        "Ranges of dates whose sales count as missing, such as a lockdown.",
    )
    absent: str = option(
        "auto",
        take.one_of("auto", "zero", "missing"),
        "auto|zero|missing",
        "What a period with no row means. auto: no sale, or an outage where that is too unlikely for the series.",
        stage="effects",
    )
    where: tuple[str, ...] = option(
        (),
        take.repeated(take.condition),
        "COL=VALUE",
        "Only rows with this value are sales, or with COL!=VALUE only those without it.",
        repeat=True,
    )
    query: str | None = option(
        None, take.text, "SQL", "A SELECT statement that gives the sales, from a database whose URL names no table."
    )
    timezone: str | None = option(
        None, take.time_zone, "ZONE", "The shops' zone, such as Europe/Berlin, for times that are stored in another."
    )
    duplicates: str = option(
        "auto", take.one_of("auto", "sum", "drop"), "auto|sum|drop", "What to do with exact copies of a row."
    )
    wide: bool | None = option(
        None,
        take.switch,
        "",
        "The table has a column for each period, or for each series. Default: inferred for periods.",
    )
    sheet: str | None = option(
        None,
        take.text,
        "NAME",
        "The workbook's sheet of sales, or '*' for all. Default: the one with the columns named.",
    )
    encoding: str | None = option(
        None, take.text, "NAME", "The encoding of a text file, such as gbk. Default: inferred."
    )
    date_format: str | None = option(
        None, take.text, "FORMAT", "How dates are written, such as %d/%m/%Y. Default: inferred."
    )
    decimal: str | None = option(None, take.one_of(".", ","), ".|,", "The decimal mark. Default: inferred.")
    join: tuple[Any, ...] = option(
        (),
        take.repeated(take.as_given),
        "FILE",
        "A further table (a plan, weather, a store list), joined on the columns that it shares with the input.",
        repeat=True,
    )
    known: tuple[str, ...] = option(
        (),
        take.list_of(take.text),
        "COLS",
        "Drivers known ahead, such as promo,price. Their future comes from --join.",
        stage="effects",
    )
    past: tuple[str, ...] = option(
        (), take.list_of(take.text), "COLS", "Drivers known only so far, such as customers. They are forecast first."
    )
    attributes: tuple[str, ...] = option(
        (), take.list_of(take.text), "COLS", "Columns that are constant within a series, such as region,category."
    )
    new_series: bool = option(
        False,
        take.switch,
        "",
        "Also forecast series that appear only in a joined table, from those with like attributes.",
    )
    country: str | None = option(
        None,
        take.text,
        "CODE|COL",
        "Whose public holidays apply: a code such as US or DE-BY, or a column of codes.",
        stage="effects",
    )
    events: Any = option(
        None, take.as_given, "FILE", "A table with date and event columns and, optionally, id or attribute columns."
    )
    successors: Any = option(
        None, take.as_given, "FILE", "Renamed or delisted series: id columns, their twins new_COLUMN, and the date."
    )
    overrides: Any = option(
        None, take.as_given, "FILE", "Changes by hand: any ids or attributes, from and to, and a factor or the units."
    )
    lunar: bool | None = option(
        None, take.switch, "", "Use the lunar week and the 24 solar terms. Default: on for CN.", stage="effects"
    )
    open: str | None = option(
        None, take.text, "COL", "A flag that is false when closed. A closed future period is forecast as 0."
    )
    in_stock: str | None = option(None, take.text, "COL", "A flag that is false when sold out, so sales hide demand.")
    effects: bool = option(
        True, take.switch, "", "Let drivers, holidays and the yearly shape act on the models.", stage="effects"
    )
    clean: str = option(
        "two-stage",
        take.one_of("two-stage", "median", "none"),
        "two-stage|median|none",
        "How outliers are found: about the median and then about a wavelet fit, about the median alone, or not at all.",
        stage="outliers",
    )
    k_high: float = option(
        3.0,
        take.between(0, math.inf),
        "K",
        "A spike lies this many dispersions above normal. Lower removes more.",
        stage="outliers",
    )
    k_low: float = option(
        3.0,
        take.between(0, math.inf),
        "K",
        "A dip lies this many dispersions below normal. Lower removes more.",
        stage="outliers",
    )
    wavelet: str = option(
        "sym4", take.wavelet, "NAME", "The wavelet of the second stage, such as haar or db4.", stage="outliers"
    )
    fill: str = option(
        "arima",
        take.one_of("arima", "local-mean", "mean", "drop", "none"),
        "arima|local-mean|mean|drop|none",
        "What replaces missing values and outliers. drop closes the rest up; none leaves all as recorded.",
        stage="filling",
    )
    history: int | str = option(
        "all",
        take.window,
        "all|auto|N",
        "How many periods the models are fitted on. auto chooses for each series.",
        stage="models",
    )
    models: tuple[Any, ...] = option(
        ("auto",),
        take.list_of(take.as_given),
        "NAMES",
        f"The models to average: {', '.join(MODELS)}, or statsforecast:NAME such as statsforecast:AutoTheta.",
        stage="models",
    )
    criterion: str = option(
        "aicc",
        take.one_of("aicc", "aic", "bic"),
        "aicc|aic|bic",
        "What chooses the form of ETS and the orders of SARIMA.",
        stage="models",
    )
    order: tuple[int, ...] | None = option(
        None,
        take.order,
        "p,d,q,P,D,Q",
        "Fixed orders for SARIMA, such as 1,1,1,0,1,1. Default: chosen for each series.",
        stage="models",
    )
    growth: str = option(
        "linear", take.one_of("linear", "logistic", "flat"), "linear|logistic|flat", "Prophet's trend.", stage="models"
    )
    capacity: float = option(
        1.5,
        take.between(0, math.inf),
        "TIMES",
        "Where logistic growth levels off: so many times a series' largest value.",
        stage="models",
    )
    correct: bool = option(
        True, take.switch, "", "Correct the models' errors with a random forest.", stage="correction"
    )
    quantiles: tuple[float, ...] = option(
        (0.1, 0.9),
        take.list_of(take.between(0, 1)),
        "P,P",
        "Quantiles to give beside the forecast: 0.9 is the column p90.",
    )
    cover: tuple[int, int] | None = option(
        None, take.period_range, "N|A..B", "Also give demand summed over the next N periods, or periods A to B."
    )
    totals: tuple[tuple[str, ...], ...] = option(
        (),
        take.repeated(take.list_of(take.text)),
        "COLS",
        "Also give sums by these id or attribute columns. The grand total is always given.",
        repeat=True,
    )
    components: bool = option(
        False, take.switch, "", "Also export each forecast's components: level, season, each driver and so on."
    )
    backtest: int | None = option(
        None,
        take.whole(0, 1000),
        "N",
        "How many past windows of one horizon to forecast and score; 0 for none. Default: 3, or enough for 28 days.",
    )
    keep: int | None = option(
        None,
        take.whole(1),
        "N",
        "For how many periods the folder keeps an issued forecast. Default: as before, or 13 weeks, or three horizons.",
    )
    discard: bool = option(
        False,
        take.switch,
        "",
        "Replace the run in --out though that loses another chain's archive, or sales from update.",
    )
    format: str | None = option(
        None,
        take.one_of(*FORMATS),
        "|".join(FORMATS),
        "The format of the result tables. Default: parquet for Parquet input, else csv.",
    )
    publish: str | None = option(
        None,
        take.text,
        "URL",
        "A database in which to replace the tables shelfcast_forecast, _totals, _series and _alerts, after the run.",
    )
    seed: int = option(0, take.whole(0, 2**32 - 1), "N", "The seed of the random forests.", stage="models")
    workers: int | None = option(None, take.whole(1, 1024), "N", "How many cores to use. Default: all.")
    scheduler: str | None = option(None, take.text, "ADDRESS", "A running Dask scheduler, such as tls://10.0.0.1:8786.")
    model_timeout: float = option(
        600, take.between(0, math.inf), "SECONDS", "How long another library's model may take on one series."
    )

    @classmethod
    def of_stage(cls, stage: str) -> list[str]:
        """The options that this stage is the first to depend on."""
        return [one.name for one in fields(cls) if one.metadata["stage"] == stage]

    def for_stage(self, stage: str) -> tuple[Any, ...]:
        """The values of the options that this stage depends on. Variants with the same ones share its result."""
        names = [name for earlier in STAGES[: STAGES.index(stage) + 1] for name in self.of_stage(earlier)]
        # Even the first stage depends on `cleans`, since finding gaps takes out freak values.
        return (self.cleans, self.needs_effects, *(getattr(self, name) for name in names))

    @property
    def ids(self) -> list[str]:
        """The id columns. A single series has none."""
        return list(self.id or ())

    @property
    def learns_errors(self) -> bool:
        """Whether the training sample is forecast from earlier origins."""
        return bool(self.correct or self.quantiles)

    @property
    def estimates_drivers(self) -> bool:
        return self.effects and bool(self.known or self.past)

    @property
    def needs_effects(self) -> bool:
        """Outliers and the forest's features take the regression's season, also where no effect is applied."""
        return self.effects or self.cleans or self.learns_errors

    @property
    def cleans(self) -> bool:
        """Whether outliers are looked for. With nothing to replace them, they stay."""
        return "none" not in (self.clean, self.fill)

    def __getstate__(self) -> dict[str, Any]:
        """What travels to a worker."""
        return vars(self) | NOT_KEPT

    def __post_init__(self) -> None:
        if self.cover and self.cover[1] > self.horizon:
            raise InputError(f"--cover reaches period {self.cover[1]}: raise --horizon from {self.horizon} to that.")
        if both := [name for name in self.known if name in self.past]:
            raise InputError(f"{both[0]!r} is in both --known and --past: keep it in one.")
        if self.count and (self.target or self.wide):
            raise InputError(f"--count and {'--wide' if self.wide else '--target'} exclude each other: keep one.")
        if not self.models:
            raise InputError("--models is empty: name at least one model, such as auto.")


def as_in_forecast(name: str) -> Any:
    return copy(Settings.__dataclass_fields__[name])


def _unless_stored(name: str, meaning: str) -> Any:
    declared = Settings.__dataclass_fields__[name].metadata
    return option(
        None, declared["parse"], declared["metavar"], f"{meaning} Default: the run's.", repeat=declared["repeat"]
    )


@dataclass(frozen=True, kw_only=True)
class PredictSettings(Options):
    """The options of `predict`."""

    join: tuple[Any, ...] = option(
        (),
        take.repeated(take.as_given),
        "FILE",
        "A plan with future values of the run's known drivers, or of --open. It wins over the run's where it has one.",
        repeat=True,
    )
    overrides: Any = _unless_stored("overrides", "Changes by hand, in place of the run's.")
    open: str | None = _unless_stored("open", "The plan's flag that is false when closed.")
    quantiles: tuple[float, ...] | None = _unless_stored("quantiles", "Quantiles to give beside the forecast.")
    cover: tuple[int, int] | None = _unless_stored("cover", "Give demand summed over the next N periods, or A to B.")
    totals: tuple[tuple[str, ...], ...] | None = _unless_stored("totals", "Give sums by these id or attribute columns.")
    components: bool | None = _unless_stored("components", "Also export each forecast's components.")
    format: str | None = _unless_stored("format", "The format of the result tables.")
    publish: str | None = as_in_forecast("publish")
    encoding: str | None = as_in_forecast("encoding")
    date_format: str | None = as_in_forecast("date_format")
    decimal: str | None = as_in_forecast("decimal")
    workers: int | None = as_in_forecast("workers")
    scheduler: str | None = as_in_forecast("scheduler")


@dataclass(frozen=True, kw_only=True)
class UpdateSettings(Options):
    """The options of `update`. All others are the run's."""

    refit: str = option(
        "auto",
        take.one_of("auto", "always", "never"),
        "auto|always|never",
        "Whether to fit the model again. auto: when it is due, or its errors have grown.",
    )
    as_of: str | None = as_in_forecast("as_of")
    join: tuple[Any, ...] = option(
        (),
        take.repeated(take.as_given),
        "FILE",
        "A plan or another table for the run's drivers and attributes. It wins over the run's where it has a value.",
        repeat=True,
    )
    events: Any = option(None, take.as_given, "FILE", "Further events. One that is listed has only these coming dates.")
    successors: Any = option(None, take.as_given, "FILE", "Further renamed or delisted series.")
    overrides: Any = _unless_stored("overrides", "Changes by hand, in place of the run's.")
    overlap: str = option(
        "auto",
        take.one_of("auto", "add", "replace"),
        "auto|add|replace",
        "Whether rows for a time that the run has are further sales, or replace its own. auto: as the rows show.",
    )
    keep: int | None = _unless_stored("keep", "For how many periods the folder keeps an issued forecast.")
    duplicates: str | None = _unless_stored("duplicates", "What to do with exact copies of a row.")
    sheet: str | None = _unless_stored("sheet", "The workbook's sheet of sales.")
    encoding: str | None = _unless_stored("encoding", "The encoding of a text file.")
    date_format: str | None = _unless_stored("date_format", "How dates are written.")
    decimal: str | None = _unless_stored("decimal", "The decimal mark.")
    query: str | None = as_in_forecast("query")
    publish: str | None = as_in_forecast("publish")
    workers: int | None = as_in_forecast("workers")
    scheduler: str | None = as_in_forecast("scheduler")


@dataclass(frozen=True, kw_only=True)
class LaunchSettings(Options):
    """The options of `launch`."""

    new: Any = option(MISSING, take.as_given, "FILE", "The table of new products, with their attributes.")
    id: tuple[str, ...] = option(MISSING, take.list_of(take.text), "COLS", "The columns that name a product.")
    target: str = option(MISSING, take.text, "COL", "The column of what each past product sold.")
    attributes: tuple[str, ...] = option(
        (), take.list_of(take.text), "COLS", "The columns to learn from. Default: all that both tables have."
    )
    season_column: str | None = option(
        None, take.text, "COL", "The column of each past product's season. The test is then on the latest."
    )
    test_season: str | None = option(
        None, str, "NAME", "The latest season, where the seasons' names do not tell their order."
    )
    curve: tuple[str, ...] = option(
        (), take.list_of(take.text), "COLS", "Columns of past sales by week, such as 'week_*', to spread forecasts by."
    )
    quantiles: tuple[float, ...] = as_in_forecast("quantiles")
    format: str | None = as_in_forecast("format")
    encoding: str | None = as_in_forecast("encoding")
    decimal: str | None = as_in_forecast("decimal")
    sheet: str | None = as_in_forecast("sheet")
    seed: int = as_in_forecast("seed")
    workers: int | None = as_in_forecast("workers")
    scheduler: str | None = as_in_forecast("scheduler")
