"""Declares the role of each weight of a Keras model."""

from typing import Iterator, Optional, Sequence

import numpy as np
import tensorflow as tf

from .. import Unsuitable
from ..arrays import Array
from ..weights import BatchNorm, Kernel, Weights
from .foreign import Foreign
from .graph import Call
from .kinds import KerasLayer, inherits, is_channels_first, with_inner_layers
from .steps import scaled_source, sole_sources
from .translation import batch_norm_variables, normalises_last_axis


def declare(
    model: KerasLayer, calls: Sequence[Call], variables: Sequence[tf.Variable], values: Sequence[Array]
) -> Optional[Weights]:
    """None if some weight is out of our reach."""
    operations = [step.operation for call in calls for step in call.steps]
    if not all(operation.takes_all_weights for operation in operations if isinstance(operation, Foreign)):
        return None
    numbers = {id(variable): number for number, variable in enumerate(variables)}
    layers = {id(part): part for call in calls for part in with_inner_layers(call.layer)}
    norms = {key: _batch_norm(part, numbers) for key, part in layers.items() if inherits(part, "BatchNormalization")}
    kernels = {key: list(_kernels(part, numbers)) for key, part in layers.items()}
    for layer, norm in _pairs(calls):
        if kernels.get(id(layer)) and kernels[id(layer)][-1].outputs == np.prod(norm.moving_mean.shape):
            kernels[id(layer)][-1] = kernels[id(layer)][-1]._replace(batch_norm=norms[id(norm)])
    beyond = ""
    if any("Attention" in type(part).__name__ for part in layers.values()):
        beyond = "attention"
    elif set(norms) - {id(call.layer) for call in calls}:
        beyond = "a batch norm inside a layer that cannot be opened"
    all_kernels = [kernel for own in kernels.values() for kernel in own]
    return Weights(values, all_kernels, list(norms.values()), _initial(model, variables), beyond)


def _batch_norm(layer: KerasLayer, numbers: "dict[int, int]") -> BatchNorm:
    gamma, beta, mean, variance = map(id, batch_norm_variables(layer))
    return BatchNorm(numbers.get(gamma), numbers.get(beta), numbers[mean], numbers[variance], layer.epsilon)


def _kernels(layer: KerasLayer, numbers: "dict[int, int]") -> Iterator[Kernel]:
    """In the order in which the layer applies them."""
    inner = {id(weight) for part in with_inner_layers(layer)[1:] for weight in part.weights}
    for weight in layer.weights:
        name, shape = weight.name.split("/")[-1], list(weight.shape)
        if "kernel" not in name or id(weight) in inner or id(weight) not in numbers or len(shape) < 2:
            continue
        if "depthwise" in name or inherits(layer, "DepthwiseConv"):
            yield Kernel(numbers[id(weight)], shape[-2] * shape[-1], groups=shape[-2])
        elif inherits(layer, "Transpose"):
            yield Kernel(numbers[id(weight)], shape[-2], axis=-2)
        else:
            yield Kernel(numbers[id(weight)], shape[-1], groups=getattr(layer, "groups", 1))


def _pairs(calls: Sequence[Call]) -> "Iterator[tuple[KerasLayer, KerasLayer]]":
    """Each batch norm of channels, with the layer whose outputs it alone takes."""
    sources = sole_sources([step for call in calls for step in call.steps])
    layers = {call.steps[0].output: call.layer for call in calls}
    for norm, steps in calls:
        if inherits(norm, "BatchNormalization"):
            source = scaled_source(steps[0], sources)
            layer = layers.get(source.output) if source else None
            if inherits(layer, "Conv", "Dense") and is_channels_first(layer) != normalises_last_axis(norm):
                yield layer, norm


def _initial(model: KerasLayer, variables: Sequence[tf.Variable]) -> "list[Array] | None":
    given = getattr(model, "initial_weights", None)
    if given is None:
        return None
    if [np.shape(value) for value in given] != [tuple(weight.shape) for weight in model.weights]:
        raise Unsuitable("model.initial_weights must have the shapes of model.get_weights(), in that order")
    by_variable = dict(zip(map(id, model.weights), given))
    return [np.asarray(by_variable[id(variable)], np.float32) for variable in variables]
