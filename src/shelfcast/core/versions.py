"""What decides a run's numbers besides its input and options. Workers are asked for it, so it imports little."""

import hashlib
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

_PACKAGES = (
    "shelfcast",
    "numpy",
    "pandas",
    "scipy",
    "numba",
    "dask",
    "scikit-learn",
    "PyWavelets",
    "statsforecast",
    "holidays",
    "tyme4py",
)


@cache
def versions() -> dict[str, str]:
    """Of Python and the packages, and as `source` a hash of our code, which changes between releases too."""
    source = hashlib.sha256()
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        source.update(file.read_bytes())
    packages = {package: version(package) for package in _PACKAGES}
    return packages | {"python": PYTHON, "source": source.hexdigest()[:12]}
