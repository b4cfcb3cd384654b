"""All of a measure's statistics on one task or sweep, by the names of their columns."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pgdl_scoring.grid import Grid
from pgdl_scoring.statistics import tau_b

from .added import AddedFit
from .intervals import Interval, jackknifed, mean_of
from .neighbours import GranulatedTau, SignError
from .replicates import Settings, some_runs

Statistics = Mapping[str, Interval]

LEAST_RUNS = 2


class Summariser:
    """For any number of measures on the same runs."""

    def __init__(self, runs: Grid, test_size: int | None = None) -> None:
        self._runs, self._test_size = runs, test_size
        self._settings = Settings(runs)
        self._granulated = GranulatedTau(self._settings)
        self._sign_error = SignError(self._settings, runs.gaps, test_size)
        self._added = AddedFit(self._settings.grid)
        self._latest: tuple[bytes, Summariser] | None = None

    def __call__(self, values: np.ndarray) -> Statistics:
        """A run whose value is NaN is left out."""
        has_value = ~np.isnan(values)
        if has_value.sum() < LEAST_RUNS:
            return {}
        if not has_value.all():
            if not self._latest or self._latest[0] != has_value.tobytes():
                self._latest = has_value.tobytes(), Summariser(some_runs(self._runs, has_value), self._test_size)
            return self._latest[1](values[has_value])
        means = self._settings.means(values)
        granulated, by_hyperparameter = self._granulated(means)
        sign_error, worst = self._sign_error(values)
        return {
            "kendall_tau": _kendall_tau(self._settings.grid.gaps, means),
            "granulated_tau": granulated,
            "sign_error": sign_error,
            "worst_sign_error": worst,
            "added_r2": self._added(means),
            **{f"granulated_tau:{name}": tau for name, tau in by_hyperparameter.items()},
        }


def averaged(each: Sequence[Statistics], independent: bool) -> Statistics:
    names = dict.fromkeys(name for one in each for name in one)
    return {name: mean_of([one.get(name, Interval()) for one in each], independent) for name in names}


def _kendall_tau(gaps: np.ndarray, values: np.ndarray) -> Interval:
    def agreeing(kept: np.ndarray) -> float:
        tau = tau_b(gaps[kept], values[kept])
        return math.nan if tau is None else (1 + tau) / 2

    return jackknifed(agreeing, len(gaps)).as_correlation() if len(gaps) > 3 else Interval()
