"""How a series' periods err together: a Gaussian copula of noise, and of a level that wanders.

    z[t] = √persistence level[t] + √(1 - persistence) noise[t]        level[t] keeps `decay` of level[t - 1]

A young series' level is off by the same in every period, so a `lasting` share of its z is one draw for the whole path.

All series share one set of draws. So a series' paths depend on nothing but its own forecast: not on its block, its
worker or its name. Each period takes each of its evenly spaced quantiles once, and the copula only orders them.
"""

from functools import lru_cache

import numpy as np

from shelfcast.core.jit import kernel

PATHS = 1024
PERSISTENCES = np.array([0, 0.01, 0.025, 0.05, 0.08, 0.12, 0.17, 0.23, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])
"""The grid that a series' persistence and lasting share are rounded to.

It is fine near 0, where long sums are sensitive.
"""

_STEPS_AT_ONCE = 64
_OFFSETS = np.outer([1, -1], np.random.default_rng([0, 1]).standard_normal(PATHS // 2)).ravel()


@lru_cache(8)
def _normals(batch: int) -> np.ndarray:
    """(2, steps, paths) standard normals: antithetic and exactly uncorrelated, so that few paths get a sum right."""
    half = np.random.default_rng(batch).standard_normal((PATHS // 2, 2 * _STEPS_AT_ONCE))
    q, r = np.linalg.qr(half)
    half = (q * np.sign(r.diagonal()) * np.sqrt(len(q))).T
    return np.hstack([half, -half]).reshape(2, _STEPS_AT_ONCE, PATHS)


@lru_cache(len(PERSISTENCES) ** 2)
def ranks(lasting: float, persistence: float, decay: float, steps: int) -> np.ndarray:
    """(steps, paths): each path's place among a period's draws. More steps leave the earlier ones as they are."""
    level, noise = np.concatenate([_normals(batch) for batch in range(-(-steps // _STEPS_AT_ONCE))], axis=1)[:, :steps]
    for t in range(1, steps):
        level[t] = decay * level[t - 1] + np.sqrt(1 - decay**2) * level[t]
    z = np.sqrt(persistence) * level + np.sqrt(1 - persistence) * noise
    z = np.sqrt(lasting) * _OFFSETS / _OFFSETS.std() + np.sqrt(1 - lasting) * z
    return z.argsort(axis=1).argsort(axis=1).astype(np.uint16)


@kernel
def arrange(draws: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """(series, steps, paths), from each period's ascending `draws`."""
    paths = np.empty_like(draws)
    for i in range(len(draws)):
        for t in range(len(ranks)):
            ascending, rank, out = draws[i, t], ranks[t], paths[i, t]
            for k in range(len(rank)):
                out[k] = ascending[rank[k]]
    return paths


FATES = (np.random.default_rng(0).permuted(np.tile(np.arange(PATHS), (2, 1)), axis=1) + 0.5) / PATHS
"""(2, paths) uniform draws: for whether a peak seen once returns, and for whether the series sells at all."""
