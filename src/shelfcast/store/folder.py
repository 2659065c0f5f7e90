"""Writing a run into its folder, so that a failure at any point leaves either the old run or the new one.

`claim` locks the folder and makes a hidden place for the run. `commit` fills that, and then swaps its files in.
"""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, cast
from uuid import uuid4

import pyarrow as pa

from shelfcast.core.errors import InputError, WriteError, raise_unchained
from shelfcast.core.paths import created, is_local, make_folder, move, remove, writing, written
from shelfcast.core.schema import EXPORTS
from shelfcast.store.contents import RECORD, REPORT, STORE, listing, part_path, read_record, store_of
from shelfcast.store.exports import Writers, draft_export, export, export_on_workers
from shelfcast.store.ledger import check_folder, check_run, file_names, read_ledger, size_and_time, write_ledger
from shelfcast.store.lock import locked
from shelfcast.store.parts import Part, Parts, StoredTable, opened, write_part
from shelfcast.store.rounding import Rounding

# In a run's own folder: the first while it is being made, and the second while its files are being put in place.
_CLAIM, _SWAP = "unfinished", "swap.json"
# Beside the second: the exports that stay as they are.
_KEPT = "kept.json"


def _put(path: Path, content: bytes) -> None:
    with created(path) as file:
        file.write(content)


def _sweep(folder: Path, prefixes: tuple[str, ...]) -> None:
    """Remove these entries of the store, except what the current run uses."""
    try:
        current, listed = listing(read_record(folder))
    except FileNotFoundError:
        current, listed = "", {}
    except (ValueError, KeyError, TypeError, AttributeError):
        return  # While the record is damaged, any of them may be the only copy of a run.
    used = {file for files in listed.values() for file in files}
    runs = {run for run, _ in used}
    with suppress(FileNotFoundError):
        for path in list((folder / STORE).iterdir()):
            if path.name.startswith(prefixes) and path.name != current:
                entries = list(path.iterdir()) if path.name in runs else [path]
                for entry in (entry for entry in entries if (path.name, entry.name) not in used):
                    remove(entry)


@contextmanager
def claim(folder: Path) -> Iterator[Path]:
    """The place for a new run, which is out of sight until `commit`. No other run may use the folder meanwhile."""
    store = store_of(folder)
    try:
        check_folder(folder, [RECORD])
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
    """The tables that need no new export: they are the current run's, and nobody has touched theirs."""
    try:
        _, listed = listing(read_record(folder))
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return []
    ledger = read_ledger(folder)
    return [
        name
        for name, table in tables.items()
        if isinstance(table, Parts)
        and not any(isinstance(part, pa.Table) for part in table.parts)
        and list(table.parts) == [run.parent / earlier / file for earlier, file in listed.get(name, ())]
        and (noted := ledger.get(f"{name}.{form}"))
        and noted == size_and_time(folder / f"{name}.{form}")
    ]


def _is_in_many_files(table: StoredTable, run: Path) -> bool:
    parts = table.parts if isinstance(table, Parts) else ()
    return len(parts) > 1 and all(not isinstance(part, pa.Table) and part.parent == run for part in parts)


def commit(
    folder: Path,
    run: Path,
    tables: Mapping[str, StoredTable],
    info: dict[str, Any],
    report: Callable[[], str],
    writers: Writers | None = None,
) -> dict[str, Parts]:
    """Write everything within `run`, so that a full disk or a kill leaves the previous run as it was. Then swap."""
    started = time.perf_counter()
    form, rounding = info["settings"]["format"], Rounding.of(info)
    exported = [name for name in EXPORTS[info["command"]] if name in tables]
    check_run(folder, info["command"], form, exported)
    unchanged = _unchanged(folder, run, tables, form)
    exported = [name for name in exported if name not in unchanged]

    # A table of many files is large, and the workers that wrote those can export it.
    large = [name for name in exported if writers and _is_in_many_files(tables[name], run)]

    def write(name: str) -> Parts:
        parts = _store(run, name, tables[name])
        if name in exported and name not in large:
            table = rounding.source(name, tables) if rounding else parts if form == "parquet" else tables[name]
            with draft_export(name, form, folder, run) as file:
                export(table, name, form, file, rounding)
        return parts

    with ThreadPoolExecutor(info["settings"]["workers"] or 4) as threads:
        page = threads.submit(report)
        stored = dict(zip(tables, threads.map(write, tables), strict=True))
        if writers and large:
            export_on_workers({name: stored[name] for name in large}, form, folder, run, writers, rounding)
    _put(run / f"export-{REPORT}", page.result().encode(errors="replace"))
    info["seconds"]["write"] = round(time.perf_counter() - started, 3)
    paths = {name: cast(tuple[Path, ...], table.parts) for name, table in stored.items()}
    listed = {
        name: [path.name if path.parent == run else f"{path.parent.name}/{path.name}" for path in some]
        for name, some in paths.items()
    }
    record = info | {"store": run.name, "tables": listed}
    _put(run / f"export-{RECORD}", json.dumps(record, indent=2, ensure_ascii=False).encode())
    if not (run / _CLAIM).exists():
        raise InputError(f"--out: another run took {folder} over while this one was stalled.")
    _put(run / _KEPT, json.dumps([f"{name}.{form}" for name in unchanged]).encode())
    with written(run / _SWAP) as file:
        file.write(json.dumps(file_names(exported, form)).encode())
    _swap(folder, run)
    return stored


def _swap(folder: Path, run: Path) -> None:
    """Put a finished run's files in place. Once begun, this is taken up again until it is done or undone."""
    files = [Path(name).name for name in json.loads((run / _SWAP).read_text())]
    kept = json.loads((run / _KEPT).read_text()) if (run / _KEPT).exists() else []
    earlier = read_ledger(folder)
    remove(run / _CLAIM)
    write_ledger(folder, dict.fromkeys(files) | earlier)
    try:
        for file in earlier.keys() - files - set(kept):
            # An export that was edited since holds the user's work.
            if earlier[file] and size_and_time(folder / file) == earlier[file]:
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
    write_ledger(
        folder, {file: size_and_time(folder / file) for file in files} | {file: earlier.get(file) for file in kept}
    )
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
    write_ledger(folder, {file: noted for file, noted in earlier.items() if noted})
    remove(run / _SWAP)
    remove(run)
