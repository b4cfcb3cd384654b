"""A model as plain operations on tensors, whose weights are arguments."""

import functools
import sys
from collections import Counter
from typing import Callable, Hashable, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from ..arrays import Array
from ..lazy import Tensor, tf
from ..weights import scale_and_shift

Strides = Tuple[int, int]


class Step(NamedTuple):
    """`operation(*settings, *inputs, *weights)`. Values and weights go by number; an absent weight is None."""

    operation: Callable[..., Tensor]
    settings: Tuple[Hashable, ...] = ()
    weights: Tuple[Optional[int], ...] = ()
    inputs: Tuple[int, ...] = ()
    output: int = 0


def take(steps: Sequence[Step], weights: Sequence[Tensor], x: Tensor) -> Tensor:
    """Run steps that need no value from before them but `x`."""
    values = {steps[0].inputs[0]: x} if steps else {}
    last_reader = {value: step for step in steps for value in step.inputs}
    for step in steps:
        arguments = [values[value] for value in step.inputs] + [None if i is None else weights[i] for i in step.weights]
        x = values[step.output] = step.operation(*step.settings, *arguments)
        for value in set(step.inputs):
            if last_reader[value] is step:
                del values[value]
    return x


def sole_sources(steps: Sequence[Step]) -> "dict[int, Step]":
    """For each value that only one step reads, the step that makes it."""
    readers = Counter(value for step in steps for value in step.inputs)
    return {step.output: step for step in steps if readers[step.output] == 1}


def scaled_source(step: Step, sources: "dict[int, Step]") -> Optional[Step]:
    """The step before this one that a scale for each channel can move back to. `sources` are the sole ones."""
    source = sources.get(step.inputs[0])
    while source and source.operation in (same, relu, pool, global_average, pad):
        source = sources.get(source.inputs[0])
    return source


def folded(steps: Sequence[Step], weights: Sequence[Array]) -> "tuple[list[Step], list[Array]]":
    """The same function, with each batch norm joined to the kernel before it, and only the weights that it needs."""
    sources = sole_sources(steps)
    bound = {step.output: (step, [None if i is None else weights[i] for i in step.weights]) for step in steps}
    for step in steps:
        if step.operation is batch_norm:
            scale, shift = scale_and_shift(*step.settings, *bound[step.output][1])  # type: ignore[arg-type]
            source = sources.get(step.inputs[0])
            if source and source.operation in (convolve, dense):
                kernel, bias = bound.pop(source.output)[1]
                bias = shift if bias is None else bias * scale + shift
                bound[step.output] = source._replace(output=step.output), [kernel * scale, bias]
            else:
                bound[step.output] = step._replace(operation=affine, settings=()), [scale, shift]
    new_steps, needed = [], []  # type: list[Step], list[Array]
    for step, values in bound.values():
        present = [value for value in values if value is not None]  # only a last one, the bias, can be absent
        new_steps.append(step._replace(weights=tuple(range(len(needed), len(needed) + len(present)))))
        needed += present
    return new_steps, needed


@functools.lru_cache(maxsize=None)
def on_modern_cpu() -> bool:
    """Whoever may have a GPU imports TensorFlow before any step is taken."""
    if "tensorflow" not in sys.modules:
        return True
    return tuple(map(int, tf.version.VERSION.split(".")[:2])) >= (2, 16) and not tf.config.list_physical_devices("GPU")


def convolve(strides: Strides, padding: str, x: Tensor, kernel: Tensor, bias: "Tensor | None" = None) -> Tensor:
    return _biased(tf.nn.conv2d(x, kernel, list(strides), padding), bias)


def dense(x: Tensor, kernel: Tensor, bias: "Tensor | None" = None) -> Tensor:
    return _biased(tf.matmul(x, kernel), bias)


def _biased(x: Tensor, bias: "Tensor | None") -> Tensor:
    return x if bias is None else tf.nn.bias_add(x, bias)


def batch_norm(epsilon: float, x: Tensor, *weights: Tensor) -> Tensor:
    return affine(x, *scale_and_shift(epsilon, *weights))


def affine(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return x * scale + shift


def relu(x: Tensor) -> Tensor:
    return tf.nn.relu(x)


def pool(is_max: bool, size: Strides, strides: Strides, padding: str, x: Tensor) -> Tensor:
    return (tf.nn.max_pool2d if is_max else tf.nn.avg_pool2d)(x, size, strides, padding)


def global_average(keep_axes: bool, x: Tensor) -> Tensor:
    return tf.reduce_mean(x, (1, 2), keep_axes)


def pad(padding: Tuple[Strides, Strides], x: Tensor) -> Tensor:
    return tf.pad(x, [(0, 0), *padding, (0, 0)])


def add(*terms: Tensor) -> Tensor:
    return sum(terms[1:], terms[0])


def flatten(x: Tensor) -> Tensor:
    return tf.reshape(x, [-1, int(np.prod(x.shape[1:]))])


def same(x: Tensor) -> Tensor:
    return x


def pick(index: int, results: Sequence[Tensor]) -> Tensor:
    return results[index]
