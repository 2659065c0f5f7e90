"""Further tables: plans, weather and store lists. They fill in what the input lacks."""

from collections.abc import Iterator

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.assemble.distinct import DistinctRows
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.dates import Dates, coded_dates
from shelfcast.ingest.sources.chunks import Chunk, Input
from shelfcast.ingest.sources.scan import Scan
from shelfcast.ingest.validate.columns import driver_columns, present
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.profile import Profile
from shelfcast.ingest.validate.rows import RowFilter


class Join:
    """A joined table, with its columns spelled as the settings spell them."""

    def __init__(self, source: Input, settings: Settings, date_format: DateFormat, diagnostics: Diagnostics) -> None:
        """Make the first pass over the table. `date_format` is that of the sales."""
        self.name = source.name
        self.keys = present([*(settings.id or ()), *settings.attributes], source)
        time = present([str(settings.time)], source)
        drivers = present(driver_columns(settings), source)
        if not self.keys and not time:
            wanted = ", ".join([*(settings.id or ()), *settings.attributes, str(settings.time)])
            columns = ", ".join(source.columns)
            raise InputError(f"{self.name} cannot be joined: it needs one of the columns {wanted}, and has {columns}.")
        if not (drivers or settings.new_series or set(self.keys) & set(settings.attributes)):
            diagnostics.warnings.append(
                f"Nothing in {self.name} is used: name its columns in --known, --past or --attributes."
            )
        self.scan = Scan(source, list(dict.fromkeys([*self.keys, *time, *drivers])))
        self.profile = Profile.of(self.scan, next(iter(time), None), drivers)
        self.dates = self.profile.dates(settings, date_format) if time else None
        diagnostics.warnings += self.dates.warnings if self.dates else ()

    @property
    def dated_rows(self) -> int:
        return int(self.profile.dated_rows[self.dates.stamps.notna()[self.dates.codes]].sum()) if self.dates else 0

    def valid_rows(self, diagnostics: Diagnostics) -> Iterator[tuple[Chunk, Dates | None]]:
        """The rows that count, with their dates if the table has any."""
        row_filter = RowFilter(self.name, self.profile.rows)
        time = str(self.profile.time)
        for chunk in self.scan:
            dates = self.dates and coded_dates(*chunk.coded(time), self.dates.format)
            keep = row_filter.dated(chunk, time, dates, {}) if dates else row_filter.undated(chunk, {})
            if keep is not None:
                chunk = chunk.take(keep)
                dates = dates and dates.take(keep)
            yield chunk, dates
        row_filter.close(diagnostics)

    def described(self) -> Chunk:
        """A row for each combination of its id and attribute values."""
        found = DistinctRows(self.keys)
        for chunk, _ in self.valid_rows(Diagnostics()):
            found.add(chunk)
        return found.chunk()
