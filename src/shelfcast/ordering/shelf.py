"""A shelf through paths of demand. What finds no stock is lost.

Stock is sold oldest first, and all of it keeps equally long. So a path needs one number, the units that are gone:

    gone[t] = max(min(gone[t - 1] + demand[t], supplied[t]), supplied[t + 1 - shelf life])

`supplied` is the running sum of the stock on hand and of all that arrives.
"""

import numpy as np

from shelfcast.core.jit import kernel

_ROUNDING = 1e-9


@kernel
def sell(
    paths: np.ndarray, supplied: np.ndarray, life: np.ndarray, first: np.ndarray, stop: np.ndarray, gone: np.ndarray
) -> np.ndarray:
    """Carry `gone`, (series, paths), from each series' `first` period to before its `stop`, in place.

    Gives (4, series) means over the paths: whether no sale was lost, and the units that were lost, left at the periods'
    ends, and expired. `paths` is (series, periods, paths), and `supplied` (series, periods).
    """
    count = paths.shape[2]
    means, sums = np.zeros((4, len(paths))), np.empty((3, count))
    lost, left, waste = sums[0], sums[1], sums[2]
    for i in range(len(paths)):
        sums[:] = 0
        out, supply = gone[i], 0.0
        for t in range(first[i], stop[i]):
            demand, supply = paths[i, t], supplied[i, t]
            expired = supplied[i, t + 1 - life[i]] if 0 < life[i] <= t + 1 else 0.0
            for k in range(count):
                wanted = out[k] + demand[k]
                sold = min(wanted, supply)
                out[k] = max(sold, expired)
                lost[k] += wanted - sold
                left[k] += supply - sold
                waste[k] += out[k] - sold
        met = all_lost = all_left = all_waste = 0.0
        for k in range(count):
            met += lost[k] <= _ROUNDING * supply
            all_lost, all_left, all_waste = all_lost + lost[k], all_left + left[k], all_waste + waste[k]
        means[0, i], means[1, i], means[2, i], means[3, i] = met, all_lost, all_left, all_waste
    return means / count


@kernel
def wait(supplied: np.ndarray, gone: np.ndarray, rates: np.ndarray, longest: np.ndarray) -> np.ndarray:
    """(2, series): the mean unit-periods that leftover stock is held for, and the units that are never sold.

    It sells at these `rates` for at most `longest` periods. In a Poisson stream the k-th unit waits k / rate - 1/2.
    """
    means = np.zeros((2, len(gone)))
    for i in range(len(gone)):
        periods = unsold = 0.0
        rate, half = rates[i], 0.5 / rates[i]
        for out in gone[i]:
            left = supplied[i] - out
            sold = min(left, rate * longest[i])
            periods += sold * min(max(sold + 1 - rate, 0.0) * half, longest[i]) + (left - sold) * longest[i]
            unsold += left - sold
        means[0, i], means[1, i] = periods, unsold
    return means / gone.shape[1]
