"""Robustness to augmentations (Aithal, Kashyap and Subramanyam, arXiv 2101.06459)."""

import itertools
import os
from typing import Any, Iterable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from . import Dataset, Model, Tensor, augment
from .augment import BLOCK, Augmentation, Composition, compose
from .examples import first, once_per_task, require_images
from .fusion import translate
from .network import BATCH_SIZE, batches, frozen, steps_of
from .pixels import UNIT, PixelRange, pixel_range
from .precision import Outputs, audit_rows, is_wide, passes_audit, rough_pass
from .tracing import fingerprint

Penalties = Sequence["tuple[Augmentation, float]"]

EXAMPLES = 201 * BLOCK
KEPT_BYTES = 3 * 2**29  # of augmented images; beyond it they are made again for each model

_FLIP_SATURATION = compose(augment.flip, augment.saturation)
_TABLE: "list[tuple[Augmentation, tuple[int, int, int]]]" = [
    (augment.flip, (6, 6, 6)),
    (augment.saturation, (1, 1, 1)),
    (augment.crop_and_resize, (3, 2, 2)),
    (augment.sobel, (2, 3, 3)),
    (augment.brightness, (1, 1, 1)),
    (_FLIP_SATURATION, (12, 9, 12)),
    (augment.random_erasing, (0, 0, 2)),
    (augment.virtual_adversarial, (3, 0, 0)),
]
SUBMITTED = {number: [(a, row[number - 1]) for a, row in _TABLE if row[number - 1]] for number in (1, 2, 3)}


class Itemised(float):
    """A value with `details`, which the ingestion saves for the report and for `pgdl tune`."""

    details: Any


def augmentations(model: Model, dataset: Dataset, *, examples: int = 12_864, seed: int = 0) -> float:
    """The runner-up's submission 3, made safe for pixels in any range."""
    return robustness(model, dataset, SUBMITTED[3], examples=examples, seed=seed)


def augmentations_1(model: Model, dataset: Dataset, *, seed: int = 0) -> float:
    """The runner-up's submission 1, with a virtual adversarial step.

    Its code was not released, so that step's size is ours. Assumes pixels in [0, 1].
    """
    return robustness(model, dataset, SUBMITTED[1], pixels=UNIT, seed=seed)


def augmentations_2(model: Model, dataset: Dataset, *, seed: int = 0) -> float:
    """The runner-up's submission 2.

    Its code was not released: the penalties are the paper's. Assumes pixels in [0, 1].
    """
    return robustness(model, dataset, SUBMITTED[2], pixels=UNIT, seed=seed)


def augmentations_3(model: Model, dataset: Dataset, *, seed: int = 0) -> float:
    """The runner-up's submission 3, which took second place.

    Assumes pixels in [0, 1]. The submitted code drew afresh for each model; here a seed gives every model the
    same images. It also dimmed grey images by 0.01% in converting them to RGB and back, which this does not.
    """
    return robustness(model, dataset, SUBMITTED[3], pixels=UNIT, seed=seed)


def robustness(
    model: Model,
    dataset: Dataset,
    penalties: Penalties,
    *,
    examples: int = EXAMPLES,
    pixels: "PixelRange | None" = None,
    batch_size: "int | None" = None,
    seed: int = 0,
) -> float:
    """Minus the total that the model pays on the first `examples` images. `batch_size` affects only speed."""
    require_images(dataset, "robustness to augmentations")
    pixels = pixels or pixel_range(dataset, examples)
    images = _augmented_images(dataset, examples, pixels, seed)
    layers = steps_of(model)
    steps = translate(layers)
    predict, kept = frozen(layers, steps), images.outputs_of(fingerprint(steps))
    # Small batches keep a narrow network in one core's cache. Threads and wide kernels have a cost for each batch.
    one_thread = os.environ.get("TF_NUM_INTRAOP_THREADS") == "1"
    batch_size = batch_size or (BLOCK if one_thread and not is_wide(steps) else BATCH_SIZE)
    table = [(compose(augmentation), float(penalty)) for augmentation, penalty in penalties]
    prices = np.array([penalty for _, penalty in table])

    def paid(changes: "np.ndarray", shifts: "np.ndarray") -> "np.ndarray":
        return np.asarray(prices @ changes + shifts.sum(0))

    def plain_pass(inputs: Iterable[Tensor]) -> Outputs:
        logits = np.concatenate([predict(batch) for batch in inputs])
        return Outputs(logits, logits[audit_rows(len(logits))])

    for run in filter(None, [rough_pass(steps, predict, images.count), plain_pass]):
        passes = []
        for augmentation in map(images.simplified, [compose(), *(a for a, _ in table)]):
            key = augmentation, run is plain_pass
            if key not in kept:
                kept[key] = run(_joined(images.blocks(augmentation, model), batch_size))
            passes.append(kept[key])
        (changes, shifts), audited = (disagreement(np.array(logits)) for logits in zip(*passes))
        if passes_audit(paid(changes, shifts), paid(*audited)):
            break
    value = Itemised(-paid(changes, shifts).sum())
    value.details = {
        "augmentations": [
            {"name": augmentation.name, "penalty": penalty, "changes": int(changed.sum()), "shift": float(shift.sum())}
            for (augmentation, penalty), changed, shift in zip(table, changes, shifts)
        ]
    }
    return value


def _joined(blocks: Iterable[Tensor], batch_size: int) -> Iterator[Tensor]:
    """Into batches of that size, rounded up to whole blocks."""
    remaining = iter(blocks)
    for block in remaining:
        others = list(itertools.islice(remaining, (batch_size - 1) // BLOCK))
        yield tf.concat([block, *others], 0) if others else block


def disagreement(logits: "np.ndarray") -> "tuple[np.ndarray, np.ndarray]":
    """For each image and each pass after the first: whether the class changes and, if not, its probability's shift."""
    classes = logits.argmax(-1)
    confidences = 1 / np.exp(logits - logits.max(-1, keepdims=True)).sum(-1, dtype=float)
    changes = classes[1:] != classes[0]
    return changes, ~changes * np.abs(confidences[1:] - confidences[0])


class AugmentedImages:
    """A task's images under any augmentation. Those that need no model are made once, if they fit in memory."""

    def __init__(self, dataset: Dataset, count: int, pixels: PixelRange, seed: int) -> None:
        self._pixels, self._seed = pixels, seed
        self._shape = first(dataset, 1).x.shape[1:]
        self._kept: "dict[Composition, list[Tensor]]" = {}
        self._outputs: "tuple[object, dict[object, Outputs]]" = (None, {})
        self._stream = dataset.take(count).batch(BLOCK)
        fitting = KEPT_BYTES // (4 * int(np.prod(self._shape)))
        self.count = 0
        originals: "list[Tensor]" = []
        for x, _ in self._stream:
            self.count += len(x)
            originals = [*originals, x] if self.count <= fitting else []
        self._room = fitting // self.count
        if originals:
            self._kept[compose()] = originals

    def simplified(self, augmentation: Composition) -> Composition:
        """Without the steps that cannot change these images, so that equal passes are made once."""
        grey = self._shape[-1] < 3
        return compose(*(step for step in augmentation.steps if not (grey and step is augment.saturation)))

    def outputs_of(self, identity: object) -> "dict[object, Outputs]":
        """A place for the latest model's outputs, so that several tables on one model share their passes."""
        if identity != self._outputs[0]:
            self._outputs = identity, {}
        return self._outputs[1]

    def blocks(self, augmentation: Composition, model: Model) -> Iterable[Tensor]:
        if augmentation in self._kept:
            return self._kept[augmentation]
        originals = self._kept.get(compose()) or (x for x, _ in self._stream)
        if not augmentation.steps:
            return originals
        draws, pixels = augmentation.draws(self.count, self._seed), self._pixels
        layers = steps_of(model) if pixels == UNIT else [pixels.from_unit, *steps_of(model)]
        blocks: Iterable[Tensor] = (
            pixels.from_unit(augmentation(pixels.to_unit(x), tf.constant(draws[rows]), layers))
            for rows, x in zip(batches(self.count, BLOCK), originals)
        )
        if not augmentation.needs_model and len(self._kept) < self._room:
            blocks = self._kept[augmentation] = list(blocks)
        return blocks


_augmented_images = once_per_task(AugmentedImages)
