"""Chooses training examples. The dataset is streamed, and what is chosen is kept for the task's other models."""

import functools
from typing import Any, Callable, NamedTuple, TypeVar, cast

import numpy as np

from . import Dataset, Unsuitable

Function = TypeVar("Function", bound=Callable[..., Any])
READ_AT_ONCE = 256

_kept: "dict[Any, Any]" = {}


class Examples(NamedTuple):
    x: "np.ndarray"
    y: "np.ndarray"

    def take(self, rows: Any) -> "Examples":
        return Examples(self.x[rows], self.y[rows])


def once_per_task(function: Function) -> Function:
    """Keep the results of `function(dataset, *hashable)` until another dataset comes."""

    @functools.wraps(function)
    def remembering(dataset: Dataset, *arguments: Any) -> Any:
        if _kept.get("dataset") is not dataset:
            forget_task()
            _kept["dataset"] = dataset
        if (function, arguments) not in _kept:
            _kept[function, arguments] = function(dataset, *arguments)
        return _kept[function, arguments]

    return cast(Function, remembering)


def forget_task() -> None:
    _kept.clear()


@once_per_task
def first(dataset: Dataset, count: int) -> Examples:
    """The first `count` examples, or all if there are fewer."""
    for x, y in dataset.take(count).batch(count):
        return Examples(x.numpy(), y.numpy())
    raise Unsuitable("the dataset is empty")


def require_images(dataset: Dataset, what: str) -> None:
    shape = first(dataset, 1).x.shape[1:]
    if len(shape) != 3:
        raise Unsuitable(f"{what} needs images shaped (height, width, channels), but the inputs are shaped {shape}")


def at(dataset: Dataset, positions: "np.ndarray") -> Examples:
    """The examples at these positions of the endlessly repeated dataset."""
    chosen = Examples(*(np.empty((len(positions), *a.shape[1:]), a.dtype) for a in first(dataset, 1)))
    stream = dataset.repeat().take(int(positions.max()) + 1).batch(READ_AT_ONCE)
    for number, (x, y) in enumerate(stream):
        (rows,) = np.nonzero(positions // READ_AT_ONCE == number)
        if len(rows):
            within = positions[rows] % READ_AT_ONCE
            chosen.x[rows], chosen.y[rows] = x.numpy()[within], y.numpy()[within]
    return chosen


@once_per_task
def labels(dataset: Dataset) -> "np.ndarray":
    first(dataset, 1)  # refuses an empty dataset
    return np.concatenate([y.numpy() for _, y in dataset.batch(READ_AT_ONCE)])


@once_per_task
def sample(dataset: Dataset, count: int, seed: int) -> Examples:
    """Up to `count` examples from the whole dataset, in random order, without replacement."""
    return at(dataset, np.random.RandomState(seed).permutation(len(labels(dataset)))[:count])


@once_per_task
def shuffled(dataset: Dataset, count: int, buffer: int, seed: int) -> Examples:
    """What `dataset.repeat().shuffle(buffer).take(count)` draws, as the 2020 entries did."""
    return at(dataset, buffered_shuffle(count, buffer, np.random.RandomState(seed)))


def buffered_shuffle(count: int, buffer: int, random: "np.random.RandomState") -> "np.ndarray":
    waiting = np.arange(buffer)
    drawn = np.empty(count, int)
    for step, slot in enumerate(random.randint(buffer, size=count)):
        drawn[step], waiting[slot] = waiting[slot], buffer + step
    return drawn


def class_members(y: "np.ndarray") -> "list[np.ndarray]":
    """The positions of each class that occurs."""
    return [np.flatnonzero(y == label) for label in np.unique(y)]


def classmates(y: "np.ndarray", random: "np.random.RandomState") -> "np.ndarray":
    """For each example, another of its class; itself if it is alone."""
    partners = np.arange(len(y))
    for members in class_members(y):
        ring = random.permutation(members)
        partners[ring] = np.roll(ring, 1)
    return partners


def mix(these: "np.ndarray", those: "np.ndarray", share_of_those: Any) -> "np.ndarray":
    """`share_of_those` is a number, or one for each row."""
    share = np.reshape(share_of_those, (-1,) + (1,) * (these.ndim - 1)).astype(np.float32)
    return np.asarray(these + share * (those - these))
