"""Runs a model, or a slice of its layers, in inference mode."""

import contextlib
import functools
from typing import Any, Callable, Iterable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from . import Layer, Model, Tensor, Unsuitable
from .fusion import Step, keras_kind, translate, with_winograd
from .tracing import bind, bind_stages

BATCH_SIZE = 128


def is_chain(model: Model) -> bool:
    """Whether `model.layers` run one after another."""
    return keras_kind(model) == "Sequential" or getattr(model, "is_chain", False)


def layers_of(model: Model) -> "list[Layer]":
    if not is_chain(model):
        raise Unsuitable("this measure looks inside the model, so it needs Keras layers that run one after another")
    return list(model.layers)


def steps_of(model: Model) -> "list[Layer]":
    """The layers; or, for any other callable, itself as the only step."""
    return layers_of(model) if is_chain(model) else [model]


def leaves(model: Model) -> "list[Layer]":
    """The layers, with nested models opened."""

    def opened(layer: Layer) -> "list[Layer]":
        return [leaf for inner in layer.layers for leaf in opened(inner)] if hasattr(layer, "layers") else [layer]

    return [leaf for layer in layers_of(model) for leaf in opened(layer)]


def first_strided(layers: Sequence[Layer], candidates: Iterable[int]) -> int:
    """The first of these indices that holds a convolution or a pooling layer."""
    for index in candidates:
        if index < len(layers) and hasattr(layers[index], "strides"):
            return index
    raise Unsuitable(f"this measure needs a convolution or pooling layer at one of the indices {list(candidates)}")


def split_after_first_kernel(layers: Sequence[Layer]) -> "tuple[list[Layer], list[Layer]]":
    for index, layer in enumerate(layers):
        if hasattr(layer, "filters") or hasattr(layer, "units"):
            return list(layers[: index + 1]), list(layers[index + 1 :])
    raise Unsuitable("this measure needs a model with a convolutional or dense layer")


def apply(layers: Sequence[Layer], x: Tensor) -> Tensor:
    """Plainly, so that gradients reach the weights."""
    for layer in layers:
        x = layer(x)
    return x


def frozen(layers: Sequence[Layer], steps: "Sequence[Step] | None" = None) -> Callable[[Tensor], Tensor]:
    """A fast function of a batch. Make another after changing weights. `steps` saves translating the layers again."""
    steps = steps or translate(layers)
    return _runner(layers, steps and with_winograd(steps))


def differentiable(layers: Sequence[Layer]) -> Callable[[Tensor], Tensor]:
    """Like `frozen`, for gradients with respect to the input."""
    return _runner(layers, translate(layers))


def staged(body: Callable[..., Tensor], groups: "Sequence[Sequence[Layer]]") -> Callable[..., Tensor]:
    """`body(functions, *tensors)` as a fast function of float32 tensors. It gets a function for each group."""
    stages = [steps for steps in map(translate, groups) if steps is not None]
    if len(stages) == len(groups):
        return bind_stages(body, stages)
    return functools.partial(body, [functools.partial(apply, layers) for layers in groups])


def _runner(layers: Sequence[Layer], steps: "Sequence[Step] | None") -> Callable[[Tensor], Tensor]:
    function = functools.partial(apply, layers) if steps is None else bind(steps)
    return lambda x: function(tf.convert_to_tensor(x, tf.float32))


def batches(count: int, size: int = BATCH_SIZE) -> "list[slice]":
    return [slice(start, start + size) for start in range(0, count, size)]


def in_batches(function: Callable[..., Tensor], *arrays: "np.ndarray") -> "np.ndarray":
    return np.concatenate([np.asarray(function(*(a[rows] for a in arrays))) for rows in batches(len(arrays[0]))])


def logits(model: Model, x: "np.ndarray") -> "np.ndarray":
    return in_batches(frozen(steps_of(model)), x)


def accuracy(model: Model, x: "np.ndarray", y: "np.ndarray") -> float:
    return float(np.mean(logits(model, x).argmax(1) == y))


def flat(values: Tensor) -> "np.ndarray":
    return np.asarray(values).reshape(values.shape[0], -1)


def margins(outputs: Tensor, y: "np.ndarray") -> Tensor:
    """The true class's logit minus the largest other."""
    is_true = np.arange(outputs.shape[1]) == y[:, None]
    rival = np.where(is_true, -np.inf, outputs).argmax(1)
    return tf.gather(outputs, y, batch_dims=1) - tf.gather(outputs, rival, batch_dims=1)


def margins_and_slopes(tail: Callable[[Tensor], Tensor], h: Tensor, y: "np.ndarray") -> "np.ndarray":
    """Two columns: each example's margin, and the norm of its gradient with respect to `h`."""
    h = tf.convert_to_tensor(h)
    with tf.GradientTape() as tape:
        tape.watch(h)
        margin = margins(tail(h), y)
    gradient = flat(tape.gradient(margin, h))
    return np.stack([margin.numpy(), np.sqrt(np.einsum("ij,ij->i", gradient, gradient))], 1).astype(float)


@contextlib.contextmanager
def weights_restored(model: Model) -> "Iterator[list[Any]]":
    """Yield the model's variables, which the block may change."""
    layers_of(model)
    original = model.get_weights()
    try:
        yield list(model.weights)
    finally:
        model.set_weights(original)
