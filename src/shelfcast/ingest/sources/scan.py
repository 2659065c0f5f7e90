"""Going through all the rows of an input, a stretch of them to each task."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from shelfcast.core.paths import is_local
from shelfcast.ingest.sources import chunks as limits
from shelfcast.ingest.sources.chunks import Chunk, Divisible, Input, Names, Piece, Source, chunks_of, layers
from shelfcast.ingest.sources.crew import Crew
from shelfcast.ingest.sources.kept import InMemory, OnDisk
from shelfcast.ingest.sources.steps import AfterStep, Counts, Step

Found = dict[Step, Counts]


@dataclass(frozen=True, eq=False)
class _Share:
    """A piece of the source at this `place` of the input."""

    place: int
    source: Source | None
    """`None` for a Dask partition, which is computed and handed to the task."""
    wrappers: tuple[Any, ...]
    """The steps and other wrappers around the whole source, from the inside out, each without its own source."""

    def wrapped(self, made: Source | None) -> Source:
        """The piece inside copies of the wrappers. `made` is the Dask partition, if it is one."""
        source = self.source or made
        for hollow in self.wrappers:
            wrapper = copy.copy(hollow)
            wrapper.source, source = source, wrapper
        assert source
        return source


def _hollow(wrapper: Any) -> Any:
    """A copy of a wrapper without the source in it, so that a task is not sent all the rows."""
    hollow = copy.copy(wrapper)
    hollow.source = None
    if isinstance(hollow, AfterStep):
        hollow.whole = None
    return hollow


def _pieces(source: Source, crew: Crew) -> list[Piece]:
    *wrappers, base = layers(source)
    pieces = cast(Divisible, base).pieces(crew)
    if len(pieces) > 1 and any(isinstance(one, AfterStep) and one.step.looks_back for one in wrappers):
        return [Piece(base, sum(piece.rows for piece in pieces))]
    return pieces or [Piece(base, 0)]


@dataclass(frozen=True, eq=False)
class _Reading:
    """What the tasks of one pass share."""

    names: Names
    columns: Sequence[str]
    kept: InMemory | OnDisk | None
    first: bool = False
    """Whether this pass gathers the steps' counts. Kept chunks have none, so a retried task must not use them."""
    last: bool = False
    """Whether no later pass will need the chunks."""

    def chunks(self, number: int, shares: Sequence[_Share], made: Any, found: Found) -> Iterator[Chunk]:
        """The chunks of one stretch. If they have to be parsed, the steps' counts are added to `found` at the end."""
        if self.kept and not self.first and (chunks := self.kept.get(number, self.last)):
            yield from chunks
            return
        made = made.compute() if isinstance(made, _Unmade) else made
        sources = [(share.place, share.wrapped(made)) for share in shares]
        read = chunks_of(self.names, sources, self.columns)
        yield from self.kept.keep(number, read) if self.kept and not self.last else read
        for _, source in sources:
            for layer in reversed(list(layers(source))):
                if isinstance(layer, AfterStep):
                    found.setdefault(layer.step, Counter()).update(layer.counts)


@dataclass(frozen=True, eq=False)
class _Unmade:
    """A Dask partition for a thread here. Its own scheduler makes it, since a cluster may hold the frame."""

    compute: Callable[[], Source]


def _read(
    number: int, shares: Sequence[_Share], made: Any, reading: _Reading, function: Callable[..., Any], *shared: Any
) -> tuple[tuple[Any, Found], Any]:
    found: Found = {}
    first, second = function(reading.chunks(number, shares, made, found), *shared)
    return (first, found), second


class Scan:
    """Some columns of an input, cut into stretches, for several passes.

    They are parsed only once if they fit in memory, or if they are text and there is a `folder` on a local disk.
    """

    def __init__(
        self, table: Input, columns: Sequence[str], crew: Crew | None = None, folder: Path | None = None
    ) -> None:
        self.input = table
        self.columns = list(columns)
        self.crew = crew = crew or Crew()
        self._found: Found | None = None
        """What each step counted in all the rows. `None` until the first pass is over."""
        self._stretches: list[tuple[list[_Share], Any]] = []
        pieces = []
        room = 0.0
        for place, source in enumerate(table.sources):
            wrappers = tuple(_hollow(wrapper) for wrapper in reversed(list(layers(source))[:-1]))
            for piece in _pieces(source, crew):
                if room <= 0 or piece.lazy:
                    self._stretches.append(([], piece.source if piece.lazy else None))
                    room = 0 if piece.lazy else limits.CHUNK_ROWS / 2
                self._stretches[-1][0].append(_Share(place, None if piece.lazy else piece.source, wrappers))
                room -= piece.rows
                pieces.append(piece)
        many = sum(piece.rows for piece in pieces) > limits.HELD_ROWS
        paths = list(dict.fromkeys(piece.path for piece in pieces if piece.path))
        portable = crew.cluster is not None and all(piece.lazy or piece.path for piece in pieces)
        # Few rows are read sooner here than they could be sent to and fro.
        self.far = portable and (not paths or (many and crew.shares_folder and crew.sees(paths)))
        """Whether the workers of a cluster read it, as opposed to this machine's threads."""
        self._kept: InMemory | OnDisk | None = None if self.far or many else InMemory()
        if many and table.names.format == "csv" and folder and is_local(folder):
            self._kept = OnDisk(folder, table.names)

    def add_columns(self, columns: Sequence[str]) -> None:
        if unread := [name for name in columns if name not in self.columns]:
            self.columns += unread
            if self._kept:
                self._kept.clear()

    def release(self) -> None:
        """Free the memory or the disk that the kept chunks take."""
        if self._kept:
            self._kept.clear()
        self._kept = None

    def counts(self, step: Step) -> Counts:
        """What a step counted in all the rows, after the first pass."""
        return (self._found or {}).get(step, Counter())

    @property
    def warnings(self) -> list[str]:
        """Those of the steps, after the first pass."""
        return [warning for step, counts in (self._found or {}).items() for warning in step.warnings(counts)]

    def __iter__(self) -> Iterator[Chunk]:
        """Make a pass on the calling thread."""
        reading = _Reading(self.input.names, self.columns, self._kept)
        for number, (shares, lazy) in enumerate(self._stretches):
            yield from reading.chunks(number, shares, None if lazy is None else _Unmade(lazy.compute), {})

    def map_and_add(
        self, function: Callable[..., Any], add: Callable[[Any], Any], *shared: Any, last: bool = False
    ) -> tuple[list[Any], Any]:
        """Make a pass: `Workers.map_and_add` with `function(chunks, *shared)` for each stretch.

        `last` says that no pass will follow.
        """
        each = [
            (number, shares, lazy if lazy is None or self.far else _Unmade(lazy.compute))
            for number, (shares, lazy) in enumerate(self._stretches)
        ]
        reading = _Reading(self.input.names, self.columns, self._kept, first=self._found is None, last=last)
        firsts, total = self.crew.on(self.far).map_and_add(_read, add, each, reading, function, *shared)
        if self._found is None:
            self._found = self._checked([found for _, found in firsts])
        return [first for first, _ in firsts], total

    def _checked(self, parts: Sequence[Found]) -> Found:
        total: Found = {}
        for found in parts:
            for step, counts in found.items():
                total.setdefault(step, Counter()).update(counts)
        for step, counts in total.items():
            step.check(counts, self.input.name)
        return total
