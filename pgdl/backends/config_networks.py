"""Makes the Network of a task's model straight from its files, if it has only the usual layers and options.

Keras builds any other model, and is the one to name a fault.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from pgdl_ingestion.task.architecture import Architecture
from pgdl_ingestion.task.weights import read_weights
from pgdl_measures.keras import steps as plain
from pgdl_measures.keras.adapter import KerasNetwork
from pgdl_measures.keras.shapes import Shape, shape_after
from pgdl_measures.keras.steps import Step, scaled_source, sole_sources
from pgdl_measures.keras.translation import ACTIVATIONS
from pgdl_measures.network import CONVOLUTION, DENSE, OTHER, POOLING, Layer
from pgdl_measures.weights import BatchNorm, Kernel, Weights

FOR_TRAINING = re.compile(r".*_(initializer|regularizer|constraint)|momentum|name|rate|seed|trainable")
DEFAULTS = {"axis": -1, "center": True, "data_format": "channels_last", "dilation_rate": 1, "groups": 1, "scale": True}
KINDS = {plain.convolve: CONVOLUTION, plain.pool: POOLING, plain.dense: DENSE}


class Unusual(Exception):
    pass


def read_network(architecture: Architecture, folder: Path) -> KerasNetwork | None:
    try:
        chain = _Chain(tuple(architecture.input_shape))
        parts = [list(chain.steps(name, options)) for name, options in architecture.layers]
        _require(len(chain.shape) == 1 and chain.shape[0] > 1)
        values, start = chain.read(folder / "weights.hdf5"), folder / "weights_init.hdf5"
        initial = chain.read(start) if os.path.lexists(start) else None
    except Unusual, ValueError:  # as NumPy raises for a shape that it cannot hold
        return None
    layers = [
        Layer(name, KINDS.get(part[0].operation, OTHER))
        for (name, _), part in zip(architecture.layers, parts, strict=True)
    ]
    weights = _roles([step for part in parts for step in part], values)._replace(initial=initial)
    return KerasNetwork([[], *parts], values, layers, weights, channels_first=False)


class _Chain:
    """Follows an example's shape from layer to layer, and notes the weights that each needs."""

    def __init__(self, shape: Shape) -> None:
        self.shape, self._last = shape, 0
        self._blanks: list[np.ndarray] = []  # of the weights' shapes
        self._needed: list[list[Shape]] = []  # by layer

    def steps(self, name: str, given: Mapping[str, object]) -> Iterator[Step]:
        options = {key: value for key, value in given.items() if not FOR_TRAINING.fullmatch(key)}
        options = {key: value for key, value in options.items() if (key, value) not in DEFAULTS.items()}
        activation = options.pop("activation", None) or "linear"
        _require(activation == "linear" or (activation == "relu" and name in ("Activation", "Conv2D", "Dense")))
        yield self._linked(self._operation(name, options))
        _require(not options and min(self.shape) > 0)
        if activation != "linear":
            yield self._linked(Step(ACTIVATIONS[str(activation)]))

    def read(self, path: Path) -> list[np.ndarray]:
        saved = read_weights(path)
        _require([[array.shape for array in arrays] for arrays in saved] == self._needed)
        values = [array for arrays in saved for array in arrays]
        _require(all(array.dtype == np.float32 and np.isfinite(array).all() for array in values))
        return values

    def _operation(self, name: str, options: dict[str, object]) -> Step:
        """It takes the options that it knows out of the dict."""
        channels = self.shape[-1]
        if name in ("Activation", "Dropout", "Flatten", "ReLU"):
            return Step({"Flatten": plain.flatten, "ReLU": plain.relu}.get(name, plain.same))
        if name == "BatchNormalization":
            epsilon = options.pop("epsilon", 0.001)
            _require(isinstance(epsilon, float))
            return Step(plain.batch_norm, (epsilon,), self._weights(*[(channels,)] * 4))
        if name == "Dense" and len(self.shape) == 1:
            return Step(plain.dense, (), self._kernel((channels,), options.pop("units", None), options))
        _require(len(self.shape) == 3)
        if name in ("GlobalAveragePooling2D", "GlobalAvgPool2D"):
            return Step(plain.global_average, (False,))
        padding = str(options.pop("padding", "valid")).upper()
        _require(padding in ("SAME", "VALID"))
        if name == "Conv2D":
            inputs = (*_pair(options.pop("kernel_size", None)), channels)
            weights = self._kernel(inputs, options.pop("filters", None), options)
            return Step(plain.convolve, (_pair(options.pop("strides", 1)), padding), weights)
        _require(name in ("MaxPooling2D", "MaxPool2D", "AveragePooling2D", "AvgPool2D"))
        size = options.pop("pool_size", 2)
        strides = options.pop("strides", None)
        return Step(
            plain.pool, (name.startswith("Max"), _pair(size), _pair(size if strides is None else strides), padding)
        )

    def _kernel(self, inputs: Shape, outputs: object, options: dict[str, object]) -> tuple[int | None, ...]:
        if not isinstance(outputs, int) or outputs < 1:
            raise Unusual
        if options.pop("use_bias", True):
            return self._weights((*inputs, outputs), (outputs,))
        return (*self._weights((*inputs, outputs)), None)

    def _weights(self, *shapes: Shape) -> tuple[int, ...]:
        self._needed.append(list(shapes))
        self._blanks += [np.broadcast_to(0, shape) for shape in shapes]
        return tuple(range(len(self._blanks) - len(shapes), len(self._blanks)))

    def _linked(self, step: Step) -> Step:
        self._last += 1
        self.shape = shape_after(step, self._blanks, self.shape)
        return step._replace(inputs=(self._last - 1,), output=self._last)


def _roles(steps: list[Step], values: list[np.ndarray]) -> Weights:
    sources, norms, after = sole_sources(steps), [], {}
    for step in steps:
        if step.operation is plain.batch_norm:
            norms.append(BatchNorm(*step.weights, *step.settings))  # type: ignore[arg-type]
            after[scaled_source(step, sources)] = norms[-1]
    linear = {step.weights[0] or 0: step for step in steps if step.operation in (plain.convolve, plain.dense)}
    kernels = [Kernel(index, values[index].shape[-1], batch_norm=after.get(step)) for index, step in linear.items()]
    return Weights(values, kernels, norms)


def _pair(value: object) -> tuple[int, int]:
    match value if isinstance(value, list) else [value, value]:
        case [int(down), int(across)] if down > 0 and across > 0:
            return down, across
    raise Unusual


def _require(is_usual: bool) -> None:
    if not is_usual:
        raise Unusual
