"""A random search draws some hyperparameters from a range, so that no two runs share a value."""

import math

import numpy as np

from pgdl_scoring.grid import Grid

MOST_LEVELS = 5  # of a hyperparameter that is taken for a grid's, however few runs there are
CELLS_PER_SETTING = 4


def quantiles(values: np.ndarray) -> np.ndarray:
    """Each value's rank, between 0 and 1. Ties share the middle of theirs."""
    ascending = np.sort(values)
    return (np.searchsorted(ascending, values) + np.searchsorted(ascending, values, "right")) / (2 * len(values))


def places(settings: Grid) -> dict[str, np.ndarray]:
    """For each hyperparameter drawn from a range, each setting's quantile in it."""
    found = {}
    for (name, labels), codes in zip(settings.axes.items(), settings.codes.T, strict=True):
        try:
            numbers = np.array(labels, float)[codes]
        except ValueError:
            continue
        if len(set(codes)) > max(MOST_LEVELS, len(codes) / 4):
            found[name] = (np.searchsorted(np.sort(numbers), numbers) + 0.5) / len(numbers)
    return found


def binned(settings: Grid) -> np.ndarray:
    """The codes, with each range cut in thirds; in halves if thirds would leave few settings with a neighbour."""
    ranges = places(settings)
    others = math.prod(len(labels) for name, labels in settings.axes.items() if name not in ranges)
    bins = 3 if others * 3 ** len(ranges) <= CELLS_PER_SETTING * len(settings.ids) else 2
    codes = settings.codes.copy()
    for name, place in ranges.items():
        codes[:, list(settings.axes).index(name)] = place * bins
    return codes
