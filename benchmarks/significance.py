"""How often `compare` sees a difference that is not there, and one that is, in simulated errors."""

import numpy as np

from shelfcast.evaluate.significance import Losses, margins

SERIES, TRIALS = 40, 1000
BACKTESTS = (3, 14), (6, 14), (12, 14), (12, 1), (2, 14), (1, 14)
"""Windows and horizon."""
KINDS = {
    "independent": {"together": 0, "persistence": 0, "of_window": 0},
    "together": {"together": 0.3, "persistence": 0, "of_window": 0},
    "persistent": {"together": 0, "persistence": 0.5, "of_window": 0.3},
    "both": {"together": 0.3, "persistence": 0.5, "of_window": 0.3},
}


def errors(draw, windows, horizon, together, persistence, of_window):
    """(series, periods), of variance 1. The chain shares a part of it, and a part lasts all through each window."""
    noise = draw.normal(size=(SERIES + 1, windows * horizon))
    for period in range(1, noise.shape[1]):
        noise[:, period] = persistence * noise[:, period - 1] + (1 - persistence**2) ** 0.5 * noise[:, period]
    lasting = draw.normal(size=(SERIES + 1, windows)).repeat(horizon, axis=1)
    mixed = (1 - of_window) ** 0.5 * noise + of_window**0.5 * lasting
    return (1 - together) ** 0.5 * mixed[1:] + together**0.5 * mixed[:1]


def found(windows, horizon, kind, excess, trials=TRIALS):
    """The share of trials that name a winner: the right one, if one method's errors are larger by an `excess`."""
    draw, named = np.random.default_rng(0), 0
    for _ in range(trials):
        sizes = draw.lognormal(0, 0.5, (SERIES, 1))
        shared, *own = (errors(draw, windows, horizon, **KINDS[kind]) for _ in range(3))
        actual = 10 * sizes + 0 * shared
        # Two methods' errors on the same sales are mostly the same errors.
        missed = [sizes * (0.9**0.5 * shared + 0.1**0.5 * one) for one in own]
        losses = Losses.of(actual, [actual + missed[0], actual + (1 + excess) * missed[1]])
        behind, margin = margins(losses, 0, horizon)
        named += (behind[1] if excess else abs(behind[1])) > margin[1]
    return named / trials


if __name__ == "__main__":
    print("windows x horizon; then for", ", ".join(KINDS), "errors: % named at an excess of 0, 5% and 20%")
    for windows, horizon in BACKTESTS:
        cells = (" / ".join(f"{100 * found(windows, horizon, kind, e):.0f}" for e in (0, 0.05, 0.2)) for kind in KINDS)
        print(f"| {windows} of {horizon} |", " | ".join(cells), "|", flush=True)
