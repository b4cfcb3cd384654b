"""All that a measure sees of the training set. What is drawn from it is kept for the task's other models."""

import functools
import weakref
from typing import Callable, Hashable, Iterator, NamedTuple, TypeVar, Union, cast

import numpy as np

from . import Unsuitable
from .arrays import Array, batches

Function = TypeVar("Function", bound=Callable[..., object])
MAX_BYTES = 16 * 2**30  # of examples at once


class Examples(NamedTuple):
    x: Array  # float32; images are shaped (count, height, width, channels)
    y: Array  # class numbers

    def take(self, rows: Union[Array, slice]) -> "Examples":
        return Examples(self.x[rows], self.y[rows])


class Selection:
    """Some examples, which are read as they are needed if they are too many to hold."""

    def __init__(self, dataset: "TrainingSet", positions: Array) -> None:
        self._dataset, self._positions = weakref.proxy(dataset), positions
        fits = len(positions) * dataset.first(1).x.nbytes <= dataset.room
        self._held = dataset.at(positions) if fits else None
        self.y = self._held.y if self._held else dataset.labels()[positions % dataset.size()]

    def take(self, rows: Union[Array, slice]) -> Examples:
        return self._held.take(rows) if self._held else cast(Examples, self._dataset.at(self._positions[rows]))

    def blocks(self, size: int) -> Iterator[Examples]:
        return map(self.take, batches(len(self.y), size))


def once_per_task(function: Function) -> Function:
    """Keep the results of `function(dataset, *hashable)` for as long as the dataset lives: examples, if it has room."""

    @functools.wraps(function)
    def remembering(dataset: "TrainingSet", *arguments: Hashable) -> object:
        if (function, arguments) in dataset.kept:
            return dataset.kept[function, arguments]
        result = function(dataset, *arguments)
        if not isinstance(result, Examples) or result.x.nbytes <= dataset.room:
            dataset.kept[function, arguments] = result
        return result

    return cast(Function, remembering)


class TrainingSet:
    """Examples in a fixed order. A source implements `blocks`, `_labels` and `_fill`."""

    room = MAX_BYTES  # bytes for each set of examples that is kept; fewer where reading again is cheap
    is_tf_data = False

    def __init__(self) -> None:
        self.kept: "dict[Hashable, object]" = {}

    def blocks(self, count: int, size: int) -> Iterator[Examples]:
        """The first `count` examples, or all if there are fewer, `size` at a time."""
        raise NotImplementedError

    @once_per_task
    def first(self, count: int) -> Examples:
        for examples in self.blocks(count, count):
            return examples
        raise Unsuitable("the dataset is empty")

    @once_per_task
    def labels(self) -> Array:
        self.first(1)  # refuses an empty dataset
        return self._labels()

    def size(self) -> int:
        return len(self.labels())

    def at(self, positions: Array) -> Examples:
        """The examples at these positions of the endlessly repeated dataset."""
        one = self.first(1)
        if len(positions) * one.x.nbytes > MAX_BYTES:
            raise Unsuitable(f"this measure takes {len(positions):,} examples at once, over {MAX_BYTES >> 30} GiB")
        chosen = Examples(*(np.empty((len(positions), *array.shape[1:]), array.dtype) for array in one))
        self._fill(chosen, positions)
        return chosen

    @once_per_task
    def selection(self, count: int, seed: int) -> Selection:
        """Up to `count` examples from the whole dataset, in random order, without replacement."""
        return Selection(self, np.random.RandomState(seed).permutation(self.size())[:count])

    def sample(self, count: int, seed: int) -> Examples:
        """The same, all at once."""
        return self.selection(count, seed).take(slice(None))

    @once_per_task
    def shuffled(self, count: int, buffer: int, seed: int) -> Examples:
        """What `dataset.repeat().shuffle(buffer).take(count)` draws, as the 2020 entries did."""
        return self.at(buffered_shuffle(count, buffer, np.random.RandomState(seed)))

    def require_images(self, what: str) -> None:
        shape = self.first(1).x.shape[1:]
        if len(shape) != 3:
            raise Unsuitable(f"{what} needs images shaped (height, width, channels), but the inputs are shaped {shape}")

    def _labels(self) -> Array:
        raise NotImplementedError

    def _fill(self, chosen: Examples, positions: Array) -> None:
        raise NotImplementedError


def is_training_set(thing: object) -> bool:
    return hasattr(thing, "require_images")


def buffered_shuffle(count: int, buffer: int, random: np.random.RandomState) -> Array:
    waiting = np.arange(buffer)
    drawn = np.empty(count, int)
    for step, slot in enumerate(random.randint(buffer, size=count)):
        drawn[step], waiting[slot] = waiting[slot], buffer + step
    return drawn


def class_members(y: Array) -> "list[Array]":
    """The positions of each class that occurs."""
    return [np.flatnonzero(y == label) for label in np.unique(y)]


def classmates(y: Array, random: np.random.RandomState) -> Array:
    """For each example, another of its class; itself if it is alone."""
    partners = np.arange(len(y))
    for members in class_members(y):
        ring = random.permutation(members)
        partners[ring] = np.roll(ring, 1)
    return partners
