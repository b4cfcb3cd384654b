"""The three families of network in the competition. All return logits."""

from collections.abc import Iterator, Sequence
from typing import Any

from pgdl_ingestion.architecture import Architecture

from .spec import Hyperparameters

Layers = Iterator[tuple[str, dict[str, Any]]]


def architecture(choice: Hyperparameters, input_shape: Sequence[int], classes: int) -> Architecture:
    block = {"vgg": _vgg_block, "nin": _nin_block, "allconv": _allconv_block}[choice.family]
    layers = []
    for index in range(choice.blocks):
        layers += block(choice, index)
        if choice.dropout:
            layers.append(("Dropout", {"rate": choice.dropout}))
    return Architecture([*layers, *_head(choice, classes)], list(input_shape))


def _convolution(choice: Hyperparameters, filters: int, size: int, strides: int = 1) -> Layers:
    options = {"filters": filters, "kernel_size": size, "strides": strides, "padding": "same"}
    if choice.batch_norm:
        yield "Conv2D", options
        # Small training sets take too few steps for the default of 0.99 to catch up.
        yield "BatchNormalization", {"momentum": 0.9}
        yield "Activation", {"activation": "relu"}
    else:
        yield "Conv2D", options | {"activation": "relu", "kernel_initializer": "he_normal"}


def _vgg_block(choice: Hyperparameters, index: int) -> Layers:
    filters = max(1, choice.width >> (choice.blocks - 1 - index))
    for _ in range(choice.convolutions):
        yield from _convolution(choice, filters, 3)
    yield "MaxPooling2D", {"pool_size": 2}


def _nin_block(choice: Hyperparameters, index: int) -> Layers:
    yield from _convolution(choice, choice.width, 3, strides=2)
    for _ in range(choice.convolutions - 1):
        yield from _convolution(choice, choice.width, 1)


def _allconv_block(choice: Hyperparameters, index: int) -> Layers:
    for _ in range(choice.convolutions - 1):
        yield from _convolution(choice, choice.width, 3)
    yield from _convolution(choice, choice.width, 3, strides=2)


def _head(choice: Hyperparameters, classes: int) -> Layers:
    if choice.family == "vgg" or choice.dense_layers:
        yield "Flatten", {}
        for _ in range(choice.dense_layers):
            yield "Dense", {"units": choice.dense_units, "activation": "relu"}
        yield "Dense", {"units": classes}
    else:
        yield "Conv2D", {"filters": classes, "kernel_size": 1}
        yield "GlobalAveragePooling2D", {}
