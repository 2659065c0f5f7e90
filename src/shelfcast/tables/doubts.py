"""Warnings about a horizon of which the history says little."""

from collections.abc import Iterator

import numpy as np

from shelfcast.pipeline.calendar.public import is_day_in_lieu
from shelfcast.pipeline.effects.regression import PooledEffects
from shelfcast.pipeline.effects.yearly import in_months
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.risks import NOTABLE

_NOTABLE = np.log(NOTABLE)
# So many times the median change from one week to the next is three standard deviations of a shape that is all noise.
_BEYOND_NOISE = 3.15
_MOST_NAMED = 3


def _seen_once(pooled: PooledEffects | None, job: Job) -> Iterator[str]:
    timeline = job.timeline
    end, year = timeline.end, round(timeline.per_year)
    if not (pooled and pooled.shapes):
        return
    shape = pooled.shapes.chain - np.median(pooled.shapes.chain)
    ahead = np.arange(end, min(end + job.settings.horizon, end + year, 2 * year))
    # In the first year the shape is mostly interpolated. From month to month it changes by season, and not by noise.
    seen, week = shape[year:], timeline.span(7)
    noise = 0 if in_months(year) else np.median(np.abs(seen[week:] - seen[:-week]))
    least = max(_NOTABLE, _BEYOND_NOISE * noise)
    if len(ahead) and abs(shape[most := ahead[np.abs(shape[ahead]).argmax()]]) > least:
        plain = np.flatnonzero(np.sign(shape[most]) * np.append(shape, 0) <= _NOTABLE)
        first, last = plain[plain < most].max(initial=year - 1) + 1, plain[plain > most].min() - 1
        dates = "..".join(timeline.label(max(period - year, 0)) for period in (first, last))
        yield (
            f"The forecast repeats most of a {'peak' if shape[most] > 0 else 'slump'} that the chain has had only "
            f"once, and the quantiles allow for its staying away. If it was a one-off, add --ignore {dates}."
        )


def _never_seen(job: Job) -> Iterator[str]:
    end, horizon = job.timeline.end, job.settings.horizon
    names = []
    for local in job.calendar.occasions.values() if job.settings.effects else ():
        codes = local.occasions.codes[:, end : end + horizon][local.occasions.unseen(end)[:, :horizon]]
        titles = (local.occasions.titles[code] for code in dict.fromkeys(codes.tolist()))
        names += [repr(title) for title in titles if not is_day_in_lieu(title)]
    if names:
        more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        yield (
            f"The history has never had {', '.join(names[:_MOST_NAMED])}{more}. Such a day is forecast like the other "
            "holidays or events on record, if any, with wider quantiles."
        )


def horizon_warnings(pooled: PooledEffects | None, job: Job) -> list[str]:
    return [*_seen_once(pooled, job), *_never_seen(job)]
