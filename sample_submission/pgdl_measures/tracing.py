"""Runs fused steps as traced graphs. The weights are an argument, so all models of an architecture share one graph."""

import functools
import hashlib
from typing import Any, Callable, Sequence

import numpy as np
import tensorflow as tf

from . import Tensor
from .fusion import Step

ALIGNMENT = 32  # values; TensorFlow copies a slice that starts elsewhere


def fingerprint(steps: "Sequence[Step] | None") -> object:
    """Equal for two translations only if they compute the same function."""
    if steps is None:
        return object()
    return _structure(steps), [hashlib.sha256(w.tobytes()).digest() for step in steps for w in step.weights]


def _structure(steps: Sequence[Step]) -> "tuple[Any, ...]":
    return tuple((step.operation, step.settings, tuple(w.shape for w in step.weights)) for step in steps)


def bind(steps: Sequence[Step], dtype: Any = tf.float32) -> Callable[[Tensor], Tensor]:
    """The steps as one function from float32 to float32, which computes in `dtype`."""
    return bind_stages(_only_stage, [steps], dtype)


def _only_stage(stages: "Sequence[Callable[[Tensor], Tensor]]", x: Tensor) -> Tensor:
    return stages[0](x)


def bind_stages(
    body: Callable[..., Tensor], stages: "Sequence[Sequence[Step]]", dtype: Any = tf.float32
) -> Callable[..., Tensor]:
    """`body(functions, *tensors)` as a function of the tensors. It gets a function for each stage."""
    structures = tuple(map(_structure, stages))
    # Each argument of a traced function costs time in every call, so the weights travel as one.
    pieces = [np.pad(w.ravel(), (0, -w.size % ALIGNMENT)) for steps in stages for s in steps for w in s.weights]
    packed = tf.cast(tf.constant(np.concatenate([np.zeros(0, np.float32), *pieces]), tf.float32), dtype)
    return lambda *tensors: _traced(body, structures, tuple((None, *t.shape[1:]) for t in tensors), dtype)(
        packed, *tensors
    )


@functools.lru_cache(maxsize=256)
def _traced(body: Callable[..., Tensor], structures: "tuple[Any, ...]", shapes: "tuple[Any, ...]", dtype: Any) -> Any:
    def run(packed: Tensor, *tensors: Tensor) -> Tensor:
        start = 0

        def next_weight(shape: "tuple[int, ...]") -> Tensor:
            nonlocal start
            size = int(np.prod(shape))
            weight = tf.stop_gradient(tf.reshape(tf.slice(packed, [start], [size]), shape))
            start += size + -size % ALIGNMENT
            return weight

        stages = [
            [Step(operation, settings, tuple(map(next_weight, weights))) for operation, settings, weights in structure]
            for structure in structures
        ]
        return body([functools.partial(_take_steps, steps, dtype) for steps in stages], *tensors)

    specs = [tf.TensorSpec([None], dtype), *map(tf.TensorSpec, shapes)]
    return tf.function(run, autograph=False).get_concrete_function(*specs)


def _take_steps(steps: Sequence[Step], dtype: Any, x: Tensor) -> Tensor:
    x = tf.cast(x, dtype)
    for operation, settings, weights in steps:
        x = operation(x, *weights, *settings)
    return tf.cast(x, tf.float32)
