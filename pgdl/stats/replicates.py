"""Runs with the same hyperparameters are replicates of one setting."""

import numpy as np

from pgdl_scoring.grid import Grid
from pgdl_scoring.metric import Metric


class Settings:
    def __init__(self, runs: Grid) -> None:
        """Without hyperparameters, nothing says that two runs are alike."""
        codes = runs.codes if runs.axes else np.arange(len(runs.ids))[:, None]
        _, firsts, found = np.unique(codes, axis=0, return_index=True, return_inverse=True)
        self.of_run = np.argsort(np.argsort(firsts))[found.ravel()]  # in the order in which they first occur
        self.counts = np.bincount(self.of_run)
        firsts = np.sort(firsts)
        train = None if runs.train_accuracies is None else self.means(runs.train_accuracies)
        ids = [runs.ids[first] for first in firsts]
        self.grid = Grid(runs.source, ids, self.means(runs.gaps), runs.axes, runs.codes[firsts], train)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Summed in order of size, so that equal replicates in another order still tie."""
        order = np.argsort(values, kind="stable")
        return np.asarray(np.bincount(self.of_run[order], values[order]) / self.counts)


class MetricOfMeans(Metric):
    """Takes a value for each run, and scores the settings' means."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.grid)
        self._settings = settings

    def pair_scores(self, measures: np.ndarray) -> np.ndarray:
        return super().pair_scores(np.apply_along_axis(self._settings.means, -1, measures))


def some_runs(runs: Grid, chosen: np.ndarray) -> Grid:
    """`chosen` is a mask. The axes keep all their values."""
    train = None if runs.train_accuracies is None else runs.train_accuracies[chosen]
    ids = [runs.ids[row] for row in np.flatnonzero(chosen)]
    return Grid(runs.source, ids, runs.gaps[chosen], runs.axes, runs.codes[chosen], train)
