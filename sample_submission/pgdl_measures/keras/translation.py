"""Finds the plain operation that an ordinary Keras layer stands for."""

from typing import Callable, NamedTuple, Optional, Tuple

from ..lazy import Tensor
from . import steps
from .kinds import KerasLayer, from_keras, is_channels_first, is_layer, keras_kind

IDENTITIES = {
    "AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise", "Identity", "InputLayer",
    "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D",
}  # fmt: skip
ACTIVATIONS = {"linear": steps.same, "relu": steps.relu}
ENDING_IN_AN_ACTIVATION = ("Activation", "Conv", "Dense", "DepthwiseConv", "SeparableConv")


class Translation(NamedTuple):
    operation: Callable[..., Tensor]
    settings: "tuple[object, ...]" = ()
    variables: Tuple[Optional[Tensor], ...] = ()


def activation_of(layer: KerasLayer) -> "Callable[..., Tensor] | None":
    """The function that it ends with, if that can be a step of its own."""
    kind = keras_kind(layer) or ""
    if not is_layer(layer) or not kind.startswith(ENDING_IN_AN_ACTIVATION) or "LSTM" in kind:
        return None
    function = vars(layer).get("activation")
    name = getattr(function, "__name__", None) if from_keras(function) else None
    return ACTIVATIONS.get(str(name), function)


def translate(layer: KerasLayer) -> Optional[Translation]:
    """All that it does before its activation; None if it is not an ordinary layer."""
    kind = keras_kind(layer) if is_layer(layer) else None  # some of Keras 3's operations are named like layers
    if kind in IDENTITIES or kind == "Activation":
        return Translation(steps.same)
    if is_channels_first(layer):
        return None
    if getattr(layer, "quantization_mode", None) or getattr(layer, "lora_enabled", False):
        return None
    if kind == "Conv2D" and tuple(layer.dilation_rate) == (1, 1) and getattr(layer, "groups", 1) == 1:
        return Translation(steps.convolve, (tuple(layer.strides), layer.padding.upper()), (layer.kernel, layer.bias))
    if kind == "Dense":
        return Translation(steps.dense, (), (layer.kernel, layer.bias))
    if kind == "BatchNormalization" and normalises_last_axis(layer):
        return Translation(steps.batch_norm, (layer.epsilon,), batch_norm_variables(layer))
    if kind in ("MaxPooling2D", "AveragePooling2D"):
        is_max = kind == "MaxPooling2D"
        return Translation(steps.pool, (is_max, tuple(layer.pool_size), tuple(layer.strides), layer.padding.upper()))
    if kind == "GlobalAveragePooling2D":
        return Translation(steps.global_average, (getattr(layer, "keepdims", False),))
    if kind == "ZeroPadding2D":
        return Translation(steps.pad, (tuple(map(tuple, layer.padding)),))
    if kind == "ReLU" and layer.max_value is None and layer.negative_slope == layer.threshold == 0:
        return Translation(steps.relu)
    return {"Add": Translation(steps.add), "Flatten": Translation(steps.flatten)}.get(kind or "")


def batch_norm_variables(layer: KerasLayer) -> Tuple[Optional[Tensor], ...]:
    gamma, beta = layer.gamma if layer.scale else None, layer.beta if layer.center else None
    return gamma, beta, layer.moving_mean, layer.moving_variance


def normalises_last_axis(batch_norm: KerasLayer) -> bool:
    axes = list(batch_norm.axis) if hasattr(batch_norm.axis, "__iter__") else [batch_norm.axis]
    return axes in ([-1], [(batch_norm.input_spec.ndim or 0) - 1])
