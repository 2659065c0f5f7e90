"""The run folder.

run.json                 names the run that is current: replacing it commits a run
forecast.csv ...         exports and report.html, for people and other programs
.shelfcast/run-*/        the run itself, as typed Parquet, and the files of earlier ones that it still uses
.shelfcast/resume-*/     the fits of a run that has not finished
.shelfcast/exports.json  lists the exports, so that no file of the user's is taken for one
"""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, cast
from uuid import uuid4

import pyarrow as pa

from shelfcast.config.settings import FORMATS
from shelfcast.core.errors import InputError, WriteError, raise_unchained
from shelfcast.core.paths import created, is_local, make_folder, move, remove, writing, written
from shelfcast.core.schema import EXPORTS, FORMAT
from shelfcast.store.exports import export, write_csv_part
from shelfcast.store.lock import locked
from shelfcast.store.parts import Part, Parts, StoredTable, opened, write_part
from shelfcast.store.rounding import Rounding

_STORE, _RECORD, _REPORT, _LEDGER = ".shelfcast", "run.json", "report.html", "exports.json"
# In a run's own folder: the first while it is being made, and the second while its files are being put in place.
_CLAIM, _SWAP = "unfinished", "swap.json"
# Beside the second: the exports that stay as they are.
_KEPT = "kept.json"

Spread = Callable[..., Any]
"""Calls a function on workers that can reach the run, with each entry's arguments and then any further ones."""


def _ledger(folder: Path) -> dict[str, list[float] | None]:
    """Our files by name, with their `_stamp` once they are in place."""
    path = folder / _STORE / _LEDGER
    entries = json.loads(path.read_text()) if path.exists() else {}
    possible = (name for tables in EXPORTS.values() for form in FORMATS for name in _file_names(tables, form))
    return {name: entries[name] for name in possible if name in entries}


def _write_ledger(folder: Path, entries: Mapping[str, list[float] | None]) -> None:
    with written(folder / _STORE / _LEDGER) as file:
        file.write(json.dumps(entries).encode())


def _put(path: Path, content: bytes) -> None:
    with created(path) as file:
        file.write(content)


def _stamp(file: Path) -> list[float] | None:
    return [file.stat().st_size, file.stat().st_mtime] if file.exists() else None


def _file_names(tables: Iterable[str], form: str) -> list[str]:
    return [*(f"{name}.{form}" for name in tables), _REPORT, _RECORD]


def belongs_to_a_run(file: Path) -> bool:
    """Whether a run has this file, or a later one in its folder may write it."""
    names = {name for tables in EXPORTS.values() for form in FORMATS for name in _file_names(tables, form)}
    file = file.resolve() if is_local(file) else file
    return _STORE in file.parts or (file.name.lower() in names and (file.parent / _STORE).exists())


def check_run(folder: Path, command: str, form: str, tables: Iterable[str] | None = None) -> None:
    """Refuse a folder in which these exports, or all the command's, would replace more than a run of its kind."""
    check_folder(folder, _file_names(EXPORTS[command] if tables is None else tables, form))
    try:
        earlier = _record(folder)["command"]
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
    ours = _ledger(folder)
    if theirs := sorted(n for n in names if n not in ours and ((folder / n).exists() or (folder / n).is_symlink())):
        raise InputError(
            f"--out: {folder} has {', '.join(theirs)}, which shelfcast did not write and will not replace. "
            "Name another folder, or move the file."
        )


def _store_of(folder: Path) -> Path:
    return (folder.resolve() if is_local(folder) else folder) / _STORE


def _record(folder: Path) -> dict[str, Any]:
    return json.loads((folder / _RECORD).read_text(encoding="utf-8"))


def _listing(record: Mapping[str, Any]) -> tuple[str, dict[str, list[tuple[str, str]]]]:
    """The name of a record's run, and by table the run and the name of each file. None can lie outside the store."""
    own = Path(record["store"]).name
    return own, {
        table: [(Path(file).parent.name or own, Path(file).name) for file in files]
        for table, files in record["tables"].items()
    }


def _sweep(folder: Path, prefixes: tuple[str, ...]) -> None:
    """Remove these entries of the store, except what the current run uses."""
    try:
        current, listed = _listing(_record(folder))
    except FileNotFoundError:
        current, listed = "", {}
    except (ValueError, KeyError, TypeError, AttributeError):
        return  # While the record is damaged, any of them may be the only copy of a run.
    used = {file for files in listed.values() for file in files}
    runs = {run for run, _ in used}
    with suppress(FileNotFoundError):
        for path in list((folder / _STORE).iterdir()):
            if path.name.startswith(prefixes) and path.name != current:
                entries = list(path.iterdir()) if path.name in runs else [path]
                for entry in (entry for entry in entries if (path.name, entry.name) not in used):
                    remove(entry)


@contextmanager
def claim(folder: Path) -> Iterator[Path]:
    """The place for a new run, which is out of sight until `commit`. No other run may use the folder meanwhile."""
    store = _store_of(folder)
    try:
        check_folder(folder, [_RECORD])
        fresh = not folder.exists()
        make_folder(store)
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 - each remote file system has errors of its own
        raise_unchained(
            InputError(f"--out: {folder} cannot be written to ({error}). Check its address and your access.")
        )
    with locked(store):
        for begun in list(store.glob(f"run-*/{_SWAP}")):
            _swap(folder, begun.parent)
        _sweep(folder, ("run-",))
        make_folder(run := store / f"run-{uuid4().hex[:12]}")
        _put(run / _CLAIM, b"")
        try:
            yield run
        except BaseException:
            if (run / _SWAP).exists():
                _swap(folder, run)
            elif (run / _CLAIM).exists():
                remove(run)
            if is_local(store) and {path.name for path in store.iterdir()} <= {"lock"}:
                remove(store)
                if fresh and not any(folder.iterdir()):
                    folder.rmdir()
            raise


def part_path(run: Path, table: str, number: int) -> Path:
    return run / f"{table}-{number:06}.parquet"


def _store(run: Path, name: str, table: StoredTable) -> Parts:
    if not isinstance(table, Parts):
        return Parts((write_part(table, run / f"{name}.parquet"),))
    taken = {part for part in table.parts if not isinstance(part, pa.Table)}
    free = (path for number in count() if (path := part_path(run, name, number)) not in taken)

    def stored(part: Part) -> Path:
        if isinstance(part, pa.Table):
            return write_part(part, next(free))
        if part.parent == run or (part.parent.parent == run.parent and part.exists()):
            return part
        with opened(part) as source, created(path := next(free)) as copy:
            shutil.copyfileobj(source, copy)
        return path

    return Parts(tuple(map(stored, table.parts)))


def _unchanged(folder: Path, run: Path, tables: Mapping[str, StoredTable], form: str) -> list[str]:
    """The tables that are the current run's, and whose exports are as it left them."""
    try:
        _, listed = _listing(_record(folder))
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return []
    ledger = _ledger(folder)
    return [
        name
        for name, table in tables.items()
        if isinstance(table, Parts)
        and not any(isinstance(part, pa.Table) for part in table.parts)
        and list(table.parts) == [run.parent / earlier / file for earlier, file in listed.get(name, ())]
        and (stamp := ledger.get(f"{name}.{form}"))
        and stamp == _stamp(folder / f"{name}.{form}")
    ]


def _is_spread(table: StoredTable, run: Path) -> bool:
    parts = table.parts if isinstance(table, Parts) else ()
    return len(parts) > 1 and all(not isinstance(part, pa.Table) and part.parent == run for part in parts)


def _export(table: StoredTable, name: str, form: str, folder: Path, run: Path, rounding: Rounding | None) -> None:
    with writing(folder / f"{name}.{form}"), (run / f"export-{name}.{form}").open("wb") as file:
        export(table, name, form, file, rounding)


def _export_parts(
    tables: Mapping[str, Parts], form: str, folder: Path, run: Path, spread: Spread, rounding: Rounding | None
) -> None:
    """The lines of a CSV file can be written side by side, and the rows of the others cannot."""
    if form != "csv":
        spread(_export, [(parts, name) for name, parts in tables.items()], form, folder, run, rounding)
        return
    lines = {name: [run / f"lines-{name}-{n}" for n in range(len(table.parts))] for name, table in tables.items()}
    each = [
        (part, lines[name][n], n == 0, name) for name, table in tables.items() for n, part in enumerate(table.parts)
    ]
    spread(write_csv_part, each, rounding)
    spread(_join, [(paths, name) for name, paths in lines.items()], folder, run)
    for paths in lines.values():
        for path in paths:
            remove(path)


def _join(paths: Iterable[Path], name: str, folder: Path, run: Path) -> None:
    with writing(folder / f"{name}.csv"), (run / f"export-{name}.csv").open("wb") as file:
        for path in paths:
            file.write(path.read_bytes())


def commit(
    folder: Path,
    run: Path,
    tables: Mapping[str, StoredTable],
    info: dict[str, Any],
    report: Callable[[], str],
    spread: Spread | None = None,
) -> dict[str, Parts]:
    """Write everything within `run`, so that a full disk or a kill leaves the previous run as it was. Then swap."""
    started = time.perf_counter()
    form, rounding = info["settings"]["format"], Rounding.of(info)
    exported = [name for name in EXPORTS[info["command"]] if name in tables]
    check_run(folder, info["command"], form, exported)
    unchanged = _unchanged(folder, run, tables, form)
    exported = [name for name in exported if name not in unchanged]

    # Tables of many files are large, and whoever wrote those can reach them.
    far = [name for name in exported if spread and _is_spread(tables[name], run)]

    def write(name: str) -> Parts:
        parts = _store(run, name, tables[name])
        if name in exported and name not in far:
            table = rounding.source(name, tables) if rounding else parts if form == "parquet" else tables[name]
            _export(table, name, form, folder, run, rounding)
        return parts

    with ThreadPoolExecutor(info["settings"]["workers"] or 4) as threads:
        page = threads.submit(report)
        stored = dict(zip(tables, threads.map(write, tables), strict=True))
        if spread and far:
            _export_parts({name: stored[name] for name in far}, form, folder, run, spread, rounding)
    _put(run / f"export-{_REPORT}", page.result().encode(errors="replace"))
    info["seconds"]["write"] = round(time.perf_counter() - started, 3)
    paths = {name: cast(tuple[Path, ...], table.parts) for name, table in stored.items()}
    listed = {
        name: [path.name if path.parent == run else f"{path.parent.name}/{path.name}" for path in some]
        for name, some in paths.items()
    }
    record = info | {"store": run.name, "tables": listed}
    _put(run / f"export-{_RECORD}", json.dumps(record, indent=2, ensure_ascii=False).encode())
    if not (run / _CLAIM).exists():
        raise InputError(f"--out: another run took {folder} over while this one was stalled.")
    _put(run / _KEPT, json.dumps([f"{name}.{form}" for name in unchanged]).encode())
    with written(run / _SWAP) as file:
        file.write(json.dumps(_file_names(exported, form)).encode())
    _swap(folder, run)
    return stored


def _swap(folder: Path, run: Path) -> None:
    """Put a finished run's files in place. Once begun, this is taken up again until it is done or undone."""
    files = [Path(name).name for name in json.loads((run / _SWAP).read_text())]
    kept = json.loads((run / _KEPT).read_text()) if (run / _KEPT).exists() else []
    earlier = _ledger(folder)
    remove(run / _CLAIM)
    _write_ledger(folder, dict.fromkeys(files) | earlier)
    try:
        for file in earlier.keys() - files - set(kept):
            # An export that was edited since holds the user's work.
            if earlier[file] and _stamp(folder / file) == earlier[file]:
                with writing(folder / file):
                    move(folder / file, run / f"earlier-{file}")
        for file in files:
            if (run / f"export-{file}").exists():
                with writing(folder / file):
                    _keep(folder / file, run / f"earlier-{file}")
                    move(run / f"export-{file}", folder / file)
    except WriteError:
        # Windows replaces no file that is open, and it may stay so for days.
        if is_local(folder):
            _undo_swap(folder, run, files, earlier)
        raise
    _write_ledger(folder, {file: _stamp(folder / file) for file in files} | {file: earlier.get(file) for file in kept})
    remove(run / _SWAP)
    remove(run / _KEPT)
    for file in earlier:
        with suppress(PermissionError):
            remove(run / f"earlier-{file}")
    _sweep(folder, ("run-", "resume-"))


def _keep(file: Path, spare: Path) -> None:
    """For `_undo_swap`. The file stays where it is, so that readers never miss it."""
    if is_local(file) and file.exists() and not spare.exists():
        try:
            os.link(file, spare)
        except OSError:  # Not every disk has hard links.
            shutil.copy2(file, draft := spare.with_name("draft"))
            move(draft, spare)


def _undo_swap(folder: Path, run: Path, files: list[str], earlier: Mapping[str, list[float] | None]) -> None:
    """Bring the previous run's files back. If this is cut short at any point, `_swap` can still go forward."""
    for file in dict.fromkeys([*files, *earlier]):
        with writing(folder / file):
            if file in files and not (run / f"export-{file}").exists():
                move(folder / file, run / f"export-{file}")
            if (run / f"earlier-{file}").exists() and not (folder / file).exists():
                move(run / f"earlier-{file}", folder / file)
    _write_ledger(folder, {file: stamp for file, stamp in earlier.items() if stamp})
    remove(run / _SWAP)
    remove(run)


def read_run(folder: Path) -> tuple[dict[str, Parts], dict[str, Any]]:
    try:
        info = _record(folder)
        if info["format"] > FORMAT:
            raise InputError(
                f"{folder} was written by a newer shelfcast, in format {info['format']}. Upgrade to open it."
            )
        store, (_, listed) = _store_of(folder), _listing(info)
        runs = {run for files in listed.values() for run, _ in files}
        found = {(run, path.name): path for run in runs for path in (store / run).iterdir()}
        del info["store"], info["tables"]
        return {name: Parts(tuple(found[file] for file in files)) for name, files in listed.items()}, info
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{folder} does not hold a whole run ({error}). Name the folder that was given as --out, "
            f"with its {_RECORD} and its hidden {_STORE} folder."
        ) from None
