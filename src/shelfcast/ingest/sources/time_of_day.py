"""A time of day that has a column of its own, beside the date."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.ingest.parse.cells import sample, text
from shelfcast.ingest.parse.frequency import days, parse_freq
from shelfcast.ingest.parse.grouping import group_by
from shelfcast.ingest.parse.headings import spelling
from shelfcast.ingest.sources.chunks import Batch, Input, Source

_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)?", re.IGNORECASE)


def are_times_of_day(texts: np.ndarray) -> bool:
    """Whether most of these distinct texts are times of day."""
    return sum(bool(_CLOCK.fullmatch(one)) for one in texts) > sum(map(bool, texts)) / 2


def have_times(dates: pd.Series) -> bool:
    return any(":" in stamp for stamp in sample(dates))


class TimeOfDaySource:
    """A source whose dates are followed by their times."""

    def __init__(self, source: Source, time: str, clock: str) -> None:
        self.name = source.name
        self.columns = source.columns
        self.format = source.format
        self.encoding = source.encoding
        self.source = source
        self.parts = [spelling(name, source.columns) or name for name in (time, clock)]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        for batch in self.source.batches(list(dict.fromkeys([*columns, *self.parts]))):
            groups, members = group_by(batch.frame, self.parts)
            pairs = zip(*(text(batch.frame[name].iloc[members]) for name in self.parts), strict=True)
            # A sale without a time is rejected, not put at midnight.
            stamps = [f"{day} {clock or '(no time)'}" if re.search(r"\d", day) else day for day, clock in pairs]
            codes, values = pd.factorize(np.array(stamps, object))
            yield batch._replace(
                frame=batch.frame.assign(**{self.parts[0]: pd.Categorical.from_codes(codes[groups], values)})
            )


def with_time_of_day(sales: Input, settings: Settings) -> Input:
    """Periods within a day take their times from the only column of them, if the dates have none."""
    if not settings.freq or days(parse_freq(settings.freq)) >= 1:
        return sales
    time = str(settings.time)
    columns = sales.columns
    if have_times(next(sales.chunks([time])).frame[time]):
        return sales
    frame = next(sales.chunks([name for name in columns if columns.count(name) == 1])).frame
    clocks = [name for name in frame if name not in (settings.id or ()) and are_times_of_day(sample(frame[name]))]
    if len(clocks) != 1:
        return sales
    return Input(name=sales.name, sources=tuple(TimeOfDaySource(source, time, clocks[0]) for source in sales.sources))
