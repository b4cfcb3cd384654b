"""From what a submission is given, a Keras model and a tf.data.Dataset, to what a measure is written against."""

import functools
from typing import Iterator

import numpy as np
import tensorflow as tf

from ..arrays import Array
from ..examples import Examples, TrainingSet, is_training_set
from ..network import Network, is_network
from .kinds import KerasLayer, keras_kind
from .reading import read_as_written

READ_AT_ONCE = 256


class Streamed(TrainingSet):
    """A dataset of single pairs, which is never held in memory."""

    is_tf_data = True

    def __init__(self, pairs: tf.data.Dataset) -> None:
        super().__init__()
        self._pairs = pairs

    def blocks(self, count: int, size: int) -> Iterator[Examples]:
        return _blocks(self._pairs.take(count), size)

    def _labels(self) -> Array:
        return np.concatenate([y for _, y in _blocks(self._pairs, READ_AT_ONCE)])

    def _fill(self, chosen: Examples, positions: Array) -> None:
        stream = self._pairs.repeat().take(int(positions.max()) + 1)
        for number, block in enumerate(_blocks(stream, READ_AT_ONCE)):
            (rows,) = np.nonzero(positions // READ_AT_ONCE == number)
            chosen.x[rows], chosen.y[rows] = block.take(positions[rows] % READ_AT_ONCE)


def _blocks(pairs: tf.data.Dataset, size: int) -> Iterator[Examples]:
    return (Examples(np.asarray(x, np.float32), y.numpy()) for x, y in pairs.batch(size))


# A task's calls all get one dataset object, and so share what is drawn from it.
streamed = functools.lru_cache(maxsize=1)(Streamed)


def adapted(model: KerasLayer, dataset: tf.data.Dataset) -> "tuple[Network, TrainingSet]":
    training_set = dataset if is_training_set(dataset) else streamed(dataset)
    if is_network(model):
        return model, training_set
    probe = training_set.first(1 if keras_kind(model) == "Sequential" else 16).x
    return read_as_written(model, probe), training_set
