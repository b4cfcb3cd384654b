"""A Keras model, or any function of TensorFlow's tensors, as a Network."""

import functools
import hashlib
import itertools
import os
from typing import Callable, Hashable, Sequence

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from ..arrays import Array, batches, in_batches
from ..network import Backward, Layer, Network, Pass, Position
from ..weights import Weights
from . import precision
from .foreign import is_foreign
from .gradients import layer_gradient_squares, loss_gradients, require_gradient
from .steps import Step, folded, on_modern_cpu, with_winograd
from .tracing import bind

MIXES_IN_A_GRAPH = 10  # each adds a copy of the backward pass
EXAMPLES_FOR_THE_ENGINE = 512  # fewer would not repay its import
HEAVY_WEIGHTS = 10**6


class KerasNetwork(Network):
    """`parts` holds the steps of the model's own preprocessing, and then those of each layer."""

    def __init__(
        self,
        parts: Sequence[Sequence[Step]],
        values: Sequence[Array],
        layers: "Sequence[Layer] | None",
        weights: "Weights | None",
        channels_first: bool,
    ) -> None:
        super().__init__(layers, weights)
        self._parts, self._values, self._channels_first = parts, values, channels_first
        self._steps = [step for part in parts[1:] for step in part]
        self._functions: "dict[Hashable, Callable[..., Tensor]]" = {}
        self._engines: "dict[tuple[int, ...], Callable[[Array], Array] | None]" = {}
        self.is_heavy = sum(value.size for value in values) >= HEAVY_WEIGHTS
        # Small batches keep a network in one core's cache. Threads have a cost for each batch.
        if os.environ.get("TF_NUM_INTRAOP_THREADS") == "1":
            self.batch_size = 32 if self.is_heavy else 64

    def run(self, x: Array, start: Position = None, stop: Position = None) -> Array:
        return self._outputs(x, len(x)) if start is None and stop is None else super().run(x, start, stop)

    def with_weights(self, values: Sequence[Array]) -> "KerasNetwork":
        other = super().with_weights(values)
        assert isinstance(other, KerasNetwork)
        other._values, other._functions, other._engines = other.weights.values, {}, {}
        return other

    def predict(self, passes: Sequence[Pass], score: Callable[[Array], Array]) -> Array:
        if not any(is_foreign(step) for part in self._parts for step in part):
            self._identity = self._parts, [(w.shape, hashlib.sha256(w.tobytes()).digest()) for w in self._values]
        if precision.gains(self._steps, self._values, passes[0].count):
            logits, audited = map(np.array, zip(*(one.once(self, self._in_bfloat16) for one in passes)))
            if precision.passes_audit(score(logits), score(audited)):
                return np.asarray(logits)
        return super().predict(passes, score)

    def _logits(self, inputs: Pass) -> Array:
        return np.concatenate([self._outputs(batch, inputs.count) for batch in inputs.batches(self)])

    def _outputs(self, x: Array, count: int) -> Array:
        """`x` is some of `count` examples, which all take the same path."""
        engine = self._engine(self._enter(x[:2], None)) if count >= EXAMPLES_FOR_THE_ENGINE else None
        if engine is None:
            return super().run(x)
        return in_batches(lambda batch: engine(self._enter(batch, None)), self.batch_size, x)

    def _engine(self, probe: Array) -> "Callable[[Array], Array] | None":
        if probe.shape[1:] not in self._engines:
            self._engines[probe.shape[1:]] = None
            steps = [step for part in self._parts for step in part]
            is_plain = probe.ndim == 4 and not any(map(is_foreign, steps))
            # On such processors TensorFlow has oneDNN, and is the faster on wide networks.
            is_slower = precision.has_bfloat16() and precision.is_wide(steps, self._values)
            compiled = _compiler() if is_plain and on_modern_cpu() and not is_slower else None
            if compiled:
                self._engines[probe.shape[1:]] = compiled(*folded(steps, self._values), probe)
        return self._engines[probe.shape[1:]]

    def _in_bfloat16(self, inputs: Pass) -> precision.Outputs:
        function = self._function(None, None, dtype=tf.bfloat16)

        def rough(x: Array) -> Array:
            return np.asarray(function(_tensor(self._enter(x, None))))

        return precision.with_close_calls_redone(rough, self.run, inputs.count, inputs.batches(self))

    def _run(self, x: Array, start: Position, stop: Position) -> Array:
        return np.asarray(self._function(start, stop, winograd=True)(_tensor(x)))

    def _run_with_gradient(self, x: Array, start: Position, stop: Position) -> "tuple[Array, Backward]":
        inputs, function = _tensor(x), self._function(start, stop)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(inputs)
            outputs = function(inputs)

        def backward(gradient: Array) -> Array:
            return np.asarray(require_gradient(tape.gradient(outputs, inputs, _tensor(gradient))))

        return np.asarray(outputs), backward

    def _gradient_squares(self, x: Array, mixes: Array) -> Array:
        if "squares" not in self._functions:
            body = layer_gradient_squares(tuple(map(len, self._parts[1:])))
            self._functions["squares"] = bind(self._steps, self._values, body)
        function, prepared = self._functions["squares"], self._preprocessed(x)
        some_mixes = (_tensor(mixes[rows].T) for rows in batches(len(mixes), MIXES_IN_A_GRAPH))
        return np.asarray(sum(np.asarray(function(prepared, some), float) for some in some_mixes))

    def _weight_gradients(self, x: Array, y: Array) -> "list[Array]":
        gradients = bind(self._steps, self._values, loss_gradients)(self._preprocessed(x), tf.constant(y, tf.int32))
        return [np.asarray(gradients[index]) for index in self.weights.learned]

    def _preprocessed(self, x: Array) -> Tensor:
        return self._function(None, 0, transposed=False)(_tensor(x))

    def _function(
        self,
        start: Position,
        stop: Position,
        winograd: bool = False,
        dtype: tf.DType = tf.float32,
        transposed: bool = True,
    ) -> Callable[[Tensor], Tensor]:
        key = start, stop, winograd, dtype, transposed
        if key not in self._functions:
            stages = []
            parts = self._parts[0 if start is None else start + 1 : None if stop is None else stop + 1]
            for _, alike in itertools.groupby(filter(None, parts), lambda part: any(map(is_foreign, part))):
                steps, values = folded([step for part in alike for step in part], self._values)
                stages.append(bind(with_winograd(steps) if winograd else steps, values, dtype=dtype))
            if self._channels_first and transposed:
                stages.insert(0, _transposition(None if start is None else [0, 3, 1, 2]))
                stages.append(_transposition([0, 2, 3, 1]))
            self._functions[key] = lambda x: functools.reduce(lambda value, stage: stage(value), stages, x)
        return self._functions[key]


@functools.lru_cache(maxsize=None)
def _compiler() -> "Callable[[Sequence[Step], Sequence[Array], Array], Callable[[Array], Array] | None] | None":
    """A packed zip needs only TensorFlow."""
    try:
        from .engine import compiled
    except ImportError:
        return None
    return compiled


def _transposition(order: "list[int] | None") -> Callable[[Tensor], Tensor]:
    return lambda x: tf.transpose(x, order) if order and len(x.shape) == 4 else x


def _tensor(x: Array) -> Tensor:
    """Shares the array's memory where it can. tf.constant always copies it, twice."""
    return tf.raw_ops.Identity(input=x)
