"""Every column of the stored model, with its type. The reference derives from this, and a test holds the code to it.

A column's name is a path. In it `*` stands for a name from the run: a key column (empty for the whole chain), a term, a
driver, a model or a level of totals. `[]` is a list. A part has only the columns that its run has a use for.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    path: str
    meaning: str
    columns: dict[str, str]
    """Their types, by the rest of their names."""


def _all(kind: str, *names: str) -> dict[str, str]:
    return dict.fromkeys(names, kind)


def _by_group(path: str, **arrays: str) -> dict[str, str]:
    return {f"{path}/ids": "uint64[]"} | {f"{path}/{name.replace('__', '/')}": kind for name, kind in arrays.items()}


_OCCASIONS = {
    "columns": "text[]",
    "ids": "uint64[]",
    "calendars": "int64[]",
    **_all("int16[][]", "occasions/codes", "occasions/distances"),
    "occasions/titles": "text[]",
    "occasions/offsets": "int64[]",
}
_SHAPE = {"noisiness": "float64[]", "scores": "float64[][]", "decay": "float64"}

_STATES = (
    Section("groups", "A hash of the series' value in each key column.", {"*": "uint64"}),
    Section(
        "traits",
        "What kind of series it is, and how it stood at the origin.",
        {
            **_all("bool", "intermittent", "integer", "signed", "in_outage", "ended", "dormant", "reopens"),
            "silence": "int64",
            "survival": "float64",
            "closing_times": "bool[]",
        },
    ),
    Section(
        "effects",
        "The log effect of each level of each term, what centres and caps them, and how drivers are coded. Levels are "
        "in the order of the calendar's `titles`, or of the driver's `levels` in `run.json`.",
        {
            **_all("float64[]", "coefficients/own/*", "coefficients/pooled/*"),
            **_all("float32", "coefficients/means/*", "coefficients/peak", "coefficients/high_season"),
            **_all("float32", "codings/*/usual", "codings/*/scale"),
            **_all("float32[]", "coefficients/ahead/*", "driver_forecasts/*"),
            "coefficients/occasions": "int16[]",
            **_all("bool", "coefficients/has_occasions", "coefficients/strong"),
            **_all("bool", "exempt", "borrows_season"),
        },
    ),
    Section(
        "ensemble/fits",
        "Each model's form, parameters `x` and final `states`. Of another library's model, its forecast.",
        {
            **_all("int64", "*/trend", "*/season"),
            "*/orders": "int64[]",
            **_all("float32[]", "*/x", "*/states", "*/last_season", "*/path"),
            **_all("float64", "*/scores", "*/rates"),
        },
    ),
    Section(
        "ensemble",
        "Which models count, the series' scale and range, and the size of its one-step errors.",
        {
            "usable/*": "bool",
            **_all("float64", "scale", "range/pace", "deviation", "size"),
            **_all("float32", "range/lowest", "range/highest", "fallback"),
        },
    ),
    Section(
        "cold_start", "How far a young series goes by its like.", _all("float64", "factor", "level", "doubt", "noise")
    ),
    Section(
        "recent",
        "What the forest is told of the history.",
        {
            **_all("float32", "size", "change", "zero_share", "zero_share_lately", "means/*", "last_year/growth"),
            **_all("float32[]", "same_phase/*", "last_year/sharp", "last_year/smooth"),
        },
    ),
    Section(
        "past_errors",
        "What the history says of the size of the coming errors.",
        {"count": "int64", "smoothing": "float32", **_all("float32[]", "sizes/*", "yearly")},
    ),
    Section(
        "",
        "The shift of level, the lengths of the fit, the share of recurring outliers, and a dormant series' last year.",
        {
            **_all("int64", "fitted_on", "training_length"),
            "outlier_share": "float64",
            **_all("float32[]", "shift", "last_year"),
        },
    ),
)

_GLOBAL_MODEL = (
    Section(
        "calendar",
        "Each period's place in the calendar's cycles, and the holidays and events that it is near, by name.",
        {
            "cycles/*/source": "text",
            "cycles/*/codes": "int16[]",
            "cycles/*/levels": "int64",
            **{f"{source}/{name}": kind for source in ("holidays", "events") for name, kind in _OCCASIONS.items()},
            "make_up_days": "int16[][]",
            "candidates/titles": "text[]",
            "candidates/share": "float32[]",
            **_all(
                "int32[]", *(f"candidates/{name}" for name in ("widths", "candidate", "occurrence", "unit", "units"))
            ),
            "warnings": "text[]",
        },
    ),
    Section(
        "global_model/priors/sites",
        "When each site was closed or down, and whether it has gone.",
        {
            "origin": "int64",
            **_by_group("silences/*", **_all("bool[][]", "arrays__closed", "arrays__outage", "arrays__gone")),
        },
    ),
    Section(
        "global_model/priors/cold_start",
        "What series with each id or attribute value sold lately, and how much that says of another.",
        {
            "origin": "int64",
            **_by_group("volumes/*", arrays__sold="float64[]", arrays__open="float64[]"),
            **_all("float64[]", "weights", "bounds"),
            **_all("float64", "doubt", "amounts/*", "lift"),
        },
    ),
    Section(
        "global_model/priors/effects",
        "Each term's coefficients for the chain and its groups, their yearly shapes, passed peak and found occasions.",
        {
            "priors/*/mean": "float64[]",
            **_by_group("priors/*/offsets/*", values="float64[][]"),
            **_all("float64", "priors/*/variance", "priors/*/inflation", "scales/*"),
            "shapes/chain": "float32[]",
            "shapes/peak": "float64",
            **_by_group("shapes/groups/*", values="float32[][]"),
            "passed_peak": "int16[]",
            **_by_group("occasions/logs/*", values="float32[][]"),
            **_by_group("occasions/codes/*", values="int16[][]"),
            "seasonal": "bool",
        },
    ),
    Section(
        "global_model/residual",
        "The forest's nodes, its weight, and its features in their order.",
        {
            **_all("uint32[]", "forest/roots", "forest/feature", "forest/left"),
            "forest/threshold": "float32[]",
            "forest/value": "float64[]",
            **_all("float64", "weight", "least_change", "importances/*", "oob_score"),
            "knows_outages": "bool",
        },
    ),
    Section(
        "global_model/calibration",
        "How each risk bears on the distribution's width and persistence, its shape, and how far ahead it was tested.",
        {
            **{
                f"{trend}/{name}": "float64[]"
                for trend in ("width", "persistence")
                for name in ("lowest", "highest", "coefficients")
            },
            **{f"shape/{name}": kind for name, kind in _SHAPE.items()},
            "steps": "int64",
        },
    ),
    Section("window_shapes/*", "By the period at which a window of the backtest begins: its shape.", _SHAPE),
    Section(
        "levels/*",
        "For each sum of a level: how its series are moved, and its own errors.",
        {
            **_by_group("pulls", values="float64[][]"),
            **_all("float64[][]", "noise/deviation", "noise/size", "noise/cancelled", "noise/doubt", "scale"),
            "signed": "bool[]",
            **_all("float64[][]", "errors/actual", "errors/forecast", "errors/spread"),
        },
    ),
    Section(
        "adjustment",
        "The groups that overrides name, and by class of series and period what those come to.",
        {
            "scopes/*/columns": "text[]",
            "scopes/*/ids": "uint64[]",
            **_by_group("change", values="float64[][]"),
            **_by_group("added", values="float64[][]"),
        },
    ),
    Section(
        "",
        "When the sample was learned from, and each level's weight and key columns.",
        {"global_model/priors/learned": "int64", "global_model/level_weights/*": "float64", "totals/*": "text[]"},
    ),
)

_WINDOWS = (
    Section(
        "",
        "The series' hash, its metrics in the backtest, and the units that it missed.",
        {"hashes": "uint64", "figures/*": "float64"},
    ),
    Section(
        "outlooks",
        "The distribution that each window of the backtest gave, by window and period. Orders are replayed on it.",
        {
            **_all("float32[][]", "mean", "deviation", "other", "chance"),
            **_all("float32[]", "survival", "lasting", "persistence"),
            "kind": "int8[]",
        },
    ),
)

MODEL_TABLES = {
    "states": ("a series, in the order of `history`", _STATES),
    "windows": ("a series of the last fit", _WINDOWS),
    "model": ("the whole chain", _GLOBAL_MODEL),
}
"""What a row is, and the sections."""
