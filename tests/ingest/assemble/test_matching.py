"""Matching rows to series whose ids differ only in their zeros."""

import pandas as pd

from shelfcast.ingest.assemble.matching import first_doubtful, first_series, match

KEYS = pd.DataFrame({"item": ["012", "007", "07"]})


def test_a_number_matches_the_one_id_that_has_its_digits():
    ours, theirs, _ = match(KEYS, pd.DataFrame({"item": [5, 12]}), ["item"])
    assert list(first_series(ours, theirs)) == [-1, 0] and first_doubtful(KEYS, ours, theirs) is None


def test_a_number_that_matches_two_ids_is_doubtful():
    ours, theirs, _ = match(KEYS, pd.DataFrame({"item": [12, 5, 7]}), ["item"])
    assert first_doubtful(KEYS, ours, theirs) == (2, "item=007 or item=07")
