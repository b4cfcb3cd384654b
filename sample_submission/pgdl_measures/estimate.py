"""Estimates the gap itself, on a stand-in test set made from the training set."""

import numpy as np
from scipy.special import expit

from . import Dataset, Model
from .examples import Examples, first, once_per_task, require_images, sample
from .network import accuracy, logits, margins
from .stand_ins import stand_ins

MAX_BYTES = 2**30  # of the stand-ins, and of their sources
SOFTNESS = 0.1  # of the mean margin; counting near misses in part lessens the sampling noise


def gap_estimate(model: Model, dataset: Dataset, *, examples: int = 12_288, seed: int = 0) -> float:
    """The gap in points of accuracy: on the training set, minus on spliced and recoloured images of its classes."""
    require_images(dataset, "gap_estimate")
    count = min(examples, MAX_BYTES // first(dataset, 1).x.nbytes)
    seen = sample(dataset, count, seed).take(slice(count // 3 + 1))
    return 100 * (accuracy(model, *seen) - soft_accuracy(model, _unseen(dataset, count, seed)))


def soft_accuracy(model: Model, examples: Examples) -> float:
    margin = margins(logits(model, examples.x), examples.y).numpy().astype(float)
    if not margin.any():  # a dead network ties everywhere, and is right only by luck
        return accuracy(model, *examples)
    return float(expit(margin / (SOFTNESS * np.abs(margin).mean())).mean())


@once_per_task
def _unseen(dataset: Dataset, count: int, seed: int) -> Examples:
    return stand_ins(sample(dataset, count, seed), count, np.random.RandomState([seed, 1]))
