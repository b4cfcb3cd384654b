"""A statistic with its 95% interval."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

LEVEL = 0.95
GROUPS = 20


class Interval(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def as_correlation(self) -> Interval:
        """From the share of pairs that agree."""
        return Interval(*(2 * share - 1 for share in self))


def jackknifed(share: Callable[[np.ndarray], float], count: int) -> Interval:
    """`share` takes a mask of the `count` settings to keep, and gives a number from 0 to 1, or NaN."""
    from scipy.special import stdtrit

    value = share(np.full(count, True))
    groups = np.random.default_rng(0).permutation(count) % GROUPS
    parts = np.array([share(groups != group) for group in np.unique(groups)])
    if np.isnan([value, *parts]).any():
        return Interval(value, 0, 1) if math.isfinite(value) else Interval()
    variance = parts.var() * (len(parts) - 1)
    # Where every pair agrees the jackknife sees no doubt, so each setting counts as one trial.
    trials = value * (1 - value) / variance if variance > 1e-18 else count
    return Interval(value, *map(float, wilson(np.array(value), trials, stdtrit(len(parts) - 1, (1 + LEVEL) / 2))))


def wilson(share: np.ndarray, trials: np.ndarray | float, deviations: float) -> tuple[np.ndarray, np.ndarray]:
    """Bounds for a share, which stay within 0 and 1."""
    pull = deviations**2 / np.maximum(trials, 1e-9)
    middle, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return np.clip((middle - reach) / (1 + pull), 0, share), np.clip((middle + reach) / (1 + pull), share, 1)


def mean_of(intervals: Sequence[Interval], independent: bool) -> Interval:
    """Of those that have a value. Tasks are independent; a measure's seeds share their models."""
    values, lows, highs = np.array([one for one in intervals if math.isfinite(one.value)]).reshape(-1, 3).T
    if not len(values):
        return Interval()
    below, above = (
        np.linalg.norm(side, 2 if independent else 1) / len(side) for side in (values - lows, highs - values)
    )
    return Interval(float(values.mean()), float(values.mean() - below), float(values.mean() + above))
