"""Calls that were written for another library."""

import re
from dataclasses import fields

import pytest

import shelfcast
from shelfcast import InputError
from shelfcast.config.options import flag
from shelfcast.config.settings import LaunchSettings, Settings
from shelfcast.config.synonyms import _ADVICE, hint

FORECAST = [one.name for one in fields(Settings)]
LAUNCH = [one.name for one in fields(LaunchSettings)]


def refusal(function, *arguments, **keywords):
    """Without the list of all options, which would hold any name that a test looks for."""
    with pytest.raises(InputError) as raised:
        function(*arguments, **keywords)
    return str(raised.value).partition("The options are")[0]


@pytest.mark.parametrize("command", ["forecast", "compare"])
@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("h", "horizon"),
        ("fh", "horizon"),
        ("periods", "horizon"),
        ("level", "quantiles"),
        ("coverage", "quantiles"),
        ("n_jobs", "workers"),
        ("id_col", "id"),
        ("time_col", "time"),
        ("target_col", "target"),
        ("X_df", "join.*known"),
        ("static_features", "attributes"),
        ("season_length", "season"),
        ("n_windows", "backtest"),
        ("holidays", "country.*events"),
        ("random_state", "seed"),
    ],
)
def test_their_keyword_is_answered_with_ours(command, theirs, ours):
    assert re.search(rf"'{theirs}'\..* {ours}\b", refusal(getattr(shelfcast, command), "sales.csv", **{theirs: None}))


def test_every_keyword_has_advice_that_names_real_options():
    for keywords, advice in _ADVICE:
        assert set(re.findall(r"\{(\w+)\}", advice)) <= set(FORECAST)
        assert not set(keywords.split()) & set(FORECAST)


@pytest.mark.parametrize(
    ("name", "value", "quantiles"),
    [
        ("level", [80], "[0.1, 0.9]"),
        ("level", [80, 95], "[0.025, 0.1, 0.9, 0.975]"),
        ("interval_width", 0.95, "[0.025, 0.975]"),
        ("level", "store", "level 80 they are [0.1, 0.9]"),
        ("coverage", float("nan"), "coverage 0.8 they are [0.1, 0.9]"),
    ],
)
def test_an_interval_is_translated(name, value, quantiles):
    assert quantiles in hint(name, FORECAST, value)


def test_only_options_of_the_command_are_named():
    assert [hint(name, LAUNCH) for name in ("h", "season_length", "X_df")] == ["", "", ""]
    assert refusal(shelfcast.launch, "past.csv", past_covariates=1) == "There is no option 'past_covariates'.\n"
    assert hint("X_df", ["join", "quantiles"]) == "Give the table in join."


def test_a_whole_call_is_answered_at_once():
    said = refusal(shelfcast.forecast, df="sales.csv", h=7, ot="run")
    assert "first argument, sales" in said and "Use horizon" in said and "Did you mean out?" in said
    assert "first argument, past" in refusal(shelfcast.launch, df="past.csv")


def test_an_option_by_position_is_asked_for_by_name():
    assert "horizon=" in refusal(shelfcast.forecast, "sales.csv", 7)


def test_a_file_of_options_gets_the_same_advice(tmp_path):
    (tmp_path / "job.toml").write_text("n-jobs = 2")
    assert "Use workers" in refusal(shelfcast.forecast, sales="sales.csv", horizon=7, config=tmp_path / "job.toml")


@pytest.mark.parametrize(
    ("typed", "said"), [("--h", "Use --horizon."), ("--n-jobs=4", "Use --workers,"), ("--instock", "mean --in-stock?")]
)
def test_a_flag_is_answered_with_a_flag(typed, said):
    assert said in hint(typed, FORECAST, spell=flag)
