"""Rewrites ordinary Keras layers as fused operations: batch norm joins the kernel before it, and dropout goes."""

import functools
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np
import tensorflow as tf

from . import Layer, Tensor, winograd

IDENTITIES = {"Dropout", "GaussianDropout", "GaussianNoise", "AlphaDropout", "InputLayer"}


class Step(NamedTuple):
    operation: Callable[..., Tensor]
    settings: "tuple[Any, ...]" = ()
    weights: "tuple[np.ndarray, ...]" = ()


def keras_kind(thing: Any) -> "str | None":
    """The name of the Keras class that it behaves as; None if anyone has changed what a call computes."""
    if "call" not in getattr(thing, "__dict__", {}):
        for kind in type(thing).__mro__:
            if {"keras", "tf_keras"} & set(kind.__module__.split(".")):
                return kind.__name__
            if "call" in vars(kind) or "convolution_op" in vars(kind):
                break
    return None


def scale_and_shift(batch_norm: Layer) -> "tuple[np.ndarray, np.ndarray]":
    """Batch norm in inference mode, as x * scale + shift."""
    scale = (batch_norm.moving_variance.numpy() + batch_norm.epsilon) ** -0.5
    if batch_norm.scale:
        scale = scale * batch_norm.gamma.numpy()
    return scale, (batch_norm.beta.numpy() if batch_norm.center else 0) - batch_norm.moving_mean.numpy() * scale


def with_winograd(steps: Sequence[Step]) -> "list[Step]":
    """Not for gradients: its rounding would break the ties that max pooling has on plain backgrounds."""
    faster = on_modern_cpu()
    return [s._replace(operation=_winograd_convolve) if faster and s.operation is convolve else s for s in steps]


@functools.lru_cache(maxsize=None)
def on_modern_cpu() -> bool:
    return tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 16) and not tf.config.list_physical_devices("GPU")


def translate(layers: Sequence[Layer]) -> "list[Step] | None":
    """None if some layer is not an ordinary one."""
    steps: "list[Step]" = []
    for layer in layers:
        translated = _steps_for(layer)
        if translated is None:
            return None
        for step in translated:
            previous = steps[-1].operation if steps else None
            if step.operation is _affine and previous in (convolve, _dense):
                (kernel, bias), (scale, shift) = steps[-1].weights, step.weights
                steps[-1] = steps[-1]._replace(weights=(kernel * scale, bias * scale + shift))
            else:
                steps.append(step)
    return steps


def _steps_for(layer: Layer) -> "list[Step] | None":
    kind = keras_kind(layer)
    if kind is None or getattr(layer, "data_format", "channels_last") != "channels_last":
        return None
    if (layer.compute_dtype if hasattr(layer, "compute_dtype") else layer.dtype) != "float32":
        return None
    if kind in IDENTITIES:
        return []
    if kind == "Activation":
        return _activation(layer)
    if kind == "Conv2D" and tuple(layer.dilation_rate) == (1, 1) and getattr(layer, "groups", 1) == 1:
        return [
            Step(convolve, (tuple(layer.strides), layer.padding.upper()), _kernel_and_bias(layer)),
            *_activation(layer),
        ]
    if kind == "Dense":
        return [Step(_dense, (), _kernel_and_bias(layer)), *_activation(layer)]
    if kind == "BatchNormalization" and _normalises_channels(layer):
        return [Step(_affine, (), scale_and_shift(layer))]
    if kind in ("MaxPooling2D", "AveragePooling2D"):
        pool = tf.nn.max_pool2d if kind == "MaxPooling2D" else tf.nn.avg_pool2d
        return [Step(pool, (tuple(layer.pool_size), tuple(layer.strides), layer.padding.upper()))]
    if kind == "GlobalAveragePooling2D":
        return [Step(tf.reduce_mean, ((1, 2), getattr(layer, "keepdims", False)))]
    return [Step(_flatten)] if kind == "Flatten" else None


def _normalises_channels(batch_norm: Layer) -> bool:
    axes = list(batch_norm.axis) if hasattr(batch_norm.axis, "__iter__") else [batch_norm.axis]
    return axes in ([-1], [(batch_norm.input_spec.ndim or 0) - 1])


def _activation(layer: Layer) -> "list[Step]":
    name = getattr(layer.activation, "__name__", None) if "keras" in str(layer.activation.__module__) else None
    return [] if name == "linear" else [Step(tf.nn.relu if name == "relu" else layer.activation)]


def _kernel_and_bias(layer: Layer) -> "tuple[np.ndarray, np.ndarray]":
    kernel = layer.kernel.numpy()
    return kernel, layer.bias.numpy() if layer.use_bias else np.zeros(kernel.shape[-1], np.float32)


def convolve(x: Tensor, kernel: Tensor, bias: Tensor, strides: "tuple[int, int]", padding: str) -> Tensor:
    return tf.nn.bias_add(tf.nn.conv2d(x, kernel, list(strides), padding), bias)


def _winograd_convolve(x: Tensor, kernel: Tensor, bias: Tensor, strides: "tuple[int, int]", padding: str) -> Tensor:
    if winograd.applies(kernel, strides, padding) and winograd.gains(x, kernel):
        return tf.nn.bias_add(winograd.conv2d(x, kernel), bias)
    return convolve(x, kernel, bias, strides, padding)


def _dense(x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    return tf.nn.bias_add(tf.matmul(x, kernel), bias)


def _affine(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return x * scale + shift


def _flatten(x: Tensor) -> Tensor:
    return tf.reshape(x, [-1, int(np.prod(x.shape[1:]))])
