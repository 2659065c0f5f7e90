"""Sales that continue a stored run. One day's rows are too few to infer from, so they are read as the run's were."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.timeline import Timeline
from shelfcast.core.words import count
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.cells import distinct
from shelfcast.ingest.parse.date_format import Written, offset_minutes, zone_name
from shelfcast.ingest.parse.dates import Dates, apply_format
from shelfcast.ingest.parse.frequency import DAY, Freq
from shelfcast.ingest.parse.periods import Periods, local_stamps, localize, periods_spanning
from shelfcast.ingest.sources.chunks import Input
from shelfcast.ingest.sources.crew import Crew
from shelfcast.ingest.sources.layout import infer_layout
from shelfcast.ingest.sources.steps import Steps
from shelfcast.ingest.validate.columns import driver_columns, find, present
from shelfcast.ingest.validate.date_range import plausible_range
from shelfcast.ingest.validate.description import Description
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.row_rules import infer_marks
from shelfcast.ingest.validate.sales import SalesInput
from shelfcast.ingest.validate.subtotals import Settled
from shelfcast.ingest.validate.time_columns import with_dates
from shelfcast.ingest.validate.units import infer_units

_MOST_DAYS_NAMED = 3
# A run cannot be moved back. So it does not cross unasked a gap of over so many days, and times the history's longest.
_FAR_DAYS, _FAR_GAPS = 28, 3


@dataclass(frozen=True, eq=False, kw_only=True)
class EarlierSales:
    """What a run keeps of how its sales were written."""

    description: Description
    hashes: np.ndarray
    """Of its series."""
    timeline: Timeline
    stamps: pd.Series
    """As `thinned` gives them."""
    lines_from: int | None
    """The first period whose lines are kept. `None` if no period had several rows."""


def tidy_rows(table: Input, earlier: Description, keys: pd.DataFrame, settings: Settings) -> Input:
    """The table after the run's steps. One that is laid out otherwise has its own layout inferred."""
    steps, layout = Steps(table), earlier.layout
    named = [*(settings.id or ()), *filter(None, [settings.time, settings.target])]
    is_tidy = len(present(named, table)) == len(named)
    alike = layout.wide or layout.outline or layout.carried
    needed = [*(one.lead for one in layout.carried), *(layout.outline.labels if layout.outline else ())]
    if alike and len(present(needed, table)) == len(set(needed)) and not (layout.wide and is_tidy):
        for step in (*layout.carried, layout.outline, layout.wide):
            steps.add(step)
    elif not is_tidy and not layout.file_names and not present([str(settings.target)], table):
        infer_layout(steps, replace(settings, wide=None), driver_columns(settings))
    for one in layout.file_names:
        steps.add(None if present([one.column], steps.input) else one.continuing(table, keys))
    rules = earlier.rows
    for condition in rules.where.conditions if rules.where else ():
        find("where", condition.column, [steps.input])
    steps.add(rules.where and replace(rules.where, proven=True))
    steps.input = with_dates(steps.input, settings, dict(earlier.dates.parts))
    for option in ("id", "time", "target"):
        for name in (settings.id or ()) if option == "id" else filter(None, [getattr(settings, option)]):
            _require(option, name, steps.input)
    stored_units = rules.units if rules.units and present([rules.units.column or rules.units.target], table) else None
    steps.add(stored_units or infer_units(steps.sample, settings.target, settings.id or ()))
    # A run of totals has no marks, though a column may count its returns.
    is_log = earlier.dates.calendar is None
    steps.add(rules.marked or (infer_marks(steps, rules.where, settings) if is_log or not is_tidy else None))
    return steps.input


def _require(option: str, name: str, table: Input) -> None:
    try:
        find(option, name, [table])
    except InputError as error:
        raise InputError(f"The run was made with {error} Name the columns as the run's input did.") from None


def _clocks_have_changed(zone: str | None, written: Written) -> bool:
    """Whether the times are an hour off a bare offset, which is all that a history within one season shows."""
    theirs = [zone_name(written.stamps.tz)] if written.stamps.tz else () if written.zones is None else written.zones
    ours, *offsets = (offset_minutes(one) for one in [zone or "", *filter(None, theirs)])
    return ours is not None and {abs(ours - one) if one is not None else None for one in offsets} in ({60}, {0, 60})


class LaterSales(SalesInput):
    """Its timeline is the stored one, and what these rows add to it."""

    goes_on = True

    def __init__(
        self,
        table: Input,
        settings: Settings,
        diagnostics: Diagnostics,
        crew: Crew,
        earlier: EarlierSales,
        folder: Path,
    ) -> None:
        self.earlier = earlier
        self.known_as_log = earlier.description.is_log or earlier.description.dates.calendar is None
        super().__init__(table, settings, diagnostics, crew, is_log=earlier.lines_from is not None, folder=folder)

    def settled(self, hashes: np.ndarray) -> Settled:
        return Settled(real=np.isin(hashes, self.earlier.hashes), has_totals=self.earlier.description.has_totals)

    def _read_dates(self) -> Dates:
        form, times = self.earlier.description.dates, self.profile.times
        written = form.read(distinct(times)[1])
        read = written.stamps.dropna().tz_localize(None)
        is_zoned = written.stamps.tz is not None or written.zones is not None
        if (
            self.settings.date_format
            or 2 * len(read) < len(times)
            or (is_zoned and self.settings.timezone and not form.zone)
        ):
            return self.profile.dates(self.settings, form)
        if self.earlier.timeline.days >= 1 and (read == read.normalize()).all():
            # Dates are the same in every zone.
            form = replace(form, stored_zone=None, zone=None, midnight_offset=None)
        elif not self.settings.timezone and _clocks_have_changed(form.zone, written):
            form = replace(form, zone=None)
        return apply_format(times, form)

    def _on_our_clock(self, stamps: pd.DatetimeIndex) -> pd.DatetimeIndex:
        zone = self.earlier.stamps.index.tz
        if zone is None:
            return stamps.tz_localize(None)
        return localize(stamps, zone) if stamps.tz is None else stamps.tz_convert(zone)

    def _all_stamps(self, stamps: pd.DatetimeIndex, counts: np.ndarray) -> tuple[pd.DatetimeIndex, np.ndarray]:
        """A day that comes again has the larger count of rows. Added up, they would make each new day look thin."""
        stored, stamps = self.earlier.stamps, self._on_our_clock(stamps)
        again = pd.Series(counts).groupby(stamps.tz_localize(None).normalize()).sum()
        rest = stored.to_numpy() - again.reindex(stored.index.tz_localize(None).normalize(), fill_value=0).to_numpy()
        return stored.index.as_unit("ns").append(stamps), np.append(rest.clip(0), counts)

    def _span(self, stamps: pd.DatetimeIndex, counts: np.ndarray) -> tuple[int, int]:
        """A stray date is told by the whole history. But rows that are all that came are no strays for being few."""
        # One store's file is weighed as if every store had sent its like.
        weight = max(len(self.earlier.hashes) // max(len(self.profile.hashes), 1), 1)
        every, rows = self._all_stamps(stamps, counts * weight)
        own = every[len(every) - len(stamps) :]
        for as_of in (self.settings.as_of, str(own[counts > 0].max())):
            first, last = plausible_range(every, rows, self._series_on, as_of)
            if (near := (own.asi8 >= first) & (own.asi8 <= last) & own.notna())[counts > 0].any():
                self._check_gap(own[near & (counts > 0)].min())
                return int(stamps.asi8[near].min()), int(stamps.asi8[near].max())
            if not counts.any():
                return first, last
        timeline = self.earlier.timeline
        raise InputError(
            f"{self.input.name} has sales from {own.min().date()} to {own.max().date()}, far from the run's, which end "
            f"on {timeline.label(timeline.end - 1)}. Check that it is the right file, or give its --date-format."
        )

    def _check_gap(self, first: pd.Timestamp) -> None:
        days = local_stamps(self.earlier.stamps.index).normalize().unique()
        gap = (first.tz_localize(None) - days[-1]).days
        usual = (days[1:] - days[:-1]).days.to_numpy().max(initial=0)
        if gap > max(_FAR_DAYS, _FAR_GAPS * usual) and not self.settings.as_of:
            raise InputError(
                f"{self.input.name} begins on {first.date()}, {gap} days after the run's last sales. Check its dates, "
                "and add the files in between. If there were no sales, confirm its last day with --as-of."
            )

    def _row_calendar(self, stamps: pd.DatetimeIndex, diagnostics: Diagnostics) -> Freq | None:
        if (calendar := self.earlier.description.dates.calendar) is None:
            return None
        row_freq = frequency.parse_freq(calendar)
        stored, new = local_stamps(self.earlier.stamps.index.as_unit("ns")), local_stamps(stamps)
        labels = periods_spanning(stored.append(new), row_freq, row_freq).labels
        if frequency.days(row_freq) >= 1:
            stored, new, labels = stored.normalize(), new.normalize(), labels.normalize()
        odd = new[~new.isin(labels)] if stored.isin(labels).mean() > 0.9 else new[:0]
        if len(odd):
            raise InputError(
                f"The run's sales have a row per {calendar}, such as {str(stored[-1]).removesuffix(' 00:00:00')}, and "
                f"{self.input.name} has one of {str(odd[0]).removesuffix(' 00:00:00')}. Export the rows as the run's "
                "were, or run forecast on all the sales."
            )
        return row_freq

    def _build_timeline(
        self, stamps: pd.DatetimeIndex, counts: np.ndarray, diagnostics: Diagnostics
    ) -> tuple[Timeline, Periods]:
        timeline, periods = super()._build_timeline(stamps, counts, diagnostics)
        before = self.earlier.timeline
        self.offset = int(np.searchsorted(timeline.moments, before.moments[0]))
        """How many periods now come before the run's first."""
        recorded = before.extent.recorded
        if self.offset + recorded > timeline.extent.recorded:
            raise InputError(
                f"--as-of {self.settings.as_of} lies before the run's last sales, of {before.label(recorded - 1)}. "
                "An update only moves on: for an earlier day, run forecast into another folder."
            )
        if not np.array_equal(timeline.moments[self.offset :][:recorded], before.moments[:recorded]):
            raise InputError(
                f"The dates of {self.input.name} do not fit the run's periods. Run forecast on all the sales."
            )
        self._note_skipped_days(diagnostics)
        if self.row_freq is None and timeline.freq == "B" and (self.sold.dayofweek > 4).any():
            diagnostics.warnings.append(
                f"The run has business days, so the weekend's sales in {self.input.name} count for the Friday before. "
                "If you now sell on weekends, run forecast on all the sales."
            )
        return timeline, periods

    def _note_skipped_days(self, diagnostics: Diagnostics) -> None:
        """Those on whose weekday the chain usually sells."""
        stored, every = (local_stamps(one.index).normalize().unique() for one in (self.earlier.stamps, self.stamps))
        usual = pd.Series(stored[stored > stored[-1] - 28 * DAY].dayofweek).value_counts()
        days = pd.date_range(stored[-1], every[-1]).difference(every)
        if len(days := days[days.dayofweek.isin(usual.index[usual >= 3])]) and (
            self.row_freq is None or frequency.days(self.row_freq) <= 1
        ):
            named = ", ".join(days[:_MOST_DAYS_NAMED].strftime("%Y-%m-%d"))
            named += f" and {count(len(days) - _MOST_DAYS_NAMED, 'more day')}" * (len(days) > _MOST_DAYS_NAMED)
            diagnostics.warnings.append(
                f"Neither the run nor {self.input.name} has any sales of {named}. If a file was missed, update with it."
            )

    @property
    def several_rows(self) -> bool:
        return self.earlier.lines_from is not None or self.summed
