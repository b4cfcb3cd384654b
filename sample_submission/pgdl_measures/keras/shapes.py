"""The shape of one example after each plain step, without running it."""

from typing import Dict, Sequence, Tuple

import numpy as np

from ..arrays import Array
from . import steps as plain
from .steps import Step, Strides

Shape = Tuple[int, ...]


def shapes_of(steps: Sequence[Step], weights: Sequence[Array], shape: Shape) -> Dict[int, Shape]:
    """Of each value, given that of the input."""
    shapes = {steps[0].inputs[0]: shape}
    for step in steps:
        shapes[step.output] = shape_after(step, weights, shapes[step.inputs[0]])
    return shapes


def shape_after(step: Step, weights: Sequence[Array], shape: Shape) -> Shape:
    operation = step.operation
    if operation in (plain.convolve, plain.pool):
        size, strides, padding = window_of(step, weights)
        reach = (1, 1) if padding == "SAME" else size
        sides = [(side - one) // stride + 1 for side, one, stride in zip(shape, reach, strides)]
        return (*sides, shape[-1] if operation is plain.pool else kernel_of(step, weights).shape[-1])
    if operation is plain.dense:
        return (*shape[:-1], kernel_of(step, weights).shape[-1])
    if operation is plain.pad:
        return (*(np.array(step.settings[0]).sum(1) + shape[:2]).tolist(), shape[-1])
    if operation is plain.global_average:
        return (1, 1, shape[-1]) if step.settings[0] else shape[-1:]
    return (int(np.prod(shape)),) if operation is plain.flatten else shape


def window_of(step: Step, weights: Sequence[Array]) -> "tuple[Strides, Strides, str]":
    """The size, strides and padding of a convolution or a pooling."""
    size = step.settings[1] if step.operation is plain.pool else kernel_of(step, weights).shape[:2]
    return (size, *step.settings[-2:])  # type: ignore[return-value]


def kernel_of(step: Step, weights: Sequence[Array]) -> Array:
    return weights[step.weights[0] or 0]
