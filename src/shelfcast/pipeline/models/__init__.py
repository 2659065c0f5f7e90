"""The models, by the names that `--models` takes."""

from pkgutil import resolve_name

from shelfcast.config.settings import MODELS, Settings
from shelfcast.core.errors import InputError
from shelfcast.core.schema import own_name
from shelfcast.pipeline.models.external import FittedExternal
from shelfcast.pipeline.models.interface import Fitted, Model
from shelfcast.pipeline.models.statsforecast import Statsforecast


def kinds(name: str) -> list[type[Model]]:
    """Our classes that a name stands for, if any."""
    return [resolve_name(f"{__name__}.{path}") for path in MODELS.get(name.lower(), ())]


def fitted_type(name: str) -> type[Fitted]:
    """The class that a stored fit of this model is read into."""
    ours = {kind.name: kind.fitted for entry in MODELS for kind in kinds(entry)}
    return ours.get(name, FittedExternal)


def resolve(settings: Settings, season: int) -> dict[str, Model]:
    """The models for the names and statsforecast objects in the settings, each under a name of its own."""
    models: dict[str, Model] = {}
    for entry in settings.models:
        if not isinstance(entry, str):
            model = Statsforecast.given(entry, settings.model_timeout)
        elif entry.lower().startswith("statsforecast:"):
            model = Statsforecast.named(entry.partition(":")[2].strip(), season, settings.model_timeout)
        elif kinds(entry):
            models |= {kind.name: kind.of(settings) for kind in kinds(entry)}
            continue
        else:
            raise InputError(
                f"--models has no {entry!r}. The choices are {', '.join(MODELS)} and statsforecast:NAME, "
                "such as statsforecast:AutoTheta."
            )
        models[own_name(model.name, models)] = model
    return models
