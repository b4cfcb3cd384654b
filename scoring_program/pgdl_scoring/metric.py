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


class Metric:
    """Scores measures on one grid. A measure is an array whose last axis follows `grid.ids`."""

    def __init__(self, grid: Grid) -> None:
        self.pairs = list(itertools.combinations(grid.axes, 2))
        # In order of gap, a model's gap can exceed only those before it, which halves the counting.
        self._order = np.argsort(grid.gaps, kind="stable")
        self._gaps = _ranks(grid.gaps[self._order])
        groups = [
            np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
            for first, second in itertools.combinations(grid.codes[self._order].T, 2)
        ]
        if sum(group.max() + 1 for group in groups) > MAX_GROUPS:
            raise ScoringError(f"{grid.source}: its hyperparameters' pairs of values pass the limit of {MAX_GROUPS:,}")
        self._members = [np.eye(group.max() + 1)[group] for group in groups]
        self._all_members = np.hstack(self._members).astype(np.float32)
        self._sizes = [np.outer(members.sum(0), members.sum(0)) for members in self._members]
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
        step = max(1, BLOCK_ELEMENTS // (len(self._order) * max(self._all_members.shape)))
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
        ascending = self._all_members[np.argsort(ranks, -1)]
        totals = np.cumsum(ascending, 1) - ascending
        return np.asarray(totals[np.arange(len(ranks))[:, None], ranks])

    def _below_in_both(self, ranks: "np.ndarray") -> "np.ndarray":
        blocks = []
        step = min(256, len(self._gaps))
        for start in range(0, len(self._gaps), step):
            rows, earlier = slice(start, start + step), slice(start + step)
            event = (ranks[:, rows, None] > ranks[:, None, earlier]) & (self._gaps[rows, None] > self._gaps[earlier])
            counts = event.reshape(-1, event.shape[-1]).astype(np.float32) @ self._all_members[earlier]
            blocks.append(counts.reshape(*event.shape[:2], -1))
        return np.concatenate(blocks, 1)

    def _count(self, below: "np.ndarray") -> "list[np.ndarray]":
        edges = np.cumsum([members.shape[1] for members in self._members])[:-1]
        return [members.T @ part.astype(float) for members, part in zip(self._members, np.split(below, edges, -1))]


def _ranks(values: "np.ndarray") -> "np.ndarray":
    """How many values along the last axis are strictly smaller."""
    rows = [np.searchsorted(np.sort(row), row) for row in values.reshape(-1, values.shape[-1])]
    return np.array(rows, np.int16).reshape(values.shape)


def _entropy(sizes: "np.ndarray", counts: "list[np.ndarray]") -> "np.ndarray":
    """The entropy of each cell's counts, summed over cells."""
    terms = sum(count * np.log(sizes / np.maximum(count, 1)) for count in counts)
    return np.asarray((terms / sizes).sum((-2, -1)))
