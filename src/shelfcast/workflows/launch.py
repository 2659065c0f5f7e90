"""`launch`: the sales of products that have no history."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from shelfcast.config.settings import LaunchSettings
from shelfcast.core.errors import InputError
from shelfcast.core.paths import locate
from shelfcast.core.schema import EXPORTS, own_name, quantile_names
from shelfcast.core.words import count, names
from shelfcast.execution.cluster import connect
from shelfcast.execution.scheduler import Scheduler, datum, task
from shelfcast.ingest import LEAST_PRODUCTS, Products, read_products
from shelfcast.new_products.bands import quantiles
from shelfcast.new_products.contest import AVERAGE, Choice, Forecaster, MapRecipes, choose, clearly_better, test_scores
from shelfcast.new_products.holdout import LEAST_TRAINING, apparently_latest, held_out, latest_season
from shelfcast.new_products.learners import Recipe
from shelfcast.new_products.neighbours import nearest, weekly_shares
from shelfcast.report import launch as pages
from shelfcast.store.folder import claim
from shelfcast.store.ledger import check_run
from shelfcast.store.saved import Stored, table
from shelfcast.workflows.record import record

_SIMILAR = 5
_CURVE_NEIGHBOURS = 30
_LEAST_TESTED = 20


class Launch(Stored):
    """The tables of `launch`, as pandas DataFrames."""

    forecast: pd.DataFrame = table("launch", "forecast")
    comparison: pd.DataFrame = table("launch", "comparison")
    features: pd.DataFrame = table("launch", "features")
    similar: pd.DataFrame = table("launch", "similar")
    curve: pd.DataFrame | None = table("launch", "curve")
    rejected: pd.DataFrame = table("launch", "rejected")

    def summary(self) -> str:
        return pages.summarise(self.info, self._tables)

    def report(self) -> str:
        return pages.page(self.info, self._tables)


def _test(products: Products) -> tuple[np.ndarray, str | None]:
    """Which past products are tested, and their season."""
    settings = products.settings
    if products.seasons is None:
        if settings.test_season:
            raise InputError("--test-season needs --season-column.")
        return held_out(len(products.sold), settings.seed), None
    season = latest_season(products.seasons, settings.test_season)
    tested = products.seasons == season
    if (~tested).sum() < LEAST_PRODUCTS:
        raise InputError(f"Too few products ({(~tested).sum()}) come before {season}. Leave --season-column out.")
    return tested, season


def _comparison(choice: Choice, scores: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {
            "model": name,
            "chosen": name == choice.chosen,
            "cv_error": choice.errors[name],
            "features": ", ".join(dict.fromkeys(feature for one in recipes for feature in one.features)),
            "parameters": ", ".join(f"{key}={value}" for key, value in recipes[0].parameters if len(recipes) == 1),
        }
        for name, recipes in choice.members.items()
    ]
    return pd.DataFrame(rows).join(scores, on="model").reindex(columns=EXPORTS["launch"]["comparison"].columns)


def _of_new(products: Products, repeats: int, columns: Mapping[str, Any]) -> pd.DataFrame:
    keys = products.new_keys.loc[products.new_keys.index.repeat(repeats)].reset_index(drop=True)
    return keys.assign(**{own_name(name, keys): values for name, values in columns.items()})


def _neighbours(products: Products, final: Forecaster, importance: Mapping[str, float], forecast: np.ndarray) -> Any:
    """The tables `similar` and `curve`, and the attributes of the products that they name."""
    past, new = (final.encoding.encode(one) or {"": np.zeros((len(one), 1))} for one in (products.past, products.new))
    distances, places = nearest(past, new, importance, _CURVE_NEIGHBOURS)
    near = places[:, :_SIMILAR]
    ranks = np.tile(np.arange(near.shape[1]) + 1, len(near))
    similar = {"rank": ranks, "past": np.array(names(products.past_keys, 1000), object)[near.ravel()]}
    similar |= {"sold": products.sold[near.ravel()], "distance": distances[:, :_SIMILAR].ravel().round(4)}
    tables = {"similar": _of_new(products, near.shape[1], similar)}
    if products.new.shape[1]:
        # Ids do not tell past products apart, since one may have been sold in several seasons.
        named, rows = np.unique(near.ravel(), return_inverse=True)
        tables["new_attributes"] = products.new.reset_index(drop=True)
        tables["past_attributes"] = products.past.iloc[named].reset_index(drop=True)
        tables["similar_rows"] = pd.DataFrame({"row": rows})
    weeks = products.weeks
    if weeks.shape[1]:
        weekly = forecast[:, None] * weekly_shares(weeks.to_numpy(), products.sold, places)
        curve = {"week": np.tile(weeks.columns, len(forecast)), "forecast": weekly.ravel()}
        tables["curve"] = _of_new(products, weeks.shape[1], curve)
    return tables


def _warnings(products: Products, trained: int, choice: Choice, better: bool, used: Sequence[str]) -> Iterator[str]:
    named = products.settings.test_season
    if products.seasons is not None and named and (latest := apparently_latest(products.seasons)) not in (None, named):
        yield f"{latest} looks later than {named}, so the test has learned from its future."
    if trained < LEAST_TRAINING:
        remedy = " Try without --season-column." * (len(products.sold) >= LEAST_TRAINING)
        yield f"{trained} products are too few to train on, so every forecast is the past products' average.{remedy}"
    elif choice.chosen == AVERAGE:
        yield "The attributes predict nothing here, so every forecast is that of the average product."
    elif not better:
        yield "The test does not show that the attributes predict anything: the average product did about as well."
    for name in used:
        past, new = products.past[name], products.new[name]
        if past.dtype == object and len(unseen := new[~new.isin(past) & (new != "")]):
            some = count(len(unseen), "new product")
            yield f"An unseen {name}, such as {unseen.iloc[0]!r}, is taken as average for {some}."


def _launch(products: Products, map_recipes: MapRecipes) -> tuple[dict[str, pd.DataFrame], dict[str, Any], list[str]]:
    settings, past, sold = products.settings, products.past, products.sold
    tested, season = _test(products)
    seasons = None if products.seasons is None else products.seasons[~tested]
    choice = choose(past[~tested], sold[~tested], seasons, settings.seed, map_recipes)
    final = Forecaster(choice, past, sold, settings.seed, map_recipes)
    samples = [final.validated()]
    scores = pd.DataFrame()
    test_forecast = np.empty(0)
    better = False
    if tested.any():
        trained = Forecaster(choice, past[~tested], sold[~tested], settings.seed, map_recipes)
        forecasts = trained.forecasts(past[tested], list(choice.members))
        scores = test_scores(sold[tested], forecasts, settings.seed)
        test_forecast = forecasts[choice.chosen]
        better = clearly_better(sold[tested], test_forecast, forecasts[AVERAGE])
        if season and tested.sum() >= _LEAST_TESTED:
            # A season moves all its products together, which folds that mix the seasons cannot show.
            samples.append((test_forecast, sold[tested]))
    forecast = final.forecasts(products.new, [choice.chosen])[choice.chosen]
    importance = final.importance(past)
    band = quantiles(forecast, samples, settings.quantiles, final.encoding)
    features = pd.DataFrame(
        {"feature": pd.Series(past.columns, dtype=object), "selected": past.columns.isin(importance)}
    )
    features["importance"] = [float(importance.get(name, 0)) for name in past]
    tables = {
        "forecast": _of_new(
            products, 1, {"forecast": forecast, **dict(zip(quantile_names(settings.quantiles), band, strict=True))}
        ),
        "comparison": _comparison(choice, scores),
        "features": features.sort_values("importance", ascending=False, kind="stable", ignore_index=True),
        "test": pd.DataFrame({"sold": sold[tested], "forecast": test_forecast}),
        "rejected": products.notes.rejected_rows(),
        **_neighbours(products, final, importance, forecast),
    }
    read = {"source": products.source, "past": len(sold), "new": len(forecast), "tested": int(tested.sum())}
    warnings = _warnings(products, int((~tested).sum()), choice, better, list(importance))
    return tables, {"input": read | {"season": season}}, [*products.notes.warnings, *warnings]


def launch(past: Any, *, out: str | os.PathLike[str] | None = None, **options: Any) -> Launch:
    settings = LaunchSettings.of(options)
    folder = None if out is None else locate(out)
    with claim(folder) if folder else nullcontext() as run, connect(settings.scheduler) as cluster:
        scheduler = Scheduler(settings.workers, cluster)

        def map_recipes(
            function: Callable[..., np.ndarray], recipes: Sequence[Recipe], arguments: Any
        ) -> list[np.ndarray]:
            shared = [datum(argument) for argument in arguments]
            return scheduler.run("search", [task(function, datum(recipe), *shared) for recipe in recipes])

        with scheduler.timed("read"):
            products = read_products(past, settings)
        if folder:
            check_run(folder, "launch", str(products.settings.format))
        # Dask owns the threads, and matrices this small are slower on several.
        with threadpool_limits(1):
            tables, info, warnings = _launch(products, map_recipes)
        result = Launch(tables, record("launch", products.settings, warnings, scheduler.seconds) | info)
        if folder and run:
            result.commit(folder, run)
    return result
