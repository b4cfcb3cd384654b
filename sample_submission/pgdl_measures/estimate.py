"""Estimates the gap itself, on a stand-in test set made from the training set. See docs/gap-estimate.md."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from . import Unsuitable
from .arrays import Array
from .examples import Examples, Selection, once_per_task
from .gap.calibration import calibration, can_memorise
from .gap.correction import correction
from .gap.curves import Curve, curve
from .gap.disguises import shift
from .gap.references import FOLDS
from .gap.result import COVERAGE, Estimated, GapEstimate
from .gap.stand_ins import mirrorable, source_positions, stand_ins
from .interface import Network, TrainingSet, measure

MAX_BYTES = 2**30  # of the stand-ins, and of their sources
MOVED_IMAGES = 1024
KEPT_IF_AUGMENTED = 0.75
WIDENING = 1.5  # without it the interval is too narrow for deep networks, which are least like the references


class Images(NamedTuple):
    seen: Examples
    mirrored: Array  # the classes that a mirror keeps
    stand_ins: Examples


@measure
def gap_estimate(model: Network, dataset: TrainingSet, *, examples: int = 12_288, seed: int = 0) -> float:
    """The gap in points of accuracy, from disguised training images and a calibration on the training set."""
    dataset.require_images("gap_estimate")
    if min(examples, dataset.size()) < FOLDS:
        raise Unsuitable(f"gap_estimate needs at least {FOLDS} images")
    most = max(FOLDS, MAX_BYTES // dataset.first(1).x.nbytes)
    # The disguises leave the most to chance where the sources are few.
    images = _images(dataset, min(most, examples * (2 if dataset.size() < examples // 2 else 1)), seed)
    train, stand_in = (curve(model.run(x), y) for x, y in (images.seen, images.stand_ins))
    augmented = not can_memorise(dataset, examples) or _seems_augmented(model, images, train, stand_in)
    stages = calibration(dataset, 4 * min(most, examples), examples, augmented)
    size, error = correction(stages, train.accuracy, train.drop_to(stand_in), train.evenness(stand_in))
    estimate = _in_points(train.accuracy, stand_in.level() + size, error)
    return Estimated(estimate.gap).by(estimate)


@once_per_task
def _images(dataset: TrainingSet, count: int, seed: int) -> Images:
    random = np.random.RandomState([seed, 1])
    sources = Selection(dataset, source_positions(dataset.labels(), count, random))
    mirrored = mirrorable(sources)
    seen = sources.take(np.arange(min(len(sources.y), count // 2)))
    return Images(seen, mirrored, stand_ins(sources, count, mirrored, random))


def _seems_augmented(model: Network, images: Images, train: Curve, stand_in: Curve) -> bool:
    """Whether the model knows its training images nearly as well when they are mirrored, or else shifted."""
    x, y = images.seen.take(slice(MOVED_IMAGES))
    moved = shift(x, np.random.RandomState(0))
    for row in np.flatnonzero(np.isin(y, images.mirrored)):
        moved[row] = x[row, :, ::-1]
    kept = curve(model.run(moved), y).level() - stand_in.level()
    return kept >= KEPT_IF_AUGMENTED * (train.level() - stand_in.level())


def _in_points(train_accuracy: float, level: float, error: float) -> GapEstimate:
    reach = WIDENING * error * ndtri((1 + COVERAGE) / 2)
    gap, low, high = (100 * float(train_accuracy - ndtr(level + step)) for step in (0, reach, -reach))
    raised = max(0.0, -gap)  # no model is expected to do better on images that it has not seen
    return GapEstimate(gap + raised, low, high + raised, 100 * train_accuracy - (gap + raised))
