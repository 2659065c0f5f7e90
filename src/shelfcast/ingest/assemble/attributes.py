"""The attributes that joined tables give the series."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.assemble.joins import Join
from shelfcast.ingest.assemble.matching import match, match_on, no_match
from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.validate.keys import constant, not_constant


def add_attributes(keys: pd.DataFrame, joins: Sequence[Join], settings: Settings) -> pd.DataFrame:
    """The keys with all their attributes. One that a table brings may be what the next table is matched on."""
    # A list is a better witness than a plan, which may name only the category that is on offer.
    telling = [join for join in joins if set(join.keys) & set(settings.attributes)]
    chunks = [chunk for join in sorted(telling, key=lambda join: join.dates is not None) if (chunk := join.described())]
    pending = [(chunk, name) for chunk in chunks for name in settings.attributes if name in chunk.frame]
    errors: dict[str, InputError] = {}
    while ready := [(chunk, name) for chunk, name in pending if set(keys) & set(chunk.frame) - {name}]:
        chunk, name = ready[0]
        pending.remove(ready[0])
        if name in keys and (text(keys[name]) != "").all():
            continue
        ours, theirs, count = match(
            keys, chunk.frame, [key for key in match_on(keys, chunk.frame, settings) if key != name]
        )
        rows = np.flatnonzero(theirs >= 0)
        if not len(rows):
            raise no_match(keys, chunk, settings)
        values, conflict = constant(chunk.take(rows), name, theirs[rows], count)
        if conflict:
            errors.setdefault(name, not_constant(chunk.take(rows), name, conflict))
            continue
        found = np.isin(ours, theirs)
        values = values.iloc[ours].reset_index(drop=True)
        values = values if found.all() else (values.convert_dtypes() if values.dtype.kind in "iub" else values)[found]
        if name in keys:
            values = keys[name].astype(object).mask(text(keys[name]) == "", values.astype(object))
        keys = keys.assign(**{name: values})
    for name in settings.attributes:
        if name not in keys:
            raise errors.get(name) or InputError(
                f"The table with {name!r} needs rows, and an id or another attribute that says whose value each is."
            )
    return keys[[*(settings.id or ()), *settings.attributes]]
