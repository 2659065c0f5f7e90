"""Paths on a disk and fsspec URLs, behind the interface of `pathlib`."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import unquote
from uuid import uuid4

from shelfcast.core.errors import InputError, redact

_S3_KEYS = re.compile(r"(s3a?://)([^:/@]+):([^@]+)@(.*)")


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike) or hasattr(given, "storage_options")


def is_local(path: Any) -> bool:
    return not hasattr(path, "storage_options")


def locate(given: Any) -> Path:
    """A `Path`, or for a URL a `UPath`, which has the same methods."""
    if not isinstance(given, str) or "://" not in given:
        return Path(given).expanduser() if is_local(given) else cast(Path, given)
    if given.startswith("file://"):
        return Path(given.removeprefix("file://"))
    from upath import UPath

    # Listings would go stale, since other machines write to the same place.
    options: dict[str, Any] = {"use_listings_cache": False}
    if keys := _S3_KEYS.fullmatch(given):
        given, options = keys[1] + keys[4], options | {"key": unquote(keys[2]), "secret": unquote(keys[3])}
    try:
        path = UPath(given, **options)
        _ = path.fs
    except (ImportError, ValueError, OSError) as error:
        raise InputError(f"{given} cannot be opened ({error}). For S3, install shelfcast[s3].") from None
    return cast(Path, path)


def shown(path: Any) -> str:
    """A path for messages and records."""
    return redact(str(path))


def remove(path: Path) -> None:
    """A file or a whole folder, if it is there."""
    if not is_local(path):
        with suppress(FileNotFoundError):
            cast(Any, path).fs.rm(cast(Any, path).path, recursive=True)
    elif path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def move(source: Path, target: Path) -> None:
    """Whoever opens `target` gets all of the old file or all of the new one."""
    if is_local(source):
        source.replace(target)
    else:
        cast(Any, source).fs.mv(cast(Any, source).path, cast(Any, target).path)


def make_folder(path: Path) -> None:
    if is_local(path):
        path.mkdir(parents=True, exist_ok=True)
    else:
        cast(Any, path).fs.makedirs(cast(Any, path).path, exist_ok=True)


@contextmanager
def written(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all."""
    draft = path.with_name(f".{path.name}.{uuid4().hex[:8]}")
    try:
        with draft.open("wb") as file:
            yield file
        move(draft, path)
    except BaseException:
        remove(draft)
        raise
