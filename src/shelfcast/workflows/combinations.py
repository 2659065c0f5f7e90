"""The combinations of options that `compare` tries."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from shelfcast.config.options import flag
from shelfcast.config.settings import STAGES, Settings
from shelfcast.core.errors import InputError
from shelfcast.pipeline import models

MAX_COMBINATIONS = 200

# In the order of the stages. The other options change what is read or scored.
_VARIABLE = [name for stage in STAGES for name in Settings.of_stage(stage)]
_SWITCHES = {"on": True, "true": True, "yes": True, "off": False, "false": False, "no": False}

Choices = dict[str, dict[str, Any]]
"""By option: its values, by their spelling."""


@dataclass(frozen=True)
class Combination:
    labels: dict[str, str]
    options: dict[str, Any]

    def of(self, settings: Settings) -> Settings:
        """Quantiles change no forecast, and would cost the training forecasts."""
        return replace(settings, quantiles=(), cover=None, **self.options)


def _value(name: str, given: Any) -> tuple[str, Any]:
    """Commas part the values, so the items of one are joined by `+`."""
    option = next(one for one in fields(Settings) if one.name == name)
    label = "+".join(map(str, given)) or "none" if isinstance(given, list | tuple) else str(given).strip()
    if isinstance(given, bool):
        label = "on" if given else "off"
    elif isinstance(given, str) and not option.metadata["metavar"]:
        given = _SWITCHES.get(label.lower(), label)
    elif given is None or (name, label) in (("known", "none"), ("country", "none"), ("order", "auto")):
        return label.lower(), option.default
    elif isinstance(given, str):
        given = label.replace("+", ",")
    value = getattr(settings := Settings.of({"horizon": 1, name: given}), name)
    models.resolve(settings, season=1)
    return label, value


def parse_choices(vary: Any) -> Choices:
    """From `{"fill": ["mean", "arima"]}` or `["fill=mean,arima"]`."""
    words = [vary] if isinstance(vary, str) else vary or ()
    choices: Choices = {}
    for name, values in vary.items() if isinstance(vary, Mapping) else (str(w).partition("=")[::2] for w in words):
        if (name := name.strip().lstrip("-").replace("-", "_")) not in _VARIABLE:
            raise InputError(f"--vary cannot vary {name!r}. It takes NAME=A,B with one of: {', '.join(_VARIABLE)}.")
        values = [one for one in values.split(",") if one.strip()] if isinstance(values, str) else values
        if not isinstance(values, list | tuple) or not values:
            raise InputError(f"--vary {name} needs a list of values, as in fill=mean,arima.")
        choices.setdefault(name, {}).update(_value(name, one) for one in values)
    if not choices:
        raise InputError(f"{flag('vary')} is required: say what to compare, such as --vary fill=mean,arima")
    if (count := math.prod(map(len, choices.values()))) > MAX_COMBINATIONS:
        raise InputError(
            f"--vary makes {count:,} combinations, and the limit is {MAX_COMBINATIONS}. Vary less at once."
        )
    return choices


def combinations(choices: Choices) -> list[Combination]:
    """Those that share their earlier stages follow each other."""
    staged = sorted(choices, key=_VARIABLE.index)
    chosen = (dict(zip(staged, labels, strict=True)) for labels in itertools.product(*map(choices.get, staged)))  # type: ignore[arg-type]
    return [Combination({n: one[n] for n in choices}, {n: choices[n][one[n]] for n in choices}) for one in chosen]
