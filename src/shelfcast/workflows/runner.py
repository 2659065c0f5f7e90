"""Where a command's tasks run, and where they leave their parts of the tables."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import pandas as pd
import pyarrow as pa

from shelfcast.config.settings import Settings
from shelfcast.core import isolated
from shelfcast.core.paths import is_local, shown
from shelfcast.core.schema import TABLES
from shelfcast.execution.cluster import connect
from shelfcast.execution.scheduler import Scheduler, Stage
from shelfcast.ingest import Crew
from shelfcast.store.contents import part_path
from shelfcast.store.exports import Writers, check_sheets
from shelfcast.store.history import Block, StoredBlock
from shelfcast.store.ledger import check_run
from shelfcast.store.parts import Part, Parts, StoredTable, read_part, write_part
from shelfcast.store.workspace import Workspace, workspace
from shelfcast.tables.layout import in_id_order

AnyBlock = TypeVar("AnyBlock", bound=Block)


@dataclass(frozen=True)
class Outlet:
    """Takes one block's parts of the tables."""

    run: Path | None
    """The folder to write them to, or `None` to hold them in memory."""
    number: int

    def keep(self, name: str, part: Any) -> Any:
        """The part itself, or its path."""
        return write_part(part, part_path(self.run, name, self.number)) if self.run else part

    def take(self, tables: Mapping[str, pd.DataFrame | pa.Table]) -> dict[str, tuple[Any, int]]:
        """Each part or its path, with its number of rows."""
        return {name: (self.keep(name, table), len(table)) for name, table in tables.items()}


def _sizes_and_times(files: Sequence[Path]) -> list[tuple[int, int]] | None:
    """These tell the files from others of the same names, such as last night's copies on a worker's own disk."""
    try:
        found = [(file.stat(), is_local(file)) for file in files]
    except Exception:  # noqa: BLE001 - each remote file system has errors of its own
        return None
    return [(status.st_size, int(status.st_mtime) if local else 0) for status, local in found]


@dataclass(frozen=True, eq=False)
class Runner:
    scheduler: Scheduler
    space: Workspace
    shared: bool
    """Whether the workers can reach the workspace."""

    def crew(self) -> Crew:
        """The threads and workers that read the input."""
        scheduler, space = self.scheduler, self.space
        threads = Stage(Scheduler(scheduler.workers), "read")
        if not (cluster := scheduler.cluster):
            return Crew(threads=threads, folder=space.scratch)
        return Crew(
            threads=threads,
            cluster=Stage(scheduler, "read"),
            sees=partial(cluster.all_answer, _sizes_and_times),
            folder=space.run if self.shared else space.scratch,
            shares_folder=self.shared,
        )

    @property
    def writers(self) -> Writers | None:
        """The workers that write the large exports, if they can reach the run."""
        return Stage(self.scheduler, "write").map if self.shared else None

    def outlets(self, blocks: int, large: bool) -> list[Outlet]:
        return [Outlet(self.space.run if large and self.shared else None, number) for number in range(blocks)]

    def gather(self, taken: Sequence[Mapping[str, tuple[Any, int]]]) -> dict[str, StoredTable]:
        """Whole tables from what the outlets took. Frames that are in memory are put in the order of the ids."""

        def table(name: str) -> StoredTable:
            parts = [part for part, rows in (block[name] for block in taken) if rows] or [taken[0][name][0]]
            return (
                in_id_order(parts) if isinstance(parts[0], pd.DataFrame) else Parts(tuple(parts), self.space.temporary)
            )

        with self.scheduler.timed("finish"), ThreadPoolExecutor(self.scheduler.workers) as threads:
            return dict(zip(taken[0], threads.map(table, taken[0]), strict=True))

    def within_reach(self, parts: Sequence[Part]) -> Sequence[Part]:
        """Stored parts as the workers can get them: read here, if only this machine sees their files."""
        cluster, files = self.scheduler.cluster, [part for part in parts if not isinstance(part, pa.Table)]
        # Of a run that is being made, a worker may have an older copy with only the earlier files.
        far = cluster and files and not all(map(cluster.can_read, dict.fromkeys([files[0], files[-1]])))
        return [read_part(part) for part in parts] if far else parts

    def blocks_within_reach(self, blocks: Sequence[AnyBlock]) -> list[AnyBlock]:
        stored = [block for block in blocks if isinstance(block, StoredBlock)]
        if not (stored and self.scheduler.cluster):
            return list(blocks)
        names = [
            [name for name in ("part", "recent", "inheritance") if getattr(one, name) is not None] for one in stored
        ]
        parts = iter(
            self.within_reach([getattr(one, name) for one, own in zip(stored, names, strict=True) for name in own])
        )
        moved = [replace(one, **{name: next(parts) for name in own}) for one, own in zip(stored, names, strict=True)]  # type: ignore[arg-type]
        return cast(list[AnyBlock], moved)


def check_exports(keys: pd.DataFrame, settings: Settings, folder: Path | None, predicted: bool = False) -> None:
    """Refuse before the work what could not be written after it."""
    check_sheets(keys, settings)
    optional = {
        "cover": settings.cover,
        "components": settings.components,
        "effects": settings.estimates_drivers,
        "difference": predicted,
    }
    if folder:
        check_run(folder, "forecast", str(settings.format), [name for name in TABLES if optional.get(name, True)])


def _reachable(scheduler: Scheduler, space: Workspace) -> bool:
    if not scheduler.cluster or not (apart := scheduler.cluster.cut_off_from(space.run)):
        return True
    if space.lasting:
        print(
            f"shelfcast: the worker {apart[0]} cannot reach {shown(space.run.parent.parent)}. So all the data must fit "
            "in this machine's memory, and the run cannot resume. To avoid that, put --out on a shared disk or S3.",
            file=sys.stderr,
        )
    return False


@contextmanager
def running(settings: Settings, out: Path | None) -> Iterator[Runner]:
    with workspace(out) as space, connect(settings.scheduler) as cluster:
        scheduler = Scheduler(settings.workers, cluster)
        try:
            yield Runner(scheduler=scheduler, space=space, shared=_reachable(scheduler, space))
        finally:
            isolated.stop_helpers()
