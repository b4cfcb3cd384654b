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
    lines = np.zeros(len(values), int)
    if along is not None:
        others = np.delete(grid.codes, list(grid.axes).index(along), 1)
        lines = np.unique(others, axis=0, return_inverse=True)[1].ravel()
    order = np.argsort(lines)
    lines, gaps, values = lines[order], grid.gaps[order], values[order]
    agreement = untied_gaps = untied_values = 0
    for offset in range(1, np.bincount(lines).max()):
        paired = lines[offset:] == lines[:-offset]
        gap, value = (
            paired * ((side[offset:] > side[:-offset]).view(np.int8) - (side[offset:] < side[:-offset]))
            for side in (gaps, values)
        )
        agreement += int((gap * value).sum())
        untied_gaps += int(np.count_nonzero(gap))
        untied_values += int(np.count_nonzero(value))
    return agreement / (untied_gaps * untied_values) ** 0.5 if untied_gaps and untied_values else None
