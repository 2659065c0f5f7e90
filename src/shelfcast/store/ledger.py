"""Which files of a folder shelfcast wrote, so that none of the user's is replaced or removed."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from shelfcast.config.settings import FORMATS
from shelfcast.core.errors import InputError
from shelfcast.core.paths import is_local, written
from shelfcast.core.schema import EXPORTS
from shelfcast.store.contents import RECORD, REPORT, STORE, read_record

_LEDGER = "exports.json"


def file_names(tables: Iterable[str], form: str) -> list[str]:
    return [*(f"{name}.{form}" for name in tables), REPORT, RECORD]


_POSSIBLE = {name for tables in EXPORTS.values() for form in FORMATS for name in file_names(tables, form)}


def read_ledger(folder: Path) -> dict[str, list[float] | None]:
    """Our files by name, with their `size_and_time` once they are in place."""
    path = folder / STORE / _LEDGER
    entries = json.loads(path.read_text()) if path.exists() else {}
    return {name: noted for name, noted in entries.items() if name in _POSSIBLE}


def write_ledger(folder: Path, entries: Mapping[str, list[float] | None]) -> None:
    with written(folder / STORE / _LEDGER) as file:
        file.write(json.dumps(entries).encode())


def size_and_time(file: Path) -> list[float] | None:
    return [file.stat().st_size, file.stat().st_mtime] if file.exists() else None


def belongs_to_a_run(file: Path) -> bool:
    """Whether a run has this file, or a later one in its folder may write it."""
    file = file.resolve() if is_local(file) else file
    return STORE in file.parts or (file.name.lower() in _POSSIBLE and (file.parent / STORE).exists())


def check_run(folder: Path, command: str, form: str, tables: Iterable[str] | None = None) -> None:
    """Refuse a folder that holds another command's results, or a user's file named like one of these tables."""
    check_folder(folder, file_names(EXPORTS[command] if tables is None else tables, form))
    try:
        earlier = read_record(folder)["command"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return
    if earlier != command:
        raise InputError(f"--out: {folder} holds the results of shelfcast {earlier}. Name another folder.")


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """Refuse a place that cannot be a run folder, or where these files would replace the user's own."""
    if is_local(folder):
        existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
        if not existing.is_dir():
            raise InputError(f"--out: {existing} is not a folder. Name one, or one that can be made.")
        if not os.access(existing, os.W_OK):
            raise InputError(f"--out: {existing} cannot be written to. Name another folder.")
    ours = read_ledger(folder)
    if theirs := sorted(n for n in names if n not in ours and ((folder / n).exists() or (folder / n).is_symlink())):
        raise InputError(
            f"--out: {folder} has {', '.join(theirs)}, which shelfcast did not write and will not replace. "
            "Name another folder, or move the file."
        )
