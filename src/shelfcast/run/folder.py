"""The run folder.

run.json                 names the run that is current: replacing it commits a run
forecast.csv ...         exports, for people and other programs
.shelfcast/RUN/          the run itself, as typed Parquet
.shelfcast/exports.json  lists the exports, so that no file of the user's is taken for one
"""

import json
import os
import shutil
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
from filelock import FileLock

from shelfcast.errors import InputError
from shelfcast.run.exports import write_csv
from shelfcast.run.record import FORMAT
from shelfcast.schema import TABLES

_STORE, _RECORD, _LEDGER = ".shelfcast", "run.json", "exports.json"


def _ledger(folder: Path) -> dict[str, list[int] | None]:
    """Our files by name, with their `_stamp` once they are in place."""
    path = folder / _STORE / _LEDGER
    entries = json.loads(path.read_text()) if path.exists() else {}
    return {name: entries[name] for name in {*file_names("csv"), *file_names("parquet")} if name in entries}


def _stamp(file: Path) -> list[int] | None:
    return [file.stat().st_size, file.stat().st_mtime_ns] if file.exists() else None


def file_names(form: str) -> list[str]:
    """All that a run in this format can write."""
    return [*(f"{name}.{form}" for name in TABLES), _RECORD]


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """Refuse a place that cannot be a run folder, or where these files would replace the user's own."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(f"--out: {existing} is not a folder. Name one, or one that can be made.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"--out: {existing} cannot be written to. Name another folder.")
    ours = _ledger(folder)
    if theirs := sorted(name for name in names if os.path.lexists(folder / name) and name not in ours):
        raise InputError(
            f"--out: {folder} has {', '.join(theirs)}, which shelfcast did not write and will not replace. "
            "Name another folder, or move the file."
        )


def _stage(run: Path, tables: Mapping[str, pd.DataFrame], info: dict[str, Any], exports: Mapping[str, str]) -> None:
    """Write everything out of sight, so that a full disk or a kill leaves the previous run as it was."""
    started, staged = time.perf_counter(), run / "staged"
    staged.mkdir(parents=True)
    for name, table in tables.items():
        table.to_parquet(run / f"{name}.parquet", index=False)
    for file, name in exports.items():
        if file.endswith(".csv"):
            write_csv(tables[name], staged / file)
        else:
            shutil.copyfile(run / file, staged / file)
    info["seconds"]["write"] = round(time.perf_counter() - started, 3)
    record = info | {"store": run.name, "tables": list(tables)}
    (staged / _RECORD).write_text(json.dumps(record, indent=2, ensure_ascii=False), encoding="utf-8")


def _write_ledger(store: Path, entries: Mapping[str, list[int] | None]) -> None:
    (store / f"{_LEDGER}.new").write_text(json.dumps(entries))
    (store / f"{_LEDGER}.new").replace(store / _LEDGER)


def write_run(folder: Path, tables: Mapping[str, pd.DataFrame], info: dict[str, Any]) -> None:
    exports = {f"{name}.{info['settings']['format']}": name for name in TABLES if name in tables}
    files, store = [*exports, _RECORD], folder / _STORE
    check_folder(folder, files)
    store.mkdir(parents=True, exist_ok=True)
    with FileLock(store / "lock"):
        run, earlier = store / f"run-{uuid4().hex[:12]}", _ledger(folder)
        try:
            _stage(run, tables, info, exports)
        except BaseException:
            shutil.rmtree(run, ignore_errors=True)
            raise
        _write_ledger(store, dict.fromkeys(files) | earlier)
        for file in files:
            (run / "staged" / file).replace(folder / file)
        (run / "staged").rmdir()
        for file in earlier.keys() - files:
            # An export that was edited since holds the user's work.
            if _stamp(folder / file) == earlier[file]:
                (folder / file).unlink(missing_ok=True)
        _write_ledger(store, {file: _stamp(folder / file) for file in files})
        for old in store.glob("run-*"):
            if old != run:
                shutil.rmtree(old)


def read_run(folder: Path) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    try:
        info = json.loads((folder / _RECORD).read_text(encoding="utf-8"))
        if info["format"] > FORMAT:
            raise InputError(
                f"{folder} was written by a newer shelfcast, in format {info['format']}. Upgrade to open it."
            )
        run = folder / _STORE / Path(info.pop("store")).name
        return {name: pd.read_parquet(run / f"{Path(name).name}.parquet") for name in info.pop("tables")}, info
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder} does not hold a whole run ({error}). Name the folder that was given as --out, "
            f"with its {_RECORD} and its hidden {_STORE} folder."
        ) from error
