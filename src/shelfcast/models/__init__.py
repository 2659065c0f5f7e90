"""The models, by the names that `--models` takes."""

from collections.abc import Sequence
from typing import Any

from shelfcast.errors import InputError
from shelfcast.models.ets import Ets
from shelfcast.models.interface import Model
from shelfcast.models.intermittent import Tsb
from shelfcast.models.naive import SeasonalNaive
from shelfcast.models.sarima import Sarima
from shelfcast.models.statsforecast import Statsforecast

_OWN: dict[str, tuple[Model, ...]] = {
    "auto": (Ets(), Sarima(), Tsb()),
    **{model.name: (model,) for model in (Ets(), Sarima(), SeasonalNaive())},
}


def resolve(wanted: Sequence[Any], season: int) -> tuple[Model, ...]:
    """The models for a list of names and statsforecast objects."""
    models: list[Model] = []
    for entry in wanted:
        if isinstance(entry, str) and entry.lower() in _OWN:
            models += [model for model in _OWN[entry.lower()] if model.name not in (m.name for m in models)]
        elif isinstance(entry, str) and entry.lower().startswith("statsforecast:"):
            models.append(Statsforecast.named(entry.partition(":")[2].strip(), season))
        elif not isinstance(entry, type) and all(hasattr(entry, method) for method in ("new", "fit", "predict")):
            models.append(Statsforecast(entry))
        else:
            raise InputError(
                f"--models has no {entry!r}. The choices are {', '.join(_OWN)} and statsforecast:NAME, "
                "such as statsforecast:AutoTheta."
            )
    return tuple(models)
