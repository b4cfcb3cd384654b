"""Runs steps as traced graphs. The weights are an argument, so all models of an architecture share one graph."""

import functools
from typing import Callable, Hashable, Sequence, Tuple, cast

import numpy as np

from ..arrays import Array
from ..lazy import Tensor, tf
from .foreign import Foreign, is_foreign
from .steps import Step, take

ALIGNMENT = 32  # values; TensorFlow copies a slice that starts elsewhere
MOST_GRAPHS = 1024

Shapes = Tuple[Tuple[int, ...], ...]
Input = Tuple[Tuple[int, ...], "tf.DType"]  # of one example

_shared_graphs: "dict[Hashable, Callable[..., Tensor]]" = {}


def forward(steps: Sequence[Step], weights: Sequence[Tensor], x: Tensor) -> Tensor:
    """From float32 to float32, in the weights' precision."""
    return tf.cast(take(steps, weights, tf.cast(x, weights[0].dtype) if weights else x), tf.float32)


def bind(
    steps: Sequence[Step],
    weights: Sequence[Array],
    body: Callable[..., Tensor] = forward,
    dtype: str = "float32",
) -> Callable[..., Tensor]:
    """`body(steps, weights, *tensors)` as a function of the tensors."""
    # Each argument of a traced function costs time in every call, so the weights travel as one.
    shapes = tuple(weight.shape for weight in weights)
    starts = _starts(shapes)
    joined = np.zeros(starts[-1], np.float32)
    for start, weight in zip(starts, weights):
        joined[start : start + weight.size] = weight.ravel()
    packed = tf.cast(tf.constant(joined), dtype)

    foreign = [step.operation for step in steps if isinstance(step.operation, Foreign)]
    # A graph that holds a model's own layer serves no other model, and goes when that layer does.
    graphs = foreign[0].graphs if foreign else _shared_graphs

    @functools.lru_cache(maxsize=None)
    def graph(*inputs: Input) -> Callable[..., Tensor]:
        key = body, tuple(steps), shapes, dtype, inputs
        if key not in graphs:
            if len(graphs) == MOST_GRAPHS:
                del graphs[next(iter(graphs))]
            graphs[key] = _traced(*key)
        return graphs[key]

    return lambda *tensors: graph(*((tuple(t.shape)[1:], t.dtype) for t in tensors))(packed, *tensors)


def _starts(shapes: Shapes) -> "list[int]":
    """Where each weight starts, and where the last one ends."""
    starts = [0]
    for shape in shapes:
        size = functools.reduce(int.__mul__, shape, 1)
        starts.append(starts[-1] + size + -size % ALIGNMENT)
    return starts


def _traced(
    body: Callable[..., Tensor], steps: Sequence[Step], shapes: Shapes, dtype: str, inputs: Sequence[Input]
) -> Callable[..., Tensor]:
    def run(packed: Tensor, *tensors: Tensor) -> Tensor:
        slices = (tf.slice(packed, [start], [int(np.prod(shape))]) for start, shape in zip(_starts(shapes), shapes))
        return body(steps, [tf.stop_gradient(tf.reshape(*pair)) for pair in zip(slices, shapes)], *tensors)

    specs = [tf.TensorSpec((None, *shape), kind) for shape, kind in inputs]
    try:
        traced = tf.function(run, autograph=False).get_concrete_function(tf.TensorSpec([None], dtype), *specs)
        return cast(Callable[..., Tensor], traced)
    except Exception:
        if not any(map(is_foreign, steps)):
            raise
        return run  # a user's layer may need the tensors' values, and has passed the check without a graph
