"""Where a run in progress keeps its blocks, its fits and the parts of its tables."""

import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shelfcast.config.settings import Settings
from shelfcast.core.lazy import cached_property
from shelfcast.core.panel import Panel
from shelfcast.core.paths import is_local, make_folder, remove
from shelfcast.store.contents import part_path
from shelfcast.store.folder import claim
from shelfcast.store.history import StoredBlock, store_block
from shelfcast.store.parts import write_part


def put_away(
    run: Path, block: Panel, settings: Settings, number: int, earlier: StoredBlock | None = None
) -> StoredBlock:
    return store_block(block, settings, lambda name, part: write_part(part, part_path(run, name, number)), earlier)


class Workspace:
    """The new run's place in the output folder, or without one a temporary folder, made only if it is needed."""

    def __init__(self, run: Path | None) -> None:
        self._run = run
        self._making = threading.Lock()
        self.lasting = run is not None
        self.temporary: tempfile.TemporaryDirectory[str] | None = None
        self.scratch = run if run and is_local(run) else None

    @cached_property
    def run(self) -> Path:
        if self._run is None:
            self.temporary = tempfile.TemporaryDirectory(prefix="shelfcast-run-")
            return Path(self.temporary.name)
        return self._run

    def put_away(self, block: Panel, settings: Settings, number: int) -> StoredBlock:
        with self._making:
            run = self.run
        return put_away(run, block, settings, number)

    def checkpoints(self, fingerprint: str, blocks: int) -> list[Path]:
        """A file for each block's fit. Those of a run with another fingerprint are of no use, and are removed."""
        store = self.run.parent if self.lasting else self.run
        folder = store / f"resume-{fingerprint}"
        earlier = [path for path in store.iterdir() if path.name.startswith("resume-")]
        for path in earlier:
            if path.name != folder.name:
                remove(path)
                continue
            # An object store may list a folder that has been removed.
            with suppress(FileNotFoundError, NotADirectoryError):
                done = sum(file.name.startswith("fit-") for file in path.iterdir())
                print(f"shelfcast: resuming, with {done:,} of {blocks:,} blocks already fitted", file=sys.stderr)
        make_folder(folder)
        return [folder / f"fit-{number}.npz" for number in range(blocks)]


@contextmanager
def workspace(out: Path | None) -> Iterator[Workspace]:
    if out is None:
        yield Workspace(None)
    else:
        with claim(out) as run:
            yield Workspace(run)
