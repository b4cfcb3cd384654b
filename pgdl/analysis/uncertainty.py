"""How far scores would move if the same grids were trained again.

Resampling models would break the grid and add ties. Instead, the gaps and each measure are split into what the
hyperparameters explain and a residual. A replicate multiplies each model's residuals by one normal draw (a wild
bootstrap), which keeps the grid whole and keeps the measures paired with the gap and with each other.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from pgdl.stats.axes import quantiles
from pgdl.stats.intervals import LEVEL
from pgdl_scoring.files import ScoringError
from pgdl_scoring.grid import Grid
from pgdl_scoring.metric import Metric

REPLICATES = 200
WIDENING = 1.25  # in simulation the replicates vary less than retrained grids do


class Spread(NamedTuple):
    """For each measure, of its mean score from 0 to 1."""

    low: np.ndarray
    high: np.ndarray
    p_against_best: np.ndarray  # NaN for the best


def spread(tasks: Sequence[tuple[Grid, np.ndarray]], scores: np.ndarray) -> Spread:
    """Each task has values shaped (measures, seeds, models); `scores` are the measures' means over all of them."""
    random = np.random.default_rng(0)
    replicated, freedoms = zip(*(_replicates(grid, values, random) for grid, values in tasks), strict=True)
    # On the scale of the square root, a score's spread depends little on its size.
    roots, replicates = np.sqrt(scores), np.sqrt(np.mean(replicated, 0))
    freedom = sum(freedoms)
    margin = special.stdtrit(freedom, (1 + LEVEL) / 2) * WIDENING * replicates.std(0, ddof=1)
    best = int(scores.argmax())
    paired = WIDENING * (replicates - replicates[:, [best]]).std(0, ddof=1)
    one_sided = special.stdtr(freedom, (roots - roots[best]) / np.maximum(paired, 1e-12))
    # The best was picked after the fact, from all the measures.
    p = np.where(np.arange(len(scores)) == best, np.nan, np.minimum(1, len(scores) * one_sided))
    return Spread(np.maximum(roots - margin, 0) ** 2, np.minimum(roots + margin, 1) ** 2, p)


def _replicates(grid: Grid, values: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, int]:
    """Scores shaped (replicates, measures), and the residuals' degrees of freedom."""
    models = len(grid.ids)
    series = np.vstack([grid.gaps, values.reshape(-1, models)])
    ascending = np.sort(series)
    # Only order counts, so normal scores stand in for values on any scale.
    normal = special.ndtri(np.apply_along_axis(quantiles, 1, series))
    fitted, freedom = _explained(grid, normal)
    residuals = (normal - fitted) * np.sqrt(models / freedom)
    scores = []
    for _ in range(REPLICATES):
        order = np.argsort((fitted + residuals * random.standard_normal(models)).round(9), kind="stable")
        gaps, *measures = np.take_along_axis(ascending, np.argsort(order), -1)  # the same values, so the same ties
        try:
            scores.append(Metric(grid._replace(gaps=gaps)).score(np.reshape(measures, values.shape)).mean(1))
        except ScoringError:  # tied gaps fell so that nothing is left to predict
            scores.append(np.zeros(len(values)))
    return np.array(scores), freedom


def _explained(grid: Grid, series: np.ndarray) -> tuple[np.ndarray, int]:
    """The least-squares fit on pairs of hyperparameters; on single ones, if pairs would leave too few residuals."""
    for order in (2, 1):
        groups = [
            np.unique(np.transpose(codes), axis=0, return_inverse=True)[1].ravel()
            for codes in itertools.combinations(grid.codes.T, order)
        ]
        design = np.hstack([np.eye(group.max() + 1)[group] for group in groups])
        coefficients, _, rank, _ = np.linalg.lstsq(design, series.T, rcond=1e-9)
        if (freedom := len(grid.ids) - int(rank)) >= len(grid.ids) / 3:
            break
    return (design @ coefficients).T, max(freedom, 1)
