"""What a score means: its chance level, its p-value, and rank correlations beside it."""

import numpy as np

from .grid import Grid
from .metric import Metric

MIN_SHUFFLES_FOR_P = 19


def shuffled_scores(metric: Metric, values: "np.ndarray") -> "np.ndarray":
    """Scores of the values dealt to models at random. Large grids vary less, so they get fewer shuffles."""
    random = np.random.RandomState(0)
    count = int(np.clip(2e7 // len(values) ** 2, MIN_SHUFFLES_FOR_P if len(values) <= 3000 else 3, 999))
    return metric.score(np.array([random.permutation(values) for _ in range(count)]))


def p_value(score: float, shuffled: "np.ndarray") -> "float | None":
    if len(shuffled) < MIN_SHUFFLES_FOR_P:
        return None
    return float((1 + np.sum(shuffled >= score - 1e-12)) / (1 + len(shuffled)))


def kendall_tau(grid: Grid, values: "np.ndarray", along: "str | None" = None) -> "float | None":
    """Tau-b over all pairs of models, or over the pairs that differ only in the hyperparameter `along`."""
    if along is None:
        return tau_b(grid.gaps, values)
    others = np.delete(grid.codes, list(grid.axes).index(along), 1)
    return tau_b(grid.gaps, values, np.unique(others, axis=0, return_inverse=True)[1].ravel())


def tau_b(first: "np.ndarray", second: "np.ndarray", lines: "np.ndarray | None" = None) -> "float | None":
    """Over the pairs that share a line. None if either side is all ties."""
    count = len(first)
    lines = np.zeros(count, int) if lines is None else lines
    # With the line as each rank's leading digit, no pair from two lines is tied or reversed.
    first, second = (_dense(lines * count + _dense(side)) for side in (first, second))
    pairs, tied_first, tied_second, tied_both = map(_equal_pairs, (lines, first, second, first * count + second))
    reversed_pairs = _inversions(second[np.argsort(first * count + second)])
    agreement = pairs - tied_first - tied_second + tied_both - 2 * reversed_pairs
    untied = (pairs - tied_first) * (pairs - tied_second)
    return agreement / untied**0.5 if untied else None


def _dense(values: "np.ndarray") -> "np.ndarray":
    return np.unique(values, return_inverse=True)[1]


def _equal_pairs(values: "np.ndarray") -> int:
    counts = np.unique(values, return_counts=True)[1]
    return int(np.sum(counts * (counts - 1) // 2))


def _inversions(ranks: "np.ndarray") -> int:
    """In a merge sort, an item moves forward one place for each pair that it has reversed."""
    places, total = np.arange(len(ranks)), 0
    for level in range(1, len(ranks).bit_length() + 1):
        order = np.argsort((places >> level) * len(ranks) + ranks, kind="stable")
        total += int(np.maximum(order - places, 0).sum())
        ranks = ranks[order]
    return total
