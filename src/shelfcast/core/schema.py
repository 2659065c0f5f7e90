"""Every result table and column, declared once with its meaning. The reference page derives from them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

FORMAT = 2
"""Of a stored run."""

METRICS = ("mape", "wape", "bias", "mae", "mse", "rmse", "mase", "mape_skipped")

STATUSES = ("ok", "fallback", "ended", "new")
CHANGES = ("missing", "outlier", "closed", "stock-out", "partial")
LINES = ("sales", "used", "backtest", "forecast", "low", "high")
"""Of a series' chart."""
PART, OCCASION = "part: ", "occasion"
"""In `highlights`: what begins the name of a component's column, and the column that names each period's occasions."""

# In a table's columns these stand for the user's id columns, the time column and one column for each quantile.
IDS, TIME, QUANTILES = "<ids>", "<time>", "<quantiles>"
COVER_LABELS = ("from", "to", "status")

COLUMNS = {
    "forecast": "The expected sales. Those of series add up to those of totals.",
    "level": "What is summed: `total`, or the columns of `totals` joined by `/`. In `accuracy` and "
    "`calibration` also `series`, and `cover` for each series' sum over the periods of `cover`.",
    "status": "`ok`; `fallback` to a simpler model; `ended`, and forecast as 0; or `new`, with no history.",
    "reason": "Why the series is not `ok`, or when it is taken to be closed.",
    "model": "The models that were averaged, as fitted.",
    "filled": "How many missing, sold-out or partly recorded periods were filled in.",
    "outliers": "How many values were replaced as outliers.",
    "origin": "The last period that the window's forecast knew.",
    "actual": "The sales as recorded. Empty where the period is not scored.",
    "method": "`final`; `uncorrected`, the models alone; or `seasonal-naive`, the last season repeated.",
    "recorded": "The value in the input. Empty if there was none.",
    "used": "The value that the fit used. Empty where it stepped over the period.",
    "mape": "Mean absolute error in percent of each actual, zero actuals aside.",
    "wape": "Total absolute error in percent of total sales.",
    "bias": "Total error in percent of total sales. Above 0, the forecast was too high.",
    "mae": "Mean absolute error.",
    "mse": "Mean squared error.",
    "rmse": "The root of `mse`.",
    "mase": "Mean absolute error over that of repeating the last season, before the window.",
    "mape_skipped": "How many zero actuals `mape` left out.",
    "coverage": "The percentage of actuals from the lowest quantile to the highest.",
    "wql": "Weighted quantile loss: twice the mean pinball loss of the run's quantiles, in percent of sales.",
    "stage": "`effects` or `forest`.",
    "feature": "A driver, a part of the calendar, or one of the forest's inputs.",
    "importance": "For an effect, how far it typically moves sales, in percent. For the forest, percent of its gain.",
    "kept": "False for a driver or calendar term that showed no effect and was dropped.",
    "oob_score": "The share of the models' error variance that the forest explains out of bag.",
    "file": "The file that holds the row.",
    "line": "Its line, counted from 1 with the header.",
}


@dataclass(frozen=True)
class TableSpec:
    row: str
    columns: tuple[str, ...]
    meanings: Mapping[str, str] = field(default_factory=dict)
    """Of the columns that `COLUMNS` lacks, or that mean something else here."""


def _described(row: str, meanings: Mapping[str, str], first: tuple[str, ...] = ()) -> TableSpec:
    return TableSpec(row, (*first, *meanings), meanings)


_TRACKED = (*METRICS, "coverage", "wql", "scored")
_OF_TRACK = {
    "method": "`final`; `unadjusted`, without overrides; or `seasonal-naive`, the last season repeated.",
    "step": "How many periods ahead, from 1.",
    "scored": "How many forecasts have been compared with their sales.",
}
ARCHIVE = TableSpec(
    "a series, origin and period that the folder has issued a forecast of",
    (IDS, "origin", TIME, "forecast", QUANTILES, "actual"),
    {
        "origin": "The last period that the forecast knew.",
        "actual": "The sales, once they are known and can be scored.",
    },
)
"""It is not exported."""

TABLES = {
    "forecast": TableSpec(
        "a series and future period",
        (IDS, TIME, "forecast", QUANTILES, "unadjusted"),
        {"unadjusted": "The forecast without overrides. Only a run that has some in force has this column."},
    ),
    "totals": TableSpec("a sum and future period", ("level", IDS, TIME, "forecast", QUANTILES)),
    "series": TableSpec("a series", (IDS, "status", "reason", "model", "filled", "outliers", *METRICS)),
    "backtest": TableSpec("a series and backtest period", (IDS, "origin", TIME, "actual", "forecast", QUANTILES)),
    "accuracy": TableSpec("a level and method", ("level", "method", *METRICS, "coverage", "wql")),
    "calibration": _described(
        "a level and quantile",
        {
            "quantile": "Its probability, such as 0.9.",
            "below": "The percentage of the backtest's actuals that lay below it.",
            "at_or_below": "The same with those that equal it. It keeps its promise if that lies between the two.",
        },
        ("level",),
    ),
    "changes": TableSpec(
        "a past value that the fit did not use as recorded",
        (IDS, TIME, "recorded", "used", "reason"),
        {"reason": f"One of: {', '.join(f'`{change}`' for change in CHANGES)}."},
    ),
    "cover": TableSpec(
        "a series, with its demand summed over the periods of `cover`. Only the export has `from`, `to` and `status`",
        (IDS, "forecast", QUANTILES, *COVER_LABELS),
        {"forecast": "The expected sum.", "from": "The first period of the sum.", "to": "Its last period."},
    ),
    "difference": _described(
        "a series and period whose forecast `predict` has changed",
        {"before": "The forecast of the run that was asked.", "after": "The forecast with the new plan and overrides."},
        (IDS, TIME),
    ),
    "components": _described(
        "a series, future period and component",
        {
            "component": "`level`, `season`, a holiday or event, a driver, `correction` or `override`.",
            "units": "Its part of the forecast. They add up to `forecast`, and those of 0 are left out, `level` aside.",
        },
        (IDS, TIME),
    ),
    "effects": _described(
        "a series and driver, or for a category one of its values",
        {
            "driver": "Its column.",
            "kind": "`flag`, `price`, `number` or `category`.",
            "value": "The category's value.",
            "effect": "A flag's lift in percent, a price's elasticity, a number's percent per unit, or a value's lift "
            "in percent over the series' commonest.",
        },
        (IDS,),
    ),
    "alerts": _described(
        "something that needs a person, the most units first",
        {
            "alert": "`no sales`, `low sales`, `high sales`, `stock-out`, `new level`, `one-sided`, `new forecast`, "
            "`successor` or `still sold`. Its ids are blank where it is about a site or the chain.",
            "units": "How far the sales, or the forecast, are from what was expected.",
            "reason": "What has happened, in plain words.",
        },
        (IDS,),
    ),
    "track": TableSpec(
        "a level and method, over the forecasts that were issued", ("level", "method", *_TRACKED), _OF_TRACK
    ),
    "track_by_step": TableSpec("a level, method and step ahead", ("level", "method", "step", *_TRACKED), _OF_TRACK),
    "importance": TableSpec(
        "a feature of the effects or the forest", ("stage", "feature", "importance", "kept", "oob_score")
    ),
    "rejected": TableSpec(
        "an input row that could not be read", ("file", "line", "reason"), {"reason": "What is wrong."}
    ),
}

VARIED = "<varied>"
_COMPARED = {
    "comparison": TableSpec(
        "a combination and level",
        (VARIED, "level", *METRICS, "wins", "behind", "margin"),
        {
            "wins": "In how many series or sums it has the lowest MAE. A tie counts for each, unless all are equal.",
            "behind": "Its WAPE less the level's lowest, in points.",
            "margin": "Up to this, `behind` is within the noise, at 95%. Empty if there is too little to judge by.",
        },
    ),
    "scores": TableSpec("a combination and series", (IDS, VARIED, *METRICS)),
    "rejected": TABLES["rejected"],
}
_LAUNCH_METRICS = {"r2": "R²", "mae": "Mean absolute error", "rmse": "Root mean squared error", "mape": "MAPE"}


_LAUNCHED = {
    "forecast": TableSpec("a new product", (IDS, "forecast", QUANTILES), {"forecast": "Its expected sales."}),
    "comparison": _described(
        "a model",
        {
            "model": "A learner, their `blend`, or the `average product`.",
            "chosen": "Whether it made the forecasts.",
            **{
                name + suffix: meaning
                for name, title in _LAUNCH_METRICS.items()
                for suffix, meaning in (("", f"{title} on the test."), ("_sd", "Its bootstrap standard deviation."))
            },
            "cv_error": "The cross-validated Poisson deviance, over the average product's.",
            "features": "The attributes that it selected.",
            "parameters": "What its search settled on.",
        },
    ),
    "features": _described(
        "an attribute",
        {
            "feature": "Its column.",
            "selected": "Whether the chosen model uses it.",
            "importance": "Its percent share in how far forecasts move when an attribute is shuffled.",
        },
    ),
    "similar": _described(
        "a new product and one of its five nearest past ones",
        {
            "rank": "1 for the nearest.",
            "past": "The past product's ids.",
            "sold": "What that one sold.",
            "distance": "By the attributes, weighted by their importance.",
        },
        (IDS,),
    ),
    "curve": _described(
        "a new product and week, with `curve`", {"week": "A column of `curve`.", "forecast": "Its sales then."}, (IDS,)
    ),
    "rejected": TABLES["rejected"],
}
EXPORTS = {"forecast": TABLES, "compare": _COMPARED, "launch": _LAUNCHED}
"""By command."""

ORDER_TABLES = {
    "orders": _described(
        "a series of the stock table, by site",
        {
            "order": "The units to order now.",
            "demand": "The expected demand in the periods that the order serves.",
            "service": "The chance of no lost sale in those periods, with the order.",
            "fill_rate": "The share of their demand that is expected to be met, with the order.",
            "runs_out": "The period in which stock is expected to run out without the order. Empty if it outlasts the "
            "horizon.",
            "limit": "The term that bound the order, if any: `pack`, `min_order`, `capacity` or `shelf_life`.",
        },
        (IDS,),
    ),
    "replay": _described(
        "a way to order, replayed over the backtest",
        {
            "policy": "`shelfcast`, or a rule that goes by the `last period's sales` or a `recent mean`.",
            "fill_rate": "The share of demand that was met.",
            "service": "The share of orders that lasted with no lost sale.",
            "stock": "The mean units left at a period's end, over all series together.",
            "waste": "The units that expired.",
            "cost": "Of lost sales, holding and waste. Empty if no cost is given.",
        },
    ),
}
"""What `order` gives. They are no part of a run."""


def quantile_names(probabilities: Collection[float]) -> list[str]:
    """In ascending order: 0.975 is `p97.5`."""
    return [f"p{100 * probability:.10g}" for probability in sorted(probabilities)]


def lines_ahead(band: Sequence[str]) -> dict[str, str]:
    """The column that each line of a chart's future shows, of a table with these quantiles."""
    return {"forecast": "forecast"} | ({"low": band[0], "high": band[-1]} if len(band) > 1 else {})


def user_columns(ids: Sequence[str], time: str, totals: Sequence[Sequence[str]]) -> set[str]:
    """The user's columns that result tables carry."""
    return {*ids, time, *(column for level in totals for column in level)}


def our_columns(frame: Any, theirs: Collection[str]) -> Any:
    """A table without the user's columns, and with ours under their names in the schema."""
    return frame.drop(columns=[name for name in frame if name in theirs]).rename(columns=lambda name: name.rstrip("_"))


def own_name(name: str, taken: Collection[str]) -> str:
    """The name of one of our columns beside the user's."""
    while name in taken:
        name += "_"
    return name
