"""One random forest over all series, which learns the models' scaled errors."""

from dataclasses import dataclass

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.core.jit import kernel
from shelfcast.core.lazy import cached_property
from shelfcast.pipeline.models.kernels.descent import packed, sum_of_trees

_SCORED_ROWS = 10_000
# Small trees on different samples of the rows generalise as well as large ones here, at a fraction of the cost.
_MOST_ROWS_PER_TREE, _LEAST_ROWS_PER_TREE, _SHARE_PER_TREE = 8000, 1000, 0.05
_FEATURE_SHARE = 0.25
# A feature is split only at `_BINS` quantiles, which are estimated from `_BINNED_ROWS` rows.
_BINS, _BINNED_ROWS = 128, 4000


@kernel
def _bin(table: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many of its feature's `edges` lie below each value, by binary search. A feature has 2ⁿ - 1 edges."""
    bins = np.empty(table.shape, np.uint8)
    for i in range(len(table)):
        for j in range(table.shape[1]):
            below, step = 0, (edges.shape[1] + 1) // 2
            while step:
                below += step * (edges[j, below + step - 1] < table[i, j])
                step //= 2
            bins[i, j] = below
    return bins


@kernel
def grow(
    bins: np.ndarray, errors: np.ndarray, rows: np.ndarray, tried: np.ndarray, leaf: int
) -> tuple[np.ndarray, ...]:
    """One regression tree on these `rows`, which it reorders. Node n takes the best split of the features `tried[n]`.

    Gives (nodes, 3): each one's feature, last bin on the left, and left child; and (nodes, 2): its mean and gain.
    """
    nodes, figures = np.zeros((len(tried), 3), np.int32), np.zeros((len(tried), 2))
    spans = np.zeros((len(tried), 2), np.int64)
    counts, sums = np.empty((tried.shape[1], _BINS), np.int32), np.empty((tried.shape[1], _BINS))
    spans[0, 1], node, made = len(rows), 0, 1
    while node < made:
        begin, end = spans[node, 0], spans[node, 1]
        size, total, features = end - begin, 0.0, tried[node]
        counts[:], sums[:] = 0, 0.0
        for row in rows[begin:end]:
            total += errors[row]
            for j in range(len(features) * (size >= 2 * leaf)):
                counts[j, bins[row, features[j]]] += 1
                sums[j, bins[row, features[j]]] += errors[row]
        best, middle = 0.0, begin
        for j in range(len(features) * (size >= 2 * leaf)):
            count, left = 0, 0.0
            for last in range(_BINS):
                count, left = count + counts[j, last], left + sums[j, last]
                if counts[j, last] and leaf <= count <= size - leaf:
                    gain = (left * size - total * count) ** 2 / (count * (size - count) * size)
                    if gain > best:
                        best, nodes[node, 0], nodes[node, 1] = gain, features[j], last
        figures[node, 0], figures[node, 1] = total / size, best
        nodes[node, 2] = node
        if best > 0:
            for i in range(begin, end):
                if bins[rows[i], nodes[node, 0]] <= nodes[node, 1]:
                    rows[i], rows[middle] = rows[middle], rows[i]
                    middle += 1
            nodes[node, 2] = made
            spans[made, 0], spans[made, 1], spans[made + 1, 0], spans[made + 1, 1] = begin, middle, middle, end
            made += 2
        node += 1
    return nodes[:made], figures[:made]


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all the trees, as arrays that can be stored."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    """Where a row goes if its feature is at most the threshold, and else to the node after. A leaf leads to itself."""
    value: np.ndarray

    @cached_property
    def _nodes(self) -> np.ndarray:
        return packed(self.feature, self.threshold, self.left, self.value)

    def predict(self, table: np.ndarray, trees: slice = np.s_[:]) -> np.ndarray:
        """The mean of the trees, for (rows, features) or (series, horizon, features) in float32."""
        layers = np.ascontiguousarray(np.moveaxis(table, -1, 0).reshape(table.shape[-1], -1))
        sums = sum_of_trees(layers, self.roots[trees], self._nodes, alike=table.shape[1] if table.ndim > 2 else 1)
        return sums.reshape(table.shape[:-1]) / len(self.roots[trees])


@dataclass(frozen=True, eq=False)
class Grown:
    forest: Forest
    gains: np.ndarray
    """(features,): each one's share of what the splits gained."""
    drawn: np.ndarray
    """(trees, rows): the examples that each tree was grown on."""


def train_forest(table: np.ndarray, errors: np.ndarray, weights: np.ndarray, trees: int, seed: int) -> Grown:
    """Breiman's forest, with splits at quantiles only. scikit-learn's tries every value, at 15 times the cost."""
    random, features = np.random.default_rng(seed), table.shape[1]
    rows = min(int(np.clip(_SHARE_PER_TREE * len(errors), _LEAST_ROWS_PER_TREE, _MOST_ROWS_PER_TREE)), len(errors) // 3)
    # The noisier the errors, the more of them a leaf must average.
    leaf = int(np.clip(40 * np.average(errors**2, weights=weights), 12, 60))
    drawn = np.searchsorted(weights.cumsum()[:-1], np.sort(random.random((trees, rows))) * weights.sum())
    seen = np.sort(table[random.permutation(drawn.ravel())[:_BINNED_ROWS]], axis=0)
    edges = np.ascontiguousarray(seen[np.arange(1, _BINS) * len(seen) // _BINS].T)
    bins, errors = _bin(table, edges), errors.astype(float)
    every = np.tile(np.arange(features), (2 * (rows // leaf) + 1, 1))
    tried = (random.permuted(every, axis=1)[:, : max(int(_FEATURE_SHARE * features), 1)].copy() for _ in drawn)
    grown = [grow(bins, errors, own.copy(), some, leaf) for own, some in zip(drawn, tried, strict=True)]
    nodes, figures = (np.concatenate(parts) for parts in zip(*grown, strict=True))
    sizes = [len(one) for one, _ in grown]
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.uint32)
    forest = Forest(
        roots=roots,
        feature=nodes[:, 0].astype(np.uint32),
        threshold=np.where(figures[:, 1] > 0, edges[nodes[:, 0], nodes[:, 1]], np.float32(np.inf)),
        left=nodes[:, 2].astype(np.uint32) + roots.repeat(sizes),
        value=figures[:, 0].copy(),
    )
    return Grown(forest, ratio(np.bincount(nodes[:, 0], figures[:, 1], features), figures[:, 1].sum()), drawn)


def out_of_bag_score(grown: Grown, table: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> float:
    """The weighted share of the squared errors that trees explain in rows that they did not see."""
    rows, forest = np.arange(0, len(errors), -(-len(errors) // _SCORED_ROWS)), grown.forest
    unseen, some = (
        np.array([~np.isin(rows, seen, kind="table") for seen in grown.drawn]),
        np.asfortranarray(table[rows]),
    )
    guesses = np.array([forest.predict(some, slice(tree, tree + 1)) for tree in range(len(forest.roots))])
    left = errors[rows] - ratio((guesses * unseen).sum(axis=0), unseen.sum(axis=0))
    return float(1 - ratio(weights[rows] @ left**2, weights[rows] @ errors[rows] ** 2, empty=1))
