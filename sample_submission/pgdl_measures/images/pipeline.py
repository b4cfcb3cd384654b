"""The tf.data pipeline that augments a task's images. What needs no model is made once, if it fits in memory."""

import itertools
import weakref
from typing import Iterable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from ..arrays import Array, batches
from ..augment import BLOCK, Augmentation, Composition, compose, saturation
from ..examples import TrainingSet, once_per_task
from ..network import Network, Pass
from .pixels import UNIT, from_unit_range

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
        for x, _ in dataset.blocks(count, BLOCK):
            self.count += len(x)
            originals = [*originals, x] if self.count <= fitting else []
        if originals:
            self._kept[compose()] = originals
        self._room = fitting // self.count
        self._from_unit = UNIT if unit_range else from_unit_range(self._originals())
        (self.unchanged,) = self.map([compose()])

    def map(self, augmentations: Sequence[Augmentation], keep: bool = True) -> "list[Pass]":
        """A pass over the images for each augmentation. Equal passes are one object, and so are run once.

        With `keep`, the augmented images stay in memory for the next model.
        """
        wanted = list(map(self._simplified, augmentations))
        new = [steps for steps in dict.fromkeys(wanted) if steps not in self._kept and not steps.needs_model]
        new = new[: max(0, self._room - len(self._kept))] if keep else []
        traced = [steps for steps in new if steps.can_be_traced]
        if traced:
            self._kept.update(zip(traced, map(list, zip(*self._through_pipeline(traced)))))
        self._kept.update({steps: list(self._eagerly(steps)) for steps in new if steps not in traced})
        return [self._passes.setdefault(steps, _Augmented(self, steps)) for steps in wanted]

    def blocks(self, augmentation: Composition, model: Network) -> Iterable[Array]:
        if not augmentation.steps:
            return self._originals()
        if augmentation in self._kept:
            return self._kept[augmentation]
        if augmentation.can_be_traced:
            return (block for (block,) in self._through_pipeline([augmentation]))
        return self._eagerly(augmentation, model.after(self._from_unit))

    def _through_pipeline(self, augmentations: Sequence[Composition]) -> "Iterator[list[Array]]":
        """Each block under all the augmentations. One pipeline serves them all, since each costs 0.1 s to start."""
        waiting = [self._unit_blocks()]
        draws = tf.data.Dataset.from_tensor_slices(tuple(a.draws(self.count, self._seed) for a in augmentations))

        @tf.autograph.experimental.do_not_convert
        def augmented(*draws: tf.Tensor) -> "tuple[tf.Tensor, ...]":
            # Not from_generator, which retunes the process's malloc and so slows every later pass by a third.
            block = tf.numpy_function(lambda: next(waiting[0]), [], tf.float32)
            block.set_shape((None, *self._shape))
            return tuple(augmentation(block, its_draws) for augmentation, its_draws in zip(augmentations, draws))

        try:
            for versions in draws.batch(BLOCK).map(augmented):
                yield [self._from_unit(np.asarray(block)) for block in versions]
        finally:
            waiting.clear()  # TensorFlow never lets go of the function

    def _eagerly(self, augmentation: Composition, model: "Network | None" = None) -> Iterator[Array]:
        draws = augmentation.draws(self.count, self._seed)
        for rows, block in zip(batches(self.count, BLOCK), self._unit_blocks()):
            yield self._from_unit(np.asarray(augmentation(tf.constant(block), tf.constant(draws[rows]), model)))

    def _originals(self) -> Iterable[Array]:
        return self._kept.get(compose()) or (x for x, _ in self._dataset.blocks(self.count, BLOCK))

    def _unit_blocks(self) -> Iterator[Array]:
        return map(self._from_unit.undo, self._originals())

    def _simplified(self, augmentation: Augmentation) -> Composition:
        """Without the steps that cannot change these images."""
        grey = self._shape[-1] < 3
        return compose(*(step for step in compose(augmentation).steps if not (grey and step is saturation)))


class _Augmented(Pass):
    def __init__(self, images: Images, augmentation: Composition) -> None:
        super().__init__()
        self.count, self._images, self._augmentation = images.count, weakref.proxy(images), augmentation

    def batches(self, network: Network) -> Iterator[Array]:
        blocks = iter(self._images.blocks(self._augmentation, network))
        for block in blocks:
            others = list(itertools.islice(blocks, (network.batch_size - 1) // BLOCK))
            yield np.concatenate([block, *others]) if others else block


first_images = once_per_task(Images)
