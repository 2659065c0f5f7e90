"""The forest's predictions: rows go down the trees in bands of up to 32, with a bit of a mask for each row.

A series' periods agree in most features, so they take the same branches for long: a band visits about as many nodes as
three rows would alone. The visits wait in a queue, level by level, so that the CPU has no branches to predict.
"""

import numpy as np

from shelfcast.core.jit import kernel
from shelfcast.pipeline.models.kernels.batches import batch
from shelfcast.pipeline.models.kernels.lanes import LANES, as_bits, from_bits, full, load, store, where

_BAND = 2 * LANES
# A visit is a node and then its band's mask. A node's link is its left child, 0 for a leaf, and then its feature.
_MASK_BITS, _FEATURE_BITS = np.uint64(_BAND), np.uint64(12)
_ONE, _HALF = np.uint64(1), np.uint64(LANES)
_MASK, _FEATURE = (_ONE << _MASK_BITS) - _ONE, (_ONE << _FEATURE_BITS) - _ONE


@kernel(allocates=False)
def _descend(
    table: np.ndarray,
    bounds: np.ndarray,
    roots: np.ndarray,
    links: np.ndarray,
    figures: np.ndarray,
    cells: np.ndarray,
    queue: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`links` and `figures` are one array: a node's link is followed by its threshold, or by its value."""
    for band in range(len(bounds) - 1):
        begin, count = bounds[band], bounds[band + 1] - bounds[band]
        for feature in range(len(table)):
            for row in range(count):
                cells[2 * feature + row // LANES, row % LANES] = table[feature, begin + row]
        for tree in range(len(roots)):
            queue[tree] = np.uint64(roots[tree]) << _MASK_BITS | np.uint64((1 << count) - 1)
        head, tail, found = np.uint64(0), np.uint64(len(roots)), np.uint64(0)
        while head < tail:
            level, head = range(head, tail), tail
            for place in level:
                visit = queue[place]
                node, rows = visit >> _MASK_BITS << _ONE, visit & _MASK
                link, threshold = np.uint64(links[node]), figures[node + _ONE]
                child, cell = link >> _FEATURE_BITS, 2 * np.intp(link & _FEATURE)
                right = (
                    as_bits(load(cells, cell) > threshold) | as_bits(load(cells, cell + 1) > threshold) << _HALF
                ) & rows
                splits = np.uint64(child != 0)
                # To avoid branches, every entry is written, and its counter moves on only if it is wanted.
                leaves[found] = visit
                found += _ONE - splits
                queue[tail] = child << _MASK_BITS | rows ^ right
                tail += splits & np.uint64(rows != right)
                queue[tail] = child + _ONE << _MASK_BITS | right
                tail += splits & np.uint64(right != 0)
        # Leaves are added by depth and then by tree, so a row's rounding does not depend on the rows beside it.
        first = second = full(0)
        for visit in leaves[:found]:
            value = figures[(visit >> _MASK_BITS << _ONE) + _ONE]
            first += where(from_bits(visit), value, 0)
            second += where(from_bits(visit >> _HALF), value, 0)
        store(cells, 0, first)
        store(cells, 1, second)
        for row in range(count):
            sums[begin + row] = cells[row // LANES, row % LANES]


def packed(feature: np.ndarray, threshold: np.ndarray, left: np.ndarray, value: np.ndarray) -> np.ndarray:
    """The nodes in eight bytes each, so that a forest stays in the cache."""
    assert len(left) < 2 ** (32 - int(_FEATURE_BITS))
    is_leaf = left == np.arange(len(left))
    figures = np.where(is_leaf, value, threshold).astype(np.float32).view(np.uint32)
    return np.column_stack([np.where(is_leaf, 0, left << _FEATURE_BITS | feature), figures]).astype(np.uint32).ravel()


def sum_of_trees(table: np.ndarray, roots: np.ndarray, nodes: np.ndarray, alike: int) -> np.ndarray:
    """Each row's sum over the trees. `table` is (features, rows) float32, in runs of `alike` rows of one series."""
    count, run = table.shape[1], max(_BAND // alike, 1) * alike
    starts = (np.arange(0, count, run)[:, None] + np.arange(0, run, _BAND)).ravel()
    visits, sums = np.empty((2, len(nodes) // 2 + 2), np.uint64), np.empty(count)
    _descend(
        table, np.append(starts, count), roots, nodes, nodes.view(np.float32), batch(2 * len(table)), *visits, sums
    )
    return sums
