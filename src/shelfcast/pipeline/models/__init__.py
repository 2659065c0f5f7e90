"""The models, by the names that `--models` takes."""

from pkgutil import resolve_name

from shelfcast.config.settings import MODELS, Settings
from shelfcast.core.errors import InputError
from shelfcast.pipeline.models.interface import Model
from shelfcast.pipeline.models.statsforecast import Statsforecast


def kinds(name: str) -> list[type[Model]]:
    """Our classes that a name stands for, if any."""
    return [resolve_name(f"{__name__}.{path}") for path in MODELS.get(name.lower(), ())]


def resolve(settings: Settings, season: int) -> tuple[Model, ...]:
    """The models for the names and statsforecast objects in the settings."""
    models: list[Model] = []
    for entry in settings.models:
        if isinstance(entry, str) and kinds(entry):
            models += [kind.of(settings) for kind in kinds(entry) if kind not in map(type, models)]
        elif isinstance(entry, str) and entry.lower().startswith("statsforecast:"):
            models.append(Statsforecast.named(entry.partition(":")[2].strip(), season, settings.model_timeout))
        elif not isinstance(entry, type) and all(hasattr(entry, method) for method in ("new", "fit", "predict")):
            models.append(Statsforecast(entry, settings.model_timeout))
        else:
            raise InputError(
                f"--models has no {entry!r}. The choices are {', '.join(MODELS)} and statsforecast:NAME, "
                "such as statsforecast:AutoTheta."
            )
    return tuple(models)
