"""Steps between a source and its tidy rows. Each is inferred once, from a sample, and then only applied."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Self, cast

import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import compacted, sample, text
from shelfcast.ingest.parse.dates import are_dates
from shelfcast.ingest.parse.headings import once, spelling
from shelfcast.ingest.parse.numbers import count_numbers
from shelfcast.ingest.sources.chunks import Batch, Input, Source, stack_frames

SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 2_000_000
_SAMPLE_BATCHES = 3
_ENOUGH_ROWS = 2_000

Counts = Counter[Any]


class Step(ABC):
    """One change to the rows of a source. It is a frozen dataclass of plain values, so a run can store it as JSON."""

    looks_back: ClassVar[bool] = False
    """Whether a row depends on others, so that a source cannot be read in pieces."""

    def columns(self, source: Source) -> list[str]:
        """The columns that the source has after this step."""
        return source.columns

    @abstractmethod
    def batches(self, source: Source, columns: Sequence[str], counts: Counts) -> Iterator[Batch]:
        """Read some of those columns from the source. What the step finds in the rows is added to the `counts`."""

    def check(self, counts: Counts, file: str) -> None:  # noqa: B027
        """Raise for a fault that only the counts of all the sources show."""

    def warnings(self, counts: Counts) -> Iterator[str]:
        """What to tell the user, given the counts of all the sources."""
        return iter(())


class AfterStep:
    """A source after a step. It has the `counts` from the last time that it was read to its end."""

    def __init__(self, step: Step, source: Source, whole: Callable[[Counts], None] | None) -> None:
        self.source = source
        self.name = source.name
        self.format = source.format
        self.encoding = source.encoding
        self.columns = step.columns(source)
        self.step = step
        self.counts: Counts = Counter()
        self.whole = whole
        """Called with the counts once the source has been read to its end. `None` for a piece of the source."""

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        counts: Counts = Counter()
        yield from self.step.batches(self.source, columns, counts)
        self.counts = counts
        if self.whole:
            self.whole(counts)


class Steps:
    """An input, and the steps that have been applied to it."""

    def __init__(self, table: Input) -> None:
        self.input = table
        self.sample = Sample.of(table)

    def add(self, step: Step | None) -> None:
        if not step:
            return
        table = self.input
        passes: dict[int, Counts] = {}

        def check(place: int, counts: Counts) -> None:
            """Run the step's check if a look at the first rows reads them all, as its error is then the clearest."""
            passes[place] = counts
            if place + 1 == len(passes) == len(table.sources):
                total: Counts = Counter()
                for part in passes.values():
                    total.update(part)
                step.check(total, table.name)

        sources = (AfterStep(step, source, partial(check, place)) for place, source in enumerate(table.sources))
        self.input = Input(name=table.name, sources=tuple(sources))
        self.sample = self.sample.after(step, self.input)


def with_last_step(table: Input, step: Step) -> Input:
    """The input with this step in place of the last one that was applied to it."""
    return Input(table.name, tuple(AfterStep(step, cast(AfterStep, one).source, None) for one in table.sources))


class Sample:
    """The first rows of one of an input's sources. It is a source itself, so no step has to read them again."""

    def __init__(self, table: Input, source: Source, frame: pd.DataFrame) -> None:
        self.input = table
        self.name = source.name
        self.format = source.format
        self.encoding = source.encoding
        self.frame = frame
        self.columns = list(frame)
        self._texts: dict[str, pd.Series] = {}
        self._kinds: dict[str, str] = {}

    @classmethod
    def of(cls, table: Input) -> Self:
        """Sample the longest of the first few sources. Columns whose heading occurs twice are left out."""
        samples = []
        for source in table.sources[:_SAMPLE_BATCHES]:
            samples.append(cls(table, source, _first_rows(source.batches, source.columns)))
            if len(samples[-1].frame) >= _ENOUGH_ROWS:
                break
        return max(samples, key=lambda one: len(one.frame))

    def after(self, step: Step, table: Input) -> "Sample":
        """The sample with a step applied. `table` is the whole input after that step."""
        frame = _first_rows(lambda names: step.batches(self, names, Counter()), step.columns(self))
        return Sample(table, self, frame)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        yield Batch(frame=self.frame, lines=pd.RangeIndex(len(self.frame)))

    def own(self, names: Iterable[str | None]) -> list[str]:
        """Those of the names that it has a column for, as it spells them."""
        return [found for name in names if name and (found := spelling(name, self.columns)) is not None]

    def text(self, name: str) -> pd.Series:
        if name not in self._texts:
            self._texts[name] = pd.Series(text(compacted(self.frame[name])), dtype=object)
        return self._texts[name]

    def kind(self, name: str) -> str:
        """`date`, `number`, `text` or `empty`."""
        if name not in self._kinds:
            self._kinds[name] = _kind(compacted(self.frame[name]))
        return self._kinds[name]


def _kind(column: pd.Series) -> str:
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return "date"
    texts = sample(column)[:200]
    numbers, filled = count_numbers(texts)
    if not filled:
        return "empty"
    # Of numbers, only those such as 20250629 can be dates.
    could = numbers <= filled / 2 or len(texts[0]) >= 8
    dated = could and any(map(str.isdigit, "".join(texts))) and are_dates(texts)
    return "date" if dated else "number" if numbers > filled / 2 else "text"


def _first_rows(read: Callable[[Sequence[str]], Iterator[Batch]], columns: Sequence[str]) -> pd.DataFrame:
    names = once(columns)
    rows = min(SAMPLE_ROWS, _SAMPLE_CELLS // (len(names) + 1))
    frames: list[pd.DataFrame] = []
    for batch in islice(read(names), _SAMPLE_BATCHES if names else 0):
        frames.append(batch.frame.head(rows)[names].reset_index(drop=True))
        if sum(map(len, frames)) >= min(_ENOUGH_ROWS, rows / 10):
            break
    return frames[0] if len(frames) == 1 else stack_frames(frames or [pd.DataFrame(columns=names)])


def where_columns(where: Iterable[str]) -> list[str]:
    """The column of each `--where`."""
    return [condition.partition("=")[0].removesuffix("!").strip() for condition in where]


def read_with(source: Source, columns: Sequence[str], needed: Iterable[str]) -> Iterator[Batch]:
    """Read the `columns` and those that a step has `needed`, under these spellings whatever the source's own are."""
    own = {name: spelling(name, source.columns) for name in dict.fromkeys([*columns, *needed])}
    if lacking := [name for name, found in own.items() if found is None]:
        raise InputError(f"{source.name} has no column {lacking[0]!r}, which the other files have. Export it as those.")
    for batch in source.batches(list(dict.fromkeys(map(str, own.values())))):
        rows = pd.RangeIndex(len(batch.lines))
        frame = {name: batch.frame[found].set_axis(rows, copy=False) for name, found in own.items()}
        yield batch._replace(frame=pd.DataFrame(frame, rows, copy=False))
