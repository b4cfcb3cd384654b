"""Augments a task's images: a submission's in a tf.data pipeline, and others with NumPy.

What needs no model is made once, if it fits in memory.
"""

import functools
import itertools
import weakref
from typing import Iterable, Iterator, Sequence

import numpy as np

from ..arrays import Array, batches
from ..augment import BLOCK, Augmentation, Composition, compose, saturation
from ..examples import TrainingSet, once_per_task
from ..lazy import Tensor, tf
from ..network import Network
from ..passes import Draft, Pass
from .pixels import UNIT, extremes_of, from_unit_range

KEPT_BYTES = 3 * 2**29  # of images; beyond it they are made again for each model


class Images:
    """The first `count` images of a training set, in blocks."""

    def __init__(self, dataset: TrainingSet, count: int, unit_range: bool, seed: int) -> None:
        dataset.require_images("robustness to augmentations")
        one = dataset.first(1).x
        # Weakly, so that a finished task's images are freed at once.
        self._dataset, self._shape, self._seed = weakref.proxy(dataset), one.shape[1:], seed
        self._kept: "dict[Composition, list[Array]]" = {}
        self._passes: "dict[Composition, Pass]" = {}
        self.count, fitting = 0, KEPT_BYTES // one.nbytes
        originals: "list[Array]" = []
        extremes = []
        for x, _ in dataset.blocks(count, BLOCK):
            self.count += len(x)
            originals = [*originals, x] if self.count * one.nbytes <= min(KEPT_BYTES, dataset.room) else []
            extremes += [] if unit_range else [extremes_of(x)]
        if originals:
            self._kept[compose()] = originals
        self._room = fitting // self.count if originals else 0
        self._from_unit = UNIT if unit_range else from_unit_range(extremes)
        (self.unchanged,) = self.map([compose()])

    def map(self, augmentations: Sequence[Augmentation], keep: bool = True) -> "list[Pass]":
        """A pass over the images for each augmentation. Equal passes are one object, and so are run once.

        With `keep`, the augmented images stay in memory for the next model.
        """
        wanted = list(map(self._simplified, augmentations))
        new = [steps for steps in dict.fromkeys(wanted) if steps not in self._kept and not steps.needs_model]
        new = new[: max(0, self._room - len(self._kept))] if keep else []
        if new:
            made = [[np.ascontiguousarray(draft()) for draft in drafts] for drafts in self.versions(new, None)]
            self._kept.update(zip(new, map(list, zip(*made))))
        return [self._passes.setdefault(steps, _Augmented(self, steps)) for steps in wanted]

    def versions(self, augmentations: Sequence[Composition], model: "Network | None") -> "Iterator[list[Draft]]":
        """Each block under all the augmentations, so that it is read once."""
        to_make = [steps for steps in augmentations if steps.steps and steps not in self._kept]
        traced = [steps for steps in to_make if steps.can_be_traced and self._dataset.is_tf_data]
        draws = {steps: steps.draws(self.count, self._seed) for steps in to_make}
        network = model and model.after(self._from_unit)

        def augmented(steps: Composition, block: Array, rows: slice) -> Array:
            return self._from_unit(steps(self._from_unit.undo(block), draws[steps][rows], network))

        blocks = zip(batches(self.count, BLOCK), self._originals(), self._through_pipeline(traced))
        for number, (rows, block, piped) in enumerate(blocks):
            ready = {compose(): block, **{steps: kept[number] for steps, kept in self._kept.items()}}
            ready.update(zip(traced, piped))
            # A user's code and the model may not be safe in another thread.
            ready.update({steps: augmented(steps, block, rows) for steps in to_make if not steps.can_be_traced})
            yield [
                functools.partial(np.asarray, ready[steps])
                if steps in ready
                else functools.partial(augmented, steps, block, rows)
                for steps in augmentations
            ]

    def _through_pipeline(self, augmentations: Sequence[Composition]) -> "Iterator[list[Array]]":
        """One pipeline serves all the augmentations, since each costs 0.1 s to start."""
        if not augmentations:
            yield from itertools.repeat([])
        waiting = [map(self._from_unit.undo, self._originals())]
        draws = tf.data.Dataset.from_tensor_slices(tuple(a.draws(self.count, self._seed) for a in augmentations))

        @tf.autograph.experimental.do_not_convert
        def augmented(*draws: Tensor) -> "tuple[Tensor, ...]":
            # Not from_generator, which retunes the process's malloc and so slows every later pass by a third.
            block = tf.numpy_function(lambda: next(waiting[0]), [], tf.float32)
            block.set_shape((None, *self._shape))
            return tuple(augmentation(block, its_draws) for augmentation, its_draws in zip(augmentations, draws))

        try:
            for versions in draws.batch(BLOCK).map(augmented):
                yield [self._from_unit(np.asarray(block)) for block in versions]
        finally:
            waiting.clear()  # TensorFlow never lets go of the function

    def _originals(self) -> Iterable[Array]:
        return self._kept.get(compose()) or (x for x, _ in self._dataset.blocks(self.count, BLOCK))

    def _simplified(self, augmentation: Augmentation) -> Composition:
        """Without the steps that cannot change these images."""
        grey = self._shape[-1] < 3
        return compose(*(step for step in compose(augmentation).steps if not (grey and step is saturation)))


class _Augmented(Pass):
    def __init__(self, images: Images, augmentation: Composition) -> None:
        super().__init__()
        self.count, self._images, self._augmentation = images.count, weakref.proxy(images), augmentation

    def in_turn(self, passes: "Sequence[_Augmented]", network: Network) -> Iterator[Draft]:  # type: ignore[override]
        blocks = self._images.versions([one._augmentation for one in passes], network)
        for drafts in blocks:
            for alike in zip(drafts, *itertools.islice(blocks, (network.batch_size - 1) // BLOCK)):
                yield functools.partial(_joined, alike)


def _joined(drafts: Sequence[Draft]) -> Array:
    return np.concatenate([draft() for draft in drafts]) if len(drafts) > 1 else drafts[0]()


first_images = once_per_task(Images)
