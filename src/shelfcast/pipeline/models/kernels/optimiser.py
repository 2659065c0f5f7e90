"""One least-squares optimiser for every model family: Levenberg-Marquardt within bounds, a candidate to a lane.

A candidate is a series with a starting point and bounds. Each pass over the series measures the loss and its slopes at
a trial point. A lane whose candidate has converged takes the next one, so none waits for the slowest of a batch.
"""

import numpy as np

from shelfcast.core.jit import inner, kernel
from shelfcast.pipeline.models.kernels import families
from shelfcast.pipeline.models.kernels.batches import batch, put, take
from shelfcast.pipeline.models.kernels.families import Family
from shelfcast.pipeline.models.kernels.lanes import LANES, Lanes, any_lane, full, load, store, unless, where

_MAX_PASSES = 30
# A lane stops when a step gains less than this in -2 log likelihood: far below the 2 that AICc charges a parameter.
_TOLERANCE = 0.1
_FIRST_DAMPING, _MOST_DAMPING = 4e-3, 100
# A candidate is given up if it would miss its goal with this many times the gain that the next step promises.
_OPTIMISM = 4
# The step of the finite differences. Parameters and values are near 1, and this is about the root of float32's step.
_NUDGE = 5e-4
# The periods in a tile, whose errors and slopes fit in the first-level cache. `_dot` needs an even number.
_TILE = 48

# The rows of a ledger, which has what each lane knows of its candidate.
_LOSS, _DAMPING, _PASSES, _RUNNING, _GOAL, _OBSERVED = range(6)


@inner
def _dot(left: np.ndarray, right: np.ndarray, length: int) -> Lanes:
    # Two sums hide the latency of the additions.
    even = odd = full(0)
    for t in range(0, length, 2):
        even += load(left, t) * load(right, t)
        odd += load(left, t + 1) * load(right, t + 1)
    return even + odd


@inner
def _measure(
    code: int,
    y: np.ndarray,
    seed: np.ndarray,
    points: np.ndarray,
    per_unit: np.ndarray,
    states: np.ndarray,
    columns: np.ndarray,
    products: np.ndarray,
) -> None:
    """Write the loss, the gradient and Gauss-Newton's matrix at `points[0]` to `products`.

    They are the pairwise dot products of the errors there and their finite differences towards each further point.
    """
    for i in range(len(points)):
        families.start(code, points[i], seed, states[i])
        for j in range(i + 1):
            store(products[j], i, full(0))
    for done in range(0, len(y), _TILE):
        tile = y[done : done + _TILE]
        for i in range(len(points)):
            column = columns[i]
            families.recursion(code, points[i], tile, states[i], done, column, np.False_)
            if i:
                errors, factor = columns[0], load(per_unit, i)
                for t in range(len(tile)):
                    store(column, t, (load(column, t) - load(errors, t)) * factor)
            for j in range(i + 1):
                store(products[j], i, load(products[j], i) + _dot(column, columns[j], len(tile)))


@inner
def _solve(system: np.ndarray, k: int) -> None:
    """Solve `k` symmetric equations by elimination. They are rows and columns 1 to `k`, and column 0 is the right side.

    The solution lands in column 0.
    """
    for i in range(1, k + 1):
        pivot = system[i]
        for j in range(i + 1, k + 1):
            row, ratio = system[j], load(pivot, j) / load(pivot, i)
            store(row, 0, load(row, 0) - ratio * load(pivot, 0))
            for column in range(j, k + 1):
                store(row, column, load(row, column) - ratio * load(pivot, column))
    for i in range(k, 0, -1):
        row = system[i]
        rest = load(row, 0)
        for j in range(i + 1, k + 1):
            rest -= load(row, j) * load(system[j], 0)
        store(row, 0, rest / load(row, i))


@inner
def _surround(
    trial: np.ndarray, bounds: np.ndarray, points: np.ndarray, per_unit: np.ndarray, varied: np.ndarray
) -> int:
    """Set up the finite differences, and give their number: one for each parameter that any lane varies.

    From index 1 on, `varied` lists those parameters, and `points` has the trial point nudged along each.
    """
    low, high = bounds[0], bounds[1]
    for i in range(len(points)):
        point = points[i]
        for j in range(len(trial)):
            store(point, j, load(trial, j))
    k = 0
    for j in range(len(trial)):
        value, free = load(trial, j), load(low, j) < load(high, j)
        if any_lane(free):
            k += 1
            nudge = where(value + _NUDGE > load(high, j), -_NUDGE, _NUDGE)
            store(points[k], j, where(free, value + nudge, value))
            store(per_unit, k, 1 / nudge)
            varied[k] = j
    return k


@inner
def _step(
    x: np.ndarray,
    trial: np.ndarray,
    bounds: np.ndarray,
    varied: np.ndarray,
    matrices: np.ndarray,
    moves: np.ndarray,
    ledger: np.ndarray,
) -> None:
    """Keep the trial point where it is better than `x`, choose the next, and note which lanes go on.

    `products` is in the order of `varied`. `normal` keeps those at `x` by parameter, with the gradient on its last row.
    """
    products, normal, system = matrices[0], matrices[1], matrices[2]
    low, high, gradient, k = bounds[0], bounds[1], normal[len(x)], len(varied) - 1
    before, tried, damping = load(ledger, _LOSS), load(products[0], 0), load(ledger, _DAMPING)
    better = tried < before
    loss = where(better, tried, before)
    damping = where(better, damping * 0.25, damping * 8 + 0.1)
    for i in range(1, k + 1):
        p = varied[i]
        value, uphill = (
            where(better, load(trial, p), load(x, p)),
            where(better, load(products[0], i), load(gradient, p)),
        )
        store(x, p, value)
        store(gradient, p, uphill)
        pinned = ((value <= load(low, p)) & (uphill > 0)) | ((value >= load(high, p)) & (uphill < 0))
        free = unless(load(low, p) < load(high, p), pinned)
        store(moves, i, where(free, 1, 0))
        for j in range(1, i + 1):
            product = where(better, load(products[j], i), load(normal[varied[j]], p))
            store(normal[varied[j]], p, product)
            store(system[j], i, where(free & (load(moves, j) > 0), product, 0))
        store(system[i], i, where(free, load(system[i], i) * (1 + damping) + 1e-20, 1))
        store(system[i], 0, where(free, 0 - uphill, 0))
    _solve(system, k)
    promised = full(0)
    for i in range(1, k + 1):
        p, step = varied[i], load(system[i], 0)
        promised -= where(load(moves, i) > 0, step * load(gradient, p), 0)
        value = load(x, p) + step
        value = where(value > load(low, p), value, load(low, p))
        store(trial, p, where(value < load(high, p), value, load(high, p)))

    enough, passes = loss * _TOLERANCE / load(ledger, _OBSERVED), load(ledger, _PASSES) + 1
    # Damping shortens the step, but not the gain that is left to be had.
    promised *= 1 + damping
    flat = (tried < before + enough) & (tried > before - enough)
    hopeful = (promised > enough) & (loss - _OPTIMISM * promised < load(ledger, _GOAL))
    running = unless(hopeful & (damping < _MOST_DAMPING) & (passes < _MAX_PASSES), flat)
    store(ledger, _LOSS, loss)
    store(ledger, _DAMPING, damping)
    store(ledger, _PASSES, passes)
    store(ledger, _RUNNING, where(running, 1, 0))


@kernel(allocates=False)
def _minimise(
    code: int,
    values: np.ndarray,
    first: np.ndarray,
    rows: np.ndarray,
    tables: tuple[np.ndarray, ...],
    losses: np.ndarray,
    batches: tuple[np.ndarray, ...],
    stacks: tuple[np.ndarray, ...],
    matrices: np.ndarray,
    held: np.ndarray,
    varied: np.ndarray,
) -> None:
    seeds, parameters, lower, upper, ledgers = tables
    y, seed, x, trial, per_unit, moves, ledger = batches
    bounds, points, states, columns = stacks
    taken = 0
    while True:
        longest = 0
        for lane in range(LANES):
            if held[lane] >= 0 and not ledger[_RUNNING, lane]:
                take(x, lane, parameters[held[lane]])
                losses[held[lane]], held[lane] = ledger[_LOSS, lane], -1
                # With no free parameter, an idle lane costs the others nothing.
                for j in range(len(x)):
                    bounds[1, j, lane] = bounds[0, j, lane] = x[j, lane]
            if held[lane] < 0 and taken < len(rows):
                row = rows[taken]
                put(values[row, first[row] :], y, lane)
                put(seeds[row], seed, lane)
                put(parameters[taken], x, lane)
                put(parameters[taken], trial, lane)
                put(lower[taken], bounds[0], lane)
                put(upper[taken], bounds[1], lane)
                put(ledgers[taken], ledger, lane)
                held[lane] = taken
                taken += 1
            if held[lane] >= 0 and values.shape[1] - first[rows[held[lane]]] > longest:
                longest = values.shape[1] - first[rows[held[lane]]]
        if not longest:
            return
        k = _surround(trial, bounds, points, per_unit, varied)
        _measure(code, y[: longest + longest % 2], seed, points[: k + 1], per_unit, states, columns, matrices[0])
        _step(x, trial, bounds, varied[: k + 1], matrices, moves, ledger)


def minimise(
    family: Family,
    values: np.ndarray,
    first: np.ndarray,
    observed: np.ndarray,
    seeds: np.ndarray,
    rows: np.ndarray,
    start: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    goals: np.ndarray | float = np.inf,
) -> tuple[np.ndarray, np.ndarray]:
    """The parameters of each candidate, and its sum of squared errors there.

    The arrays before `rows` have a row for each series, and the others for each candidate: `rows` names its series. A
    parameter with equal bounds is fixed. A candidate is left unfinished if its loss will not get below its goal.
    Neighbours share a batch, which pays for its longest series and for every parameter that any of them varies.
    """
    parameters, losses = np.array(start.clip(lower, upper), np.float32, order="C"), np.full(len(rows), np.inf)
    if not len(rows):
        return parameters, losses
    size = parameters.shape[1]
    ledgers = np.zeros((len(rows), _OBSERVED + 1), np.float32)
    ledgers[:, _LOSS], ledgers[:, _DAMPING] = np.inf, _FIRST_DAMPING
    ledgers[:, _GOAL], ledgers[:, _OBSERVED] = goals, observed[rows]
    lower, upper = (np.array(np.broadcast_to(limit, start.shape), np.float32, order="C") for limit in (lower, upper))
    lengths = values.shape[1] + 1, seeds.shape[1], size, size, size + 1, size + 1, _OBSERVED + 1
    shapes = (2, size), (size + 1, size), (size + 1, family.state_size(seeds)), (size + 1, _TILE)
    _minimise(
        family.code,
        values,
        first,
        rows,
        (seeds, parameters, lower, upper, ledgers),
        losses,
        tuple(batch(length) for length in lengths),
        tuple(batch(*shape) for shape in shapes),
        batch(3, size + 1, size + 1),
        np.full(LANES, -1),
        np.zeros(size + 1, int),
    )
    return parameters, losses
