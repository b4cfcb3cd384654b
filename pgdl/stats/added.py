"""What a measure adds to knowing the hyperparameters and the training accuracy, out of sample."""

import itertools
import math

import numpy as np
from scipy.special import stdtrit

from pgdl_scoring.grid import Grid

from .axes import places, quantiles
from .intervals import LEVEL, Interval

LEAST_SETTINGS = 8
KNOTS = 5
MOST_LEVELS = 50  # of one hyperparameter; rarer ones get no column
MOST_COLUMNS = 400  # past which there are none for pairs of hyperparameters
PAIRS_SCALE = 0.3  # so that their effects are shrunk more
PENALTIES = np.geomspace(1e-3, 1e3, 13)


class AddedFit:
    """The rise in leave-one-out R squared when a measure joins a ridge regression of the gap's rank."""

    def __init__(self, settings: Grid) -> None:
        self._target = _standard_ranks(settings.gaps)
        columns = design(settings)
        self._basis, sizes, _ = np.linalg.svd(columns - columns.mean(0), full_matrices=False)
        squares = self._basis**2
        fits = {}
        for penalty in PENALTIES:
            self._kept = sizes**2 / (sizes**2 + penalty)
            freedom = 1 - 1 / len(columns) - squares @ self._kept
            fits[float(np.mean((self._rest(self._target) / np.maximum(freedom, 1e-9)) ** 2))] = penalty, freedom
        self.penalty, self._freedom = fits[min(fits)]
        self._kept = sizes**2 / (sizes**2 + self.penalty)

    def __call__(self, values: np.ndarray) -> Interval:
        if len(values) < LEAST_SETTINGS or not self._target.any():
            return Interval()
        measure = _standard_ranks(values)
        missed, new = self._rest(self._target), self._rest(measure)
        size = measure @ new + 1  # the measure's own penalty is 1
        with_it = (missed - new * (new @ self._target) / size) / (self._freedom - new**2 / size)
        gains = (missed / self._freedom) ** 2 - with_it**2
        reach = stdtrit(len(gains) - 1, (1 + LEVEL) / 2) * gains.std(ddof=1) / math.sqrt(len(gains))
        return Interval(*(float(gains.mean() + step) for step in (0, -reach, reach)))

    def _rest(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values - self._basis @ (self._kept * (values @ self._basis)))


def design(settings: Grid) -> np.ndarray:
    """A column for each value of a hyperparameter, or a few for a curve through a range; then those of their pairs."""
    ranges = places(settings)
    blocks = [
        _curve(ranges[name]) if name in ranges else codes[:, None] == np.argsort(-np.bincount(codes))[:MOST_LEVELS]
        for name, codes in zip(settings.axes, settings.codes.T, strict=True)
    ]
    pairs = list(itertools.combinations(blocks, 2))
    if sum(one.shape[1] * other.shape[1] for one, other in pairs) <= MOST_COLUMNS:
        blocks += [PAIRS_SCALE * (one[:, :, None] * other[:, None]).reshape(len(one), -1) for one, other in pairs]
    if settings.train_accuracies is not None:
        blocks.append(_curve(quantiles(settings.train_accuracies)))
    return np.column_stack([np.zeros(len(settings.ids)), *blocks])


def _curve(place: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(0, 1 - np.abs((KNOTS - 1) * place[:, None] - np.arange(KNOTS))))


def _standard_ranks(values: np.ndarray) -> np.ndarray:
    ranks = quantiles(values) - 0.5
    return np.asarray(ranks / (ranks.std() or 1))
