"""The models, by the names that `--models` takes."""

from shelfcast.errors import InputError
from shelfcast.models.ets import Ets
from shelfcast.models.interface import Model
from shelfcast.models.intermittent import Tsb
from shelfcast.models.naive import SeasonalNaive
from shelfcast.models.sarima import Sarima
from shelfcast.models.statsforecast import Statsforecast
from shelfcast.settings import Settings

_OWN: dict[str, tuple[Model, ...]] = {
    "auto": (Ets(), Sarima(), Tsb()),
    **{model.name: (model,) for model in (Ets(), Sarima(), SeasonalNaive())},
}


def resolve(settings: Settings, season: int) -> tuple[Model, ...]:
    """The models for the names and statsforecast objects in the settings."""
    models: list[Model] = []
    for entry in settings.models:
        if isinstance(entry, str) and entry.lower() in _OWN:
            models += [model for model in _OWN[entry.lower()] if model.name not in (m.name for m in models)]
        elif isinstance(entry, str) and entry.lower().startswith("statsforecast:"):
            models.append(Statsforecast.named(entry.partition(":")[2].strip(), season, settings.model_timeout))
        elif not isinstance(entry, type) and all(hasattr(entry, method) for method in ("new", "fit", "predict")):
            models.append(Statsforecast(entry, settings.model_timeout))
        else:
            raise InputError(
                f"--models has no {entry!r}. The choices are {', '.join(_OWN)} and statsforecast:NAME, "
                "such as statsforecast:AutoTheta."
            )
    return tuple(models)
