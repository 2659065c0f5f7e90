"""The models, by the names that `--models` takes."""

from importlib.util import find_spec

from shelfcast.errors import InputError
from shelfcast.models.ets import Ets, HoltWinters
from shelfcast.models.forest import Forest
from shelfcast.models.interface import Model
from shelfcast.models.intermittent import Tsb
from shelfcast.models.naive import SeasonalNaive
from shelfcast.models.prophet import Prophet
from shelfcast.models.sarima import Sarima
from shelfcast.models.statsforecast import Statsforecast
from shelfcast.settings import Settings


def resolve(settings: Settings, season: int) -> tuple[Model, ...]:
    """The models for the names and statsforecast objects in the settings."""
    ets, sarima = Ets(settings.criterion), Sarima(True, settings.criterion, settings.order)
    each = ets, sarima, HoltWinters(), Prophet(settings), Forest(settings), SeasonalNaive()
    own: dict[str, tuple[Model, ...]] = {"auto": (ets, sarima, Tsb())} | {model.name: (model,) for model in each}
    models: list[Model] = []
    for entry in settings.models:
        if isinstance(entry, str) and entry.lower() in own:
            models += [model for model in own[entry.lower()] if model.name not in (m.name for m in models)]
        elif isinstance(entry, str) and entry.lower().startswith("statsforecast:"):
            models.append(Statsforecast.named(entry.partition(":")[2].strip(), season, settings.model_timeout))
        elif not isinstance(entry, type) and all(hasattr(entry, method) for method in ("new", "fit", "predict")):
            models.append(Statsforecast(entry, settings.model_timeout))
        else:
            raise InputError(
                f"--models has no {entry!r}. The choices are {', '.join(own)} and statsforecast:NAME, "
                "such as statsforecast:AutoTheta."
            )
    if any(isinstance(model, Prophet) for model in models) and not find_spec("prophet"):
        raise InputError("--models prophet needs the Prophet library, which is not installed: pip install prophet")
    return tuple(models)
