"""Statistics over the pairs that differ in one hyperparameter alone: granulated tau, and the robust sign error."""

import math

import numpy as np
from scipy.special import ndtri

from .axes import binned
from .intervals import LEVEL, Interval, jackknifed, mean_of, wilson
from .replicates import Settings

MOST_PAIRS = 200_000  # in all; more are sampled
LEAST_PAIRS = 12  # for an environment of one pair of settings to be judged alone, as in the paper


class Pairs:
    """Of the rows of `codes` that differ in one column and in no other."""

    def __init__(self, codes: np.ndarray, column: int) -> None:
        lines = _numbered(np.delete(codes, column, 1))
        order = np.argsort(lines, kind="stable")
        later = np.cumsum(np.bincount(lines))[lines[order]] - np.arange(len(order)) - 1  # in each row's line
        ends, most = np.cumsum(later), MOST_PAIRS // codes.shape[1]
        numbers = np.arange(ends[-1]) if ends[-1] <= most else np.random.default_rng(0).choice(ends[-1], most, False)
        rows = np.searchsorted(ends, numbers, "right")
        first, second = order[rows], order[rows + ends[rows] - numbers]
        differ = codes[first, column] != codes[second, column]
        self.first, self.second = first[differ], second[differ]
        self.line = lines[self.first]
        self.levels = np.sort([codes[self.first, column], codes[self.second, column]], 0).T

    def signs(self, values: np.ndarray) -> np.ndarray:
        these, those = values[self.first], values[self.second]
        return np.asarray((these > those).astype(float) - (these < those))


class GranulatedTau:
    """Jiang et al., arXiv 1912.02178: tau along each line of the grid, averaged over a hyperparameter's lines."""

    def __init__(self, settings: Settings) -> None:
        codes, self._gaps = binned(settings.grid), settings.grid.gaps
        pairs = {name: Pairs(codes, column) for column, name in enumerate(settings.grid.axes)}
        self._pairs = {name: found for name, found in pairs.items() if len(found.line)}

    def __call__(self, values: np.ndarray) -> tuple[Interval, dict[str, Interval]]:
        """On average, and for each hyperparameter. There is a value for each setting."""
        agreements = {name: (1 + p.signs(values) * p.signs(self._gaps)) / 2 for name, p in self._pairs.items()}
        known: dict[tuple[str, bytes], float] = {}

        def along(name: str, kept: np.ndarray) -> float:
            if (key := (name, kept.tobytes())) not in known:
                pairs = self._pairs[name]
                known[key] = _mean_of_means(agreements[name], pairs.line, kept[pairs.first] & kept[pairs.second])
            return known[key]

        def tau(names: list[str]) -> Interval:
            def share(kept: np.ndarray) -> float:
                return mean_of([Interval(along(name, kept)) for name in names], False).value

            return jackknifed(share, len(values)).as_correlation()

        return tau(list(self._pairs)), {name: tau([name]) for name in self._pairs}


class SignError:
    """Dziugaite et al., arXiv 2010.11924: in each environment, how often a measure moves against the gap."""

    def __init__(self, settings: Settings, gaps: np.ndarray, test_size: int | None) -> None:
        """There is a gap for each run."""
        codes = binned(settings.grid)[settings.of_run]
        self._count = len(settings.counts)
        self._pairs = [Pairs(codes, column) for column in range(codes.shape[1])]
        rows = [
            np.column_stack([np.full(len(p.line), column), p.levels, p.line, p.first, p.second])
            for column, p in enumerate(self._pairs)
        ]
        table = np.concatenate([np.empty((0, 6), int), *rows])
        self._runs, self._settings = table[:, 4:].T, settings.of_run[table[:, 4:].T.copy()]
        steps = gaps[self._runs[0]] - gaps[self._runs[1]]
        self._gap_signs = np.sign(steps)
        self._weights = np.abs(self._gap_signs) if test_size is None else _surety(np.abs(steps), test_size)
        self._environments = _numbered(table[:, :4])
        # With few seeds a pair of settings is always right or wrong, so a change is pooled over the other settings.
        alone = settings.counts.min() ** 2 >= LEAST_PAIRS
        self._judged = self._environments if alone else _numbered(table[:, :3])
        # Pairs share their runs: among r of them there are only about r / 2 separate trials.
        self._trials = np.bincount(np.unique(self._judged * len(gaps) + self._runs) // len(gaps)) / 2

    def __call__(self, values: np.ndarray) -> tuple[Interval, Interval]:
        """The mean, and the worst. There is a value for each run."""
        if not self._weights.any():
            return Interval(), Interval()
        errors = (1 - np.concatenate([pairs.signs(values) for pairs in self._pairs]) * self._gap_signs) / 2
        first, second = self._settings

        def mean(kept: np.ndarray) -> float:
            return _mean_of_means(errors, self._environments, self._weights * (kept[first] & kept[second]))

        return jackknifed(mean, self._count), self._worst(errors)

    def _worst(self, errors: np.ndarray) -> Interval:
        totals = np.bincount(self._judged, self._weights)
        used = totals > 0
        shares = np.bincount(self._judged, self._weights * errors)[used] / totals[used]
        trials = self._trials[used]
        lows, _ = wilson(shares, trials, -ndtri((1 - LEVEL) / 2 / len(shares)))  # the worst was picked from many
        _, highs = wilson(shares, trials, ndtri((1 + LEVEL) / 2))
        return Interval(float(shares.max()), float(lows.max()), float(highs.max()))


def _surety(steps: np.ndarray, test_size: int) -> np.ndarray:
    """The paper's weights: how far above a half Hoeffding's bound puts the chance that two gaps really differ."""
    return np.asarray(np.maximum(0, np.maximum(0, 1 - 2 * np.exp(-test_size * steps**2 / 2)) ** 2 - 0.5))


def _mean_of_means(values: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> float:
    totals = np.bincount(groups, weights)
    used = totals > 0
    return float(np.mean(np.bincount(groups, weights * values)[used] / totals[used])) if used.any() else math.nan


def _numbered(rows: np.ndarray) -> np.ndarray:
    """Equal rows get one number."""
    return np.unique(np.column_stack([np.zeros(len(rows), int), rows]), axis=0, return_inverse=True)[1].ravel()
