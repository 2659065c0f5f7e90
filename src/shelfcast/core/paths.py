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

from shelfcast.core.database_url import is_database, without_login
from shelfcast.core.errors import InputError, WriteError, raise_unchained, redact

_S3_KEYS = re.compile(r"(s3a?://)([^:/@]+):([^@]+)@(.*)")
_EXTRAS = {"s3": "s3", "s3a": "s3", "sftp": "sftp", "ssh": "sftp"}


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
    if is_database(given):
        raise InputError(f"{shown(given)} is a database, where a file or a folder is needed. --publish writes to one.")
    from upath import UPath

    scheme = given.partition("://")[0].lower()
    # Listings would go stale, since other machines write to the same place. SFTP keeps none, and refuses the option.
    options: dict[str, Any] = {} if scheme in ("sftp", "ssh") else {"use_listings_cache": False}
    if keys := _S3_KEYS.fullmatch(given):
        given, options = keys[1] + keys[4], options | {"key": unquote(keys[2]), "secret": unquote(keys[3])}
    with reaching(given):
        try:
            path = UPath(given, **options)
            _ = path.fs
        except ImportError as error:
            remedy = f'Run: pip install "shelfcast[{_EXTRAS[scheme]}]"' if scheme in _EXTRAS else f"{error}."
            raise_unchained(InputError(f"{shown(given)} needs a package that is not installed. {remedy}"))
    return cast(Path, path)


@contextmanager
def reaching(place: Any) -> Iterator[None]:
    """Whatever goes wrong inside is put down to this path or URL."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 - each remote file system has errors of its own
        cause = underlying(error)
        status = getattr(cause, "status", None)
        reason = f"the server answered {status}" if status else str(cause) or type(cause).__name__
        if status in (401, 403):
            message = f"Access to {shown(place)} was refused ({reason}). If its link has expired, get a new one."
        else:
            message = f"{shown(place)} cannot be reached ({reason}). Check its address and your access."
        raise_unchained(InputError(message))


def underlying(error: BaseException) -> BaseException:
    """Over HTTP, fsspec calls every failure a missing file."""
    return error.__cause__ if isinstance(error, FileNotFoundError) and error.__cause__ else error


def is_web(path: Any) -> bool:
    return getattr(path, "protocol", "") in ("http", "https")


def shown(path: Any) -> str:
    """A path for messages and records."""
    return redact(without_login(str(path)))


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
def writing(path: Path) -> Iterator[None]:
    """A failure inside names this file, as the system's own errors for a full disk or a file in use do not."""
    try:
        yield
    except (InputError, WriteError):
        raise
    except Exception as error:
        # Each remote file system has errors of its own.
        if is_local(path) and not isinstance(error, OSError):
            raise
        held = is_local(path) and isinstance(error, PermissionError)
        failure = WriteError(
            f"{shown(path)} cannot be written ({getattr(error, 'strerror', None) or error})."
            + " If it is open in Excel or another program, close it and try again." * held
        )
        failure.errno = getattr(error, "errno", None)
        raise_unchained(failure)


@contextmanager
def created(path: Path) -> Iterator[IO[bytes]]:
    with writing(path), path.open("wb") as file:
        yield file


@contextmanager
def written(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all."""
    draft = path.with_name(f".{path.name}.{uuid4().hex[:8]}")
    with writing(path):
        try:
            with draft.open("wb") as file:
                yield file
            move(draft, path)
        except BaseException:
            remove(draft)
            raise
