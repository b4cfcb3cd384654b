"""Robustness to augmentations (Aithal, Kashyap and Subramanyam, arXiv 2101.06459)."""

from typing import Sequence

import numpy as np

from . import augment
from .arrays import Array
from .augment import BLOCK, Augmentation, compose
from .catalogue import PENALTIES
from .images.pipeline import first_images
from .interface import Network, TrainingSet, measure

Penalties = Sequence["tuple[Augmentation, float]"]

EXAMPLES = 201 * BLOCK


@measure
def robustness(
    model: Network,
    dataset: TrainingSet,
    penalties: Penalties,
    *,
    examples: int = EXAMPLES,
    unit_range: bool = False,
    seed: int = 0,
) -> float:
    """Minus the total that the model pays on the first `examples` images.

    For each augmentation it pays the penalty if an image's class changes, and otherwise the shift in that class's
    probability. `unit_range` takes the pixels to lie in [0, 1], without looking.
    """
    images = first_images(dataset, examples, unit_range, seed)
    augmented = images.map([augmentation for augmentation, _ in penalties], keep=not model.is_heavy)
    prices = np.array([penalty for _, penalty in penalties], float)

    def paid(logits: Sequence[Array]) -> Array:
        changes, shifts = disagreement(logits)
        return np.asarray(prices @ changes + shifts.sum(0))

    logits = model.predict([images.unchanged, *augmented], paid)
    return Itemised(-paid(logits).sum()).by(penalties, *disagreement(logits))


def disagreement(logits: Sequence[Array]) -> "tuple[Array, Array]":
    """For each pass after the first and each image: whether the class changes and, if not, its probability's shift."""
    classes = np.array([one.argmax(1) for one in logits])
    confidences = 1 / np.array([np.exp(one - one.max(1, keepdims=True)).sum(1, dtype=float) for one in logits])
    changes = classes[1:] != classes[0]
    return changes, ~changes * np.abs(confidences[1:] - confidences[0])


class Itemised(float):
    """A value with `details`, which the ingestion saves for the report and for `pgdl tune`."""

    def by(self, penalties: Penalties, changes: Array, shifts: Array) -> "Itemised":
        items = [
            {"name": compose(step).name, "penalty": float(penalty), "changes": int(changed), "shift": float(shift)}
            for (step, penalty), changed, shift in zip(penalties, changes.sum(1), shifts.sum(1))
        ]
        self.details = {"augmentations": items}
        return self


def submitted(number: int) -> Penalties:
    """The table of the runner-up's submission 1, 2 or 3."""
    return [(augment.named(name), row[number - 1]) for name, row in PENALTIES.items() if row[number - 1]]


@measure
def augmentations(model: Network, dataset: TrainingSet, *, examples: int = 12_864, seed: int = 0) -> float:
    """The runner-up's submission 3, made safe for pixels in any range."""
    return robustness(model, dataset, submitted(3), examples=examples, seed=seed)


@measure
def augmentations_1(model: Network, dataset: TrainingSet, *, seed: int = 0) -> float:
    """The runner-up's submission 1, with a virtual adversarial step.

    Its code was not released, so that step's size is ours. Assumes pixels in [0, 1].
    """
    return robustness(model, dataset, submitted(1), unit_range=True, seed=seed)


@measure
def augmentations_2(model: Network, dataset: TrainingSet, *, seed: int = 0) -> float:
    """The runner-up's submission 2.

    Its code was not released: the penalties are the paper's. Assumes pixels in [0, 1].
    """
    return robustness(model, dataset, submitted(2), unit_range=True, seed=seed)


@measure
def augmentations_3(model: Network, dataset: TrainingSet, *, seed: int = 0) -> float:
    """The runner-up's submission 3, which took second place.

    Assumes pixels in [0, 1]. The submitted code drew afresh for each model; here a seed gives every model the
    same images. It also dimmed grey images by 0.01% in converting them to RGB and back, which this does not.
    """
    return robustness(model, dataset, submitted(3), unit_range=True, seed=seed)
