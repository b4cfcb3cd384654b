"""Conditional mutual information between the order of the gaps and the order of a measure.

For two hyperparameters, models that share both values form a group, and the ordered pairs of models from two
groups form a cell. Counting an event over every cell is the product Z' E Z, where E[a, b] says whether the
event holds for models a and b, and Z[a, g] whether a is in group g.
"""

import itertools

import numpy as np

from .files import ScoringError
from .grid import Grid

MAX_GROUPS = 3000
BLOCK_ELEMENTS = 2**21
NEAR = 256


class Metric:
    """Scores measures on one grid. A measure is an array whose last axis follows `grid.ids`."""

    def __init__(self, grid: Grid) -> None:
        self.pairs = list(itertools.combinations(grid.axes, 2))
        # In order of gap, a model's gap can exceed only those before it.
        self._order = np.argsort(grid.gaps, kind="stable")
        self._gaps = _ranks(grid.gaps[self._order])
        groups = [
            np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
            for first, second in itertools.combinations(grid.codes[self._order].T, 2)
        ]
        if sum(group.max() + 1 for group in groups) > MAX_GROUPS:
            raise ScoringError(f"{grid.source}: its hyperparameters' pairs of values pass the limit of {MAX_GROUPS:,}")
        sizes = [np.bincount(group) for group in groups]
        self._edges = np.cumsum([0, *map(len, sizes)])
        self._groups = np.transpose(groups) + self._edges[:-1]  # each model's columns of Z
        self._members = np.zeros((len(grid.ids), self._edges[-1]), np.float32)
        np.put_along_axis(self._members, self._groups, 1, 1)
        self._by_group = [(np.argsort(group), np.cumsum(size) - size) for group, size in zip(groups, sizes)]
        self._sizes = [np.outer(size, size) for size in sizes]
        self._gap_counts = self._count(self._below(self._gaps[None]))
        self._gap_entropies = [
            _entropy(sizes, [count, sizes - count]) for sizes, count in zip(self._sizes, self._gap_counts)
        ]
        for (first, second), entropy in zip(self.pairs, self._gap_entropies):
            if entropy == 0:
                raise ScoringError(
                    f"{grid.source}: the score is undefined, since models that share {first} and {second}"
                    " never differ in their gap"
                )

    def score(self, measures: "np.ndarray") -> "np.ndarray":
        return np.asarray(self.pair_scores(measures).min(-1))

    def pair_scores(self, measures: "np.ndarray") -> "np.ndarray":
        """The last axis of the result follows `self.pairs`."""
        rows = measures.reshape(-1, len(self._order))[:, self._order]
        step = max(1, BLOCK_ELEMENTS // (len(self._order) * max(self._members.shape)))
        scores = [self._pair_scores(_ranks(rows[start : start + step])) for start in range(0, len(rows), step)]
        return np.concatenate(scores).reshape(*measures.shape[:-1], len(self.pairs))

    def _pair_scores(self, ranks: "np.ndarray") -> "np.ndarray":
        scores = []
        counts = self._gap_counts, self._count(self._below(ranks)), self._count(self._below_in_both(ranks))
        for sizes, gap_entropy, gap, measure, both in zip(self._sizes, self._gap_entropies, *counts):
            joint = _entropy(sizes, [both, gap - both, measure - both, sizes - gap - measure + both])
            scores.append((gap_entropy + _entropy(sizes, [measure, sizes - measure]) - joint) / gap_entropy)
        # Rounding can leave a trace outside [0, 1].
        return np.asarray(np.clip(np.stack(scores, -1), 0, 1))

    def _below(self, ranks: "np.ndarray") -> "np.ndarray":
        """E Z for one ranking: how many models of each group rank below each model."""
        totals = np.zeros((len(ranks), len(self._gaps) + 1, self._members.shape[1]), np.float32)
        totals[:, 1:] = self._members[np.argsort(ranks, -1)]
        return np.asarray(_summed_down(totals)[np.arange(len(ranks))[:, None], ranks])

    def _below_in_both(self, ranks: "np.ndarray") -> "np.ndarray":
        """E Z for both rankings. Only models whose gaps are near each other are compared one by one."""
        blocks = []
        for start in np.unique(self._gaps // NEAR).astype(int) * NEAR:
            rows, near = slice(*np.searchsorted(self._gaps, [start, start + NEAR])), slice(start, start + NEAR)
            event = (ranks[:, rows, None] > ranks[:, None, near]) & (self._gaps[rows, None] > self._gaps[near])
            counts = event.reshape(-1, event.shape[-1]).astype(np.float32) @ self._members[near]
            blocks.append(counts.reshape(*event.shape[:2], -1))
            if start:
                blocks[-1] += [self._below_among(row[:start], row[rows]) for row in ranks]
        return np.concatenate(blocks, 1)

    def _below_among(self, earlier: "np.ndarray", ranks: "np.ndarray") -> "np.ndarray":
        """For each of `ranks`, how many of the first models rank below it in each group."""
        steps, positions = np.unique(ranks, return_inverse=True)
        width = self._members.shape[1]
        cells = np.searchsorted(steps, earlier, "right")[:, None] * width + self._groups[: len(earlier)]
        counts = np.bincount(cells.ravel(), minlength=(len(steps) + 1) * width).reshape(-1, width)
        return np.asarray(_summed_down(counts)[positions])

    def _count(self, below: "np.ndarray") -> "list[np.ndarray]":
        parts = np.split(below, self._edges[1:-1], -1)
        return [
            np.add.reduceat(part[:, order], starts, 1, float) for part, (order, starts) in zip(parts, self._by_group)
        ]


def _summed_down(rows: "np.ndarray") -> "np.ndarray":
    """In place. NumPy's cumsum would go a column at a time, which is several times slower."""
    for index in range(1, rows.shape[-2]):
        rows[..., index, :] += rows[..., index - 1, :]
    return rows


def _ranks(values: "np.ndarray") -> "np.ndarray":
    """How many values along the last axis are strictly smaller."""
    rows = [np.searchsorted(np.sort(row), row) for row in values.reshape(-1, values.shape[-1])]
    return np.array(rows, np.int16).reshape(values.shape)


def _entropy(sizes: "np.ndarray", counts: "list[np.ndarray]") -> "np.ndarray":
    """The entropy of each cell's counts, summed over cells."""
    terms = sum(count * np.log(sizes / np.maximum(count, 1)) for count in counts)
    return np.asarray((terms / sizes).sum((-2, -1)))
