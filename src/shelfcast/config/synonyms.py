"""What statsforecast, mlforecast, Prophet, sktime, darts and statsmodels call our options."""

import re
from collections.abc import Callable, Collection
from difflib import get_close_matches
from typing import Any

# Their keywords, and what to say. A keyword gets the first advice whose {options} the command has, all of them.
_ADVICE = (
    ("h n periods steps forecast_horizon max_horizon", "Use {horizon}."),
    ("fh horizons", "Use {horizon}, the number of periods: the steps 1, 2, 3 are a horizon of 3."),
    ("id_col group_cols unique_id", "Use {id}."),
    ("time_col ds", "Use {time}."),
    ("target_col value_cols", "Use {target}."),
    ("season_length seasonal_periods sp", "Use {season}."),
    ("daily_seasonality weekly_seasonality", "Use {season}, the lengths in periods. By default they follow {freq}."),
    ("yearly_seasonality", "The yearly shape is one of the {effects}, which are on by default."),
    ("level interval_width coverage", "Use {quantiles}, the ends of the interval."),
    ("alpha prediction_intervals num_samples uncertainty_samples", "Use {quantiles}, such as 0.1 and 0.9."),
    ("x_df x exog future_covariates", "Give the table in {join}, and name its columns in {known}."),
    ("x_df x exog future_covariates", "Give the table in {join}."),
    ("past_covariates", "Give the table in {join}, and name its columns in {past}."),
    ("static_features static_cols static_covariates", "Use {attributes}, the names of those columns."),
    ("holidays", "Use {country} for public holidays, or {events} for a table with the columns date and event."),
    ("country_name country_holidays", "Use {country}."),
    ("n_windows", "Use {backtest}."),
    ("step_size test_size stride cutoffs initial", "Use {backtest}, a number of windows of one {horizon} each."),
    ("input_size train_length", "Use {history}."),
    ("seasonal_order", "Use {order}, which takes p,d,q,P,D,Q, and {season} for the season's length."),
    ("cap", "Use {capacity}, a multiple of a series' largest value."),
    ("fallback_model", "Leave it out: where all {models} fail, a simpler one stands in."),
    ("fill_missing_dates fillna_value", "Use {absent} to say what a period with no row means."),
    ("n_jobs num_threads parallel", "Use {workers}, a number of cores, or leave it out for all of them."),
    ("random_state", "Use {seed}."),
)
_OF_THE_FIT = {"horizon", "known", "past", "events", "country", "models", "attributes", "freq", "as_of", "backtest"}
_OPTION = re.compile(r"\{(\w+)\}")
# What each of these keywords calls an interval that holds everything.
_WHOLE_INTERVAL = {"level": 100, "interval_width": 1, "coverage": 1}


def hint(name: str, known: Collection[str], value: Any = None, spell: Callable[[str], str] = str) -> str:
    """What to use for the unknown keyword or flag `name`, among the `known` options: a sentence or two, or nothing.

    `spell` writes an option's name: `flag`, for a command line.
    """
    keyword = name.lstrip("-").partition("=")[0].replace("-", "_").lower()
    if keyword in _OF_THE_FIT and "join" in known and "horizon" not in known:
        return f"The stored model was fitted with its own. Run forecast again with another {spell(keyword)}."
    candidates = [advice for keywords, advice in _ADVICE if keyword in keywords.split()]
    if not candidates:
        return "".join(f"Did you mean {spell(near)}?" for near in get_close_matches(keyword, known, 1))
    for advice in candidates:
        if all(option in known for option in _OPTION.findall(advice)):
            return _OPTION.sub(lambda found: spell(found[1]), advice) + _as_quantiles(keyword, value)
    return ""


def _as_quantiles(keyword: str, value: Any) -> str:
    """The quantiles for the widths of central intervals, or for 80% where `value` holds none."""
    if keyword not in _WHOLE_INTERVAL:
        return ""
    whole = _WHOLE_INTERVAL[keyword]
    given = value if isinstance(value, list | tuple) else [value]
    widths = [width for width in given if isinstance(width, int | float) and 0 < width < whole] or [0.8 * whole]
    ends = sorted({round((1 + side * width / whole) / 2, 6) for width in widths for side in (-1, 1)})
    return f" For {keyword} {', '.join(f'{width:g}' for width in widths)} they are {ends}."
