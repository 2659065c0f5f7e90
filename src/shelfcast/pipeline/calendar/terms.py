"""The calendar's terms for a run: longer seasons, the day of the month, holidays, events and the lunar year."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.groups import CHAIN, GroupIds, combined, group_ids, places
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.calendar.candidates import Candidates
from shelfcast.pipeline.calendar.feasts import lunar_new_years, moving_feasts
from shelfcast.pipeline.calendar.occasions import Days, Occasions
from shelfcast.pipeline.calendar.public import PublicHolidays, public_holidays, shared_days_off
from shelfcast.pipeline.effects.terms import Factor, Term, shared_factor

MAX_EVENT_NAMES = 2000

# In days, before and after.
_HOLIDAY_REACH, _EVENT_REACH = (4, 3), (1, 1)
MAKE_UP_DAYS = "make-up working days"
_DAY_OF_THE_MONTH = "day of the month"


def _lunar_codes(days: pd.DatetimeIndex) -> tuple[np.ndarray, np.ndarray]:
    """Each day's week of the lunar year, and its solar term."""
    from tyme4py.solar import SolarTerm

    years = range(days.min().year - 1, days.max().year + 2)
    new_years = pd.DatetimeIndex(lunar_new_years(years))
    solar = (SolarTerm(year, term).get_solar_day() for year in years for term in range(24))
    terms = pd.DatetimeIndex([pd.Timestamp(day.get_year(), day.get_month(), day.get_day()) for day in solar])
    coming = new_years.searchsorted(days, side="right")
    since = (days - new_years[coming - 1]).days // 7
    until = ((new_years[coming] - days).days - 1) // 7
    # A year has 50 to 55 weeks, and its last ones lead up to the next New Year.
    return np.where(since < 26, since, 54 - until), (terms.searchsorted(days, side="right") - 1) % 24


@dataclass(frozen=True, eq=False)
class Cycle:
    """A repeating part of the calendar that all series share, such as the day of the month."""

    source: str
    codes: np.ndarray
    """(periods,): each one's level."""
    levels: int

    def factor(self, name: str, series: int) -> Factor:
        # Moving pay days must be searched for first, or the days of the month would absorb their sales.
        return shared_factor(name, self.source, self.codes, self.levels, series, waits=self.source == _DAY_OF_THE_MONTH)


def _cycles(timeline: Timeline, lunar: bool) -> dict[str, Cycle]:
    codes = {
        f"season of {m}": Cycle(f"season of {m}", timeline.slots % m, m) for m in timeline.seasons[1:] if m < 2**15
    }
    middles = timeline.starts + pd.Timedelta(timeline.days / 2, "D")
    if timeline.days < 8:
        part = ((middles.day - 1) * (10 if timeline.days <= 1 else 5) // middles.days_in_month).to_numpy()
        codes["part of the month"] = Cycle(_DAY_OF_THE_MONTH, part, 10)
    if timeline.days <= 1:
        # Pay days fall on the last days of a month, whatever its length.
        day = np.where(middles.day > 25, 30 - (middles.days_in_month - middles.day), middles.day - 1)
        codes["day of the month"] = Cycle(_DAY_OF_THE_MONTH, day, 31)
    if lunar and timeline.days < 8:
        weeks, terms = _lunar_codes(middles.normalize())
        codes |= {"lunar week": Cycle("lunar week", weeks, 55), "solar term": Cycle("solar term", terms, 24)}
    return {name: replace(cycle, codes=np.asarray(cycle.codes, np.int16)) for name, cycle in codes.items()}


@dataclass(frozen=True, eq=False)
class LocalOccasions:
    """Occasions that differ between the groups of some key columns."""

    columns: tuple[str, ...]
    ids: np.ndarray
    calendars: np.ndarray
    """Each group's row of the occasions. Groups with the same days share one."""
    occasions: Occasions

    def rows(self, groups: GroupIds) -> np.ndarray:
        return self.calendars[places(self.ids, combined(groups, self.columns))]

    def of_block(self, groups: GroupIds) -> tuple[Occasions, np.ndarray]:
        """Only the calendars that these series use, since a chain may have thousands, and each series' row of them."""
        used, rows = np.unique(self.rows(groups), return_inverse=True)
        return self.occasions.take(used), rows


def _distinct(keys: pd.DataFrame, columns: tuple[str, ...]) -> tuple[np.ndarray, pd.DataFrame]:
    ids, rows = np.unique(group_ids(keys, columns), return_index=True)
    return ids, keys.iloc[rows][list(columns)]


def _events(events: pd.DataFrame, keys: pd.DataFrame, timeline: Timeline, known: Sequence[str]) -> LocalOccasions:
    if events["event"].nunique() > MAX_EVENT_NAMES:
        raise InputError(
            f"--events has more than {MAX_EVENT_NAMES:,} different names. Give events of one kind the same name."
        )
    columns = tuple(column for column in keys.columns if column in events.columns and column not in ("date", "event"))
    ids, groups = _distinct(keys, columns)
    # On a day with two events the rarer one counts: a match on one day of a month's campaign.
    events = events.assign(days=events.groupby("event")["date"].transform("nunique"))
    events = events.sort_values(["days", "event"], ascending=False)
    # By the columns that an event is limited to, and then by their values: its place in that order, day and name.
    scopes: dict[tuple[int, ...], dict[tuple[Any, ...], list[Any]]] = {}
    rows = zip(events["date"].dt.normalize(), events["event"], events[list(columns)].to_numpy(object), strict=True)
    for place, (day, name, values) in enumerate(rows):
        scope = tuple(np.flatnonzero(pd.notna(values)).tolist())
        scopes.setdefault(scope, {}).setdefault(tuple(values[list(scope)]), []).append((place, day, name))
    found: dict[tuple[Any, ...], int] = {}
    calendars = np.empty(len(groups), np.int64)
    for group, values in enumerate(groups.to_numpy(object)):
        own = sorted(one for scope, lists in scopes.items() for one in lists.get(tuple(values[list(scope)]), ()))
        calendars[group] = found.setdefault(tuple(one[1:] for one in own), len(found))
    days: list[Days] = [dict(pairs) for pairs in found]
    occasions = Occasions.of(days, timeline, _EVENT_REACH, fixed_are_shape=False, known=known)
    return LocalOccasions(columns=columns, ids=ids, calendars=calendars, occasions=occasions)


@dataclass(frozen=True, eq=False)
class Calendar:
    cycles: dict[str, Cycle]
    holidays: LocalOccasions | None
    make_up_days: np.ndarray | None
    """(calendars, periods): 0 on a weekend day that is a working day, else -1."""
    events: LocalOccasions | None
    candidates: Candidates | None
    """None where occasions are not searched for."""
    warnings: tuple[str, ...]

    @classmethod
    def of(
        cls,
        settings: Settings,
        timeline: Timeline,
        keys: pd.DataFrame,
        events: pd.DataFrame,
        earlier: "Calendar | None" = None,
    ) -> Self:
        """`keys` has a row for every series of the chain. The codes of an `earlier` calendar keep their meaning."""
        known = {source: local.occasions.titles for source, local in earlier.occasions.items()} if earlier else {}
        holidays = make_up_days = None
        warnings = []
        lunar = bool(settings.lunar)
        last = timeline.starts[-1].year
        years = range(timeline.starts[0].year - 1, last + 2)
        books: list[PublicHolidays] = []
        if settings.country:
            columns = (settings.country,) if settings.country in keys.columns else ()
            ids, groups = _distinct(keys, columns)
            codes = groups[settings.country].astype("string").fillna("").tolist() if columns else [settings.country]
            books = [public_holidays(code, years) for code in codes]
            calendars = [book.days for book in books]
            occasions = Occasions.of(
                calendars, timeline, _HOLIDAY_REACH, fixed_are_shape=True, known=known.get("holidays", ())
            )
            holidays = LocalOccasions(columns=columns, ids=ids, calendars=np.arange(len(ids)), occasions=occasions)
            swaps = [book.make_up_days for book in books]
            if any(swaps) and timeline.days <= 1:
                swapped = [timeline.starts.normalize().isin(pd.DatetimeIndex(days)) for days in swaps]
                make_up_days = np.array(swapped, np.int16) - 1
            for code, book, days in zip(codes, books, swaps, strict=True):
                if code and not any(day.year == last for day in book.days):
                    warnings.append(f"The calendar of {code} knows no holidays in {last}: list them with --events.")
                elif len({day.year for day in days}) > 1 and last - 3 < days[-1].year < last:
                    warnings.append(
                        f"The calendar of {code} knows bridge days and make-up working days only up to "
                        f"{days[-1].year}. Update the holidays package, or list later ones with --events."
                    )
            lunar |= settings.lunar is None and any(code.upper().startswith(("CN", "CHN")) for code in codes)
        candidates = earlier.candidates.moved_on(timeline) if earlier and earlier.candidates else None
        if not candidates and settings.effects and timeline.days < 100:
            candidates = Candidates.of(timeline, moving_feasts(years, books), shared_days_off(books))
        return cls(
            candidates=candidates,
            cycles=_cycles(timeline, lunar),
            holidays=holidays,
            make_up_days=make_up_days,
            events=_events(events, keys, timeline, known.get("events", ())) if len(events) else None,
            warnings=tuple(warnings),
        )

    @property
    def occasions(self) -> dict[str, LocalOccasions]:
        """The holidays and the events, by source, where there are any."""
        kinds = {"holidays": self.holidays, "events": self.events}
        return {source: local for source, local in kinds.items() if local and local.occasions.titles}

    def terms(self, groups: GroupIds) -> list[Term]:
        """Named days come first, so that they get the credit for what they share with the rest."""
        terms: list[Term] = []
        for source, local in self.occasions.items():
            occasions, rows = local.of_block(groups)
            terms += occasions.factors(source, rows)
        if self.holidays and self.make_up_days is not None:
            rows = self.holidays.rows(groups)
            terms.append(Factor(MAKE_UP_DAYS, MAKE_UP_DAYS, self.make_up_days, levels=1, rows=rows, explains=True))
        series = len(groups[CHAIN])
        return terms + [cycle.factor(name, series) for name, cycle in self.cycles.items()]

    def unseen(self, groups: GroupIds, origin: int, horizon: int) -> np.ndarray:
        """(series, horizon): the holidays and events that the history has not had."""
        days = np.zeros((len(groups[CHAIN]), horizon), bool)
        for local in self.occasions.values():
            occasions, rows = local.of_block(groups)
            days |= occasions.unseen(origin)[rows, :horizon]
        return days

    def days_off(self, groups: GroupIds, periods: int) -> np.ndarray:
        """(series, periods): the public holidays and events themselves."""
        days = np.zeros((len(groups[CHAIN]), periods), bool)
        for local in self.occasions.values():
            days |= local.occasions.distances[local.rows(groups), :periods] == 0
        return days
