"""Plans the reference networks for a training set, and trains them once for all its models."""

import math

import numpy as np

from ..arrays import Array, batches
from ..examples import Examples, TrainingSet, once_per_task
from .references import BATCH, FOLDS, Plan, Stage, held_out_count, stages
from .saved import saved

SIDE = 32  # larger images are shrunk to about this for the reference networks
BYTES_AT_ONCE = 2**28
ROUNDING = 0.495  # not a half, on which the mean of a few bytes often falls
SHOWN_PER_EXAMPLE = 8  # images that a reference network is shown at most, for each of the measure's `examples`
EPOCHS = {False: 8, True: 32}  # that fit a small set, without augmentation and with it
LEAST_EPOCHS = 2


def can_memorise(dataset: TrainingSet, examples: int) -> bool:
    """If the references see each image only a few times, augmentation makes no difference to them."""
    return SHOWN_PER_EXAMPLE * examples > 3 * dataset.size()


@once_per_task
def calibration(dataset: TrainingSet, count: int, examples: int, augmented: bool) -> "list[Stage]":
    """From up to `count` of the images. It takes no seed, so that one serves every run."""
    images = _shrunk(dataset, np.random.RandomState(0).permutation(dataset.size())[:count])
    size, shown = len(images.y), SHOWN_PER_EXAMPLE * examples
    epochs = min(EPOCHS[augmented], max(LEAST_EPOCHS, shown / dataset.size()))
    steps = math.ceil(epochs * math.ceil((size - held_out_count(size)) / BATCH))
    networks = int(np.clip(2 * shown // (steps * BATCH), 2, FOLDS))
    plan = Plan(steps, networks, math.ceil(examples / networks), augmented)
    table = saved(lambda: stages(images, plan), *images, np.array(plan))
    return [Stage(*row) for row in table]


def _shrunk(dataset: TrainingSet, positions: Array) -> Examples:
    """In bytes, which take little memory, and are the same whether the pixels came as bytes or as floats."""
    one = dataset.first(1).x
    x = np.empty((len(positions), *_block_means(one).shape[1:]), np.uint8)
    for rows in batches(len(positions), max(1, BYTES_AT_ONCE // one.nbytes)):
        large = dataset.at(positions[rows]).x
        if not rows.start:
            low, span = float(large.min()), float(np.ptp(large))
        small = _block_means(large)
        small -= low - ROUNDING * span / 255
        small *= 255 / (span or 1)
        x[rows] = np.clip(small, 0, 255, out=small)
    return Examples(x, np.unique(dataset.labels()[positions], return_inverse=True)[1])


def _block_means(x: Array) -> Array:
    for axis in (1, 2):
        step = round(x.shape[axis] / SIDE)
        if step > 1:
            kept = x[(slice(None),) * axis + (slice(x.shape[axis] // step * step),)]
            x = kept.reshape(*x.shape[:axis], -1, step, *x.shape[axis + 1 :]).mean(axis + 1)
    return x
