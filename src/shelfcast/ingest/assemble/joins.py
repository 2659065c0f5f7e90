"""Further tables: plans, weather and store lists. They fill in what the input lacks."""

from collections.abc import Iterator

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.assemble.distinct import Distinct
from shelfcast.ingest.parse.dates import Dates
from shelfcast.ingest.sources.chunks import Input, Scan, Table
from shelfcast.ingest.validate.columns import driver_columns, present
from shelfcast.ingest.validate.diagnostics import Notes
from shelfcast.ingest.validate.profile import Survey
from shelfcast.ingest.validate.rows import Screen


class Join:
    """A joined table, with its columns spelled as the settings spell them."""

    def __init__(self, source: Input, settings: Settings, date_format: str | None, notes: Notes) -> None:
        """`date_format` is the one found in the sales."""
        self.name, self.keys = source.name, present([*(settings.id or ()), *settings.attributes], source)
        time, drivers = present([str(settings.time)], source), present(driver_columns(settings), source)
        if not self.keys and not time:
            wanted = ", ".join([*(settings.id or ()), *settings.attributes, str(settings.time)])
            columns = ", ".join(source.columns)
            raise InputError(f"{self.name} cannot be joined: it needs one of the columns {wanted}, and has {columns}.")
        if not (drivers or settings.new_series or set(self.keys) & set(settings.attributes)):
            notes.warnings.append(
                f"Nothing in {self.name} is used: name its columns in --known, --past or --attributes."
            )
        self.scan = Scan(source, list(dict.fromkeys([*self.keys, *time, *drivers])))
        self.survey = Survey(self.scan, next(iter(time), None), drivers)
        self.dates = self.survey.dates(settings, date_format) if time else None

    @property
    def dated_rows(self) -> int:
        return int(self.survey.dated_rows[self.dates.stamps.notna()[self.dates.codes]].sum()) if self.dates else 0

    def screened(self, notes: Notes) -> Iterator[tuple[Table, Dates | None]]:
        """The rows that count, with their dates if the table has any."""
        screen, time = Screen(self.name, self.survey.rows), str(self.survey.time)
        for table in self.scan:
            dates = self.dates and self.dates.like(table.coded(time))
            keep = screen.dated(table, time, dates, {}) if dates else screen.undated(table, {})
            if keep is not None:
                table, dates = table.take(keep), dates and dates._replace(codes=dates.codes[keep])
            yield table, dates
        screen.close(notes)

    def described(self) -> Table:
        """A row for each combination of its id and attribute values."""
        found = Distinct(self.keys)
        for table, _ in self.screened(Notes()):
            found.add(table)
        return found.table()
