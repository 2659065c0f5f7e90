"""The way from sales to a forecast. Every command is made of these functions.

    priors     = learn_priors(sample, priors, job)       once for the chain: the pooled effects
    model      = learn(sample, priors, folds, job)       once for the chain: the forest and the calibration
    fitted     = fit(block, model, job)                  for each block: cleaning, effects, models
    fitted     = advance(state, block, model, job)       the same at a later origin, with the parameters of a state
    prediction = predict(fitted.state, future, model, job)

`hierarchy.reconcile` then moves the series towards their totals, and the result's `Distribution` gives quantiles,
cover and orders. A fold is the sample's forecast from an earlier origin: `workflows/training.py` chooses
both. Nothing here reads sales from the origin on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shelfcast.core.groups import places
from shelfcast.core.panel import Panel
from shelfcast.core.trees import take_rows
from shelfcast.pipeline.baseline import Baseline
from shelfcast.pipeline.clean.cleaned import clean
from shelfcast.pipeline.clean.gaps import find_gaps
from shelfcast.pipeline.clean.outliers import find_outliers
from shelfcast.pipeline.coldstart.shrinkage import cold_start, learn_cold_start
from shelfcast.pipeline.distribution.calibration import Risks, calibrate
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.distribution.past import PastErrors
from shelfcast.pipeline.effects.estimate import estimate_effects
from shelfcast.pipeline.fitting import dormant_last_year, fit_models, level_shift
from shelfcast.pipeline.hierarchy.reconcile import learn_level_weights
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.origins import has_outgrown
from shelfcast.pipeline.priors import Priors
from shelfcast.pipeline.residual.examples import Actuals, Features, Fold
from shelfcast.pipeline.residual.features import features_of
from shelfcast.pipeline.residual.model import learn_residuals, with_outcomes
from shelfcast.pipeline.residual.recent import RecentSales
from shelfcast.pipeline.risks import risks_of
from shelfcast.pipeline.stages import Shared
from shelfcast.pipeline.state import Fit, Future, GlobalModel, State


def learn_priors(sample: Panel, priors: Priors, job: Job) -> Priors:
    """Add what the training sample teaches to the chain's priors: the pooled effects, and the cold start's weights."""
    effects = None
    if job.settings.needs_effects:
        effects = estimate_effects(sample, find_gaps(sample, priors.sites, job), None, job)
    return replace(
        priors,
        effects=effects.pooled if effects else None,
        cold_start=learn_cold_start(priors.cold_start, sample, effects, job),
    )


def learn(sample: Panel, priors: Priors, folds: Sequence[Fold], job: Job) -> GlobalModel:
    """Learn the forest, the calibration and the weights of the totals from the errors of the `folds`."""
    if not folds:
        return GlobalModel(priors)
    actuals = Actuals(sample.hashes, find_gaps(sample, priors.sites, job).actual)
    residual, forecasts = learn_residuals(folds, actuals, job.settings)
    return GlobalModel(
        priors=priors,
        residual=residual,
        calibration=calibrate(with_outcomes(folds, forecasts, actuals)),
        level_weights=learn_level_weights(folds, forecasts, actuals),
    )


def fit(block: Panel, model: GlobalModel, job: Job, shared: Shared | None = None) -> Fit:
    """Fit a block from scratch. Fits with the same `shared` reuse the stages whose options they agree in."""
    return advance(None, block, model, job, shared)


def advance(earlier: State | None, block: Panel, model: GlobalModel, job: Job, shared: Shared | None = None) -> Fit:
    """Run the parameters of an `earlier` state over the history up to the model's origin.

    That state must be `aligned` with the block. A series that is new, or whose history has grown much, is fitted
    afresh.
    """
    settings, priors = job.settings, model.priors
    stage = (shared or Shared()).run

    gaps = stage("effects", settings, find_gaps, block, priors.sites, job)
    known = (~np.isnan(gaps.demand)).sum(axis=1)
    fresh = has_outgrown(earlier.fitted_on, known) if earlier else np.ones(len(block), bool)
    earlier = None if fresh.all() else earlier
    kept = (earlier.effects, fresh) if earlier and earlier.effects and priors.effects else None
    effects = stage("effects", settings, estimate_effects, block, gaps, priors.effects, job, kept)
    outliers = stage("outliers", settings, find_outliers, gaps, effects, job)
    cleaned = stage("filling", settings, clean, gaps, effects, outliers, job)
    future = Future.of(block, effects.drivers, job, model.origin)
    ensemble = earlier and (earlier.ensemble, fresh)
    models, lengths = stage("models", settings, fit_models, cleaned, effects, future, block.groups, job, ensemble)

    recent = past_errors = None
    if settings.learns_errors:
        recent = RecentSales.of(cleaned, effects, job)
        past_errors = PastErrors.of(models, cleaned.adjusted, effects.past, job.timeline)
    state = State(
        groups=block.groups,
        traits=gaps.traits,
        effects=effects.effects,
        ensemble=models.ensemble,
        shift=level_shift(cleaned, effects, models, job),
        fitted_on=np.where(fresh, known, earlier.fitted_on) if earlier else known,
        training_length=lengths,
        outlier_share=outliers.share,
        cold_start=cold_start(block, cleaned, effects, priors.cold_start, job),
        last_year=dormant_last_year(gaps, job),
        recent=recent,
        past_errors=past_errors,
    )
    return Fit(state=state, future=future, effects=effects, outliers=outliers, cleaned=cleaned, ensemble_fit=models)


def aligned(state: State, hashes: np.ndarray, wanted: np.ndarray) -> State | None:
    """The state of the series with these `hashes`, reordered to the `wanted` ones. A new one is marked for a fit."""
    if not len(hashes):
        return None
    order = np.argsort(hashes)
    rows = places(hashes[order], wanted)
    some = take_rows(state, order[rows])
    return replace(some, fitted_on=np.where(rows < 0, -1, some.fitted_on))


@dataclass(frozen=True, eq=False)
class Prediction:
    forecast: BlockForecast
    baseline: Baseline
    features: Features | None
    risks: Risks | None


def predict(state: State, future: Future, model: GlobalModel, job: Job) -> Prediction:
    """Forecast from a state. This fits nothing and reads no history, so a stored state answers for any plan."""
    baseline = Baseline.of(state, future, job, model.origin)
    features = features_of(baseline, job, model.origin)
    forecast = baseline.forecast(doubt=features.doubt if features else 0.0)
    if risks := risks_of(baseline, forecast, model.priors, job):
        forecast = model.calibration.applied(forecast, risks)
    if model.residual and features:
        forecast = model.residual.correct(forecast, features)
    if future.share is not None:
        forecast = replace(forecast, mean=forecast.mean * future.share, uncorrected=forecast.uncorrected * future.share)
    return Prediction(forecast=forecast, baseline=baseline, features=features, risks=risks)
