"""The drivers and the calendar, for models such as Prophet that estimate their effects themselves."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.effects.terms import DRIVER, Slope, Term
from shelfcast.pipeline.models.interface import Context


def context_of(terms: Sequence[Term], multiplier: np.ndarray, timeline: Timeline, yearly: bool) -> Context:
    """The terms as plain regressors, laid out on the local clock as the models' history is."""
    slots = timeline.slots[: multiplier.shape[1]]
    seconds = np.interp(np.arange(slots.max() + 1), slots, timeline.starts[: len(slots)].as_unit("s").asi8)
    context = Context(
        timeline=timeline,
        dates=pd.to_datetime(seconds, unit="s"),
        effects=timeline.to_clock(multiplier, 1),
        numbers={},
        categories={},
        occasions={},
        yearly=yearly,
    )
    for term in (term for term in terms if not term.optional):
        if isinstance(term, Slope):
            context.numbers[term.name] = timeline.to_clock(term.values, 0)
        elif term.explains:
            kind = context.categories if term.name.startswith(DRIVER) else context.occasions
            kind[term.name] = timeline.to_clock(term.codes[term.rows, : len(slots)], -1)
    return context
