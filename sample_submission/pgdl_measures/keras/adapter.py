"""A Keras model, or any function of TensorFlow's tensors, as a Network."""

import functools
import hashlib
import itertools
import os
from typing import Callable, Hashable, Sequence

import numpy as np

from ..arrays import Array, batches
from ..lazy import Tensor, tf
from ..network import Backward, Layer, Network, Position, Score
from ..passes import Pass
from ..weights import Weights
from . import precision
from .foreign import is_foreign
from .gradients import layer_gradient_squares, loss_gradients, require_gradient
from .steps import Step, folded, on_modern_cpu
from .tracing import bind

MIXES_IN_A_GRAPH = 10  # each adds a copy of the backward pass
ENGINES_KEPT = 3  # each holds a copy of its weights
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
        self._engines: "dict[Hashable, Callable[[Array], Array] | None]" = {}
        self.is_heavy = sum(value.size for value in values) >= HEAVY_WEIGHTS
        # Small batches keep a network in one core's cache. Threads have a cost for each batch.
        if os.environ.get("TF_NUM_INTRAOP_THREADS") == "1":
            self.batch_size = 32 if self.is_heavy else 64

    def with_weights(self, values: Sequence[Array]) -> "KerasNetwork":
        other = super().with_weights(values)
        assert isinstance(other, KerasNetwork)
        other._values, other._functions, other._engines = other.weights.values, {}, {}
        return other

    def predict(self, passes: Sequence[Pass], score: Score) -> "list[Array]":
        if not any(is_foreign(step) for part in self._parts for step in part):
            self._identity = self._parts, [(w.shape, hashlib.sha256(w.tobytes()).digest()) for w in self._values]
        if precision.gains(self._steps, self._values, passes[0].count):
            logits, audited = zip(*map(self._in_bfloat16, passes))
            if precision.passes_audit(score(logits), score(audited)):
                return list(logits)
        return super().predict(passes, score)

    def _in_bfloat16(self, inputs: Pass) -> Sequence[Array]:
        function, results = self._function(None, None, dtype="bfloat16"), inputs.results(self.identity)

        def rough(x: Array) -> Array:
            return np.asarray(function(_tensor(self._enter(x, None))))

        if "bfloat16" not in results:
            its_batches = (draft() for draft in inputs.in_turn([inputs], self))
            results["bfloat16"] = precision.with_close_calls_redone(rough, self.run, inputs.count, its_batches)
        return results["bfloat16"]

    def _run(self, x: Array, start: Position, stop: Position) -> Array:
        key = start, stop, x.shape[1:]
        if len(x) and key not in self._engines:
            if len(self._engines) == ENGINES_KEPT:
                del self._engines[next(iter(self._engines))]
            self._engines[key] = self._engine([step for part in self._between(start, stop) for step in part], x[:2])
        engine = self._engines[key] if len(x) else None
        return engine(x) if engine else np.asarray(self._function(start, stop)(_tensor(x)))

    def _engine(self, steps: Sequence[Step], probe: Array) -> "Callable[[Array], Array] | None":
        if not steps and not self._channels_first:
            return np.array
        compiled = None if self._channels_first or any(map(is_foreign, steps)) or not on_modern_cpu() else _compiler()
        return compiled(*folded(steps, self._values), probe) if compiled else None

    def _between(self, start: Position, stop: Position) -> Sequence[Sequence[Step]]:
        return self._parts[0 if start is None else start + 1 : None if stop is None else stop + 1]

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
        self, start: Position, stop: Position, dtype: str = "float32", transposed: bool = True
    ) -> Callable[[Tensor], Tensor]:
        key = start, stop, dtype, transposed
        if key not in self._functions:
            stages = []
            parts = filter(None, self._between(start, stop))
            for _, alike in itertools.groupby(parts, lambda part: any(map(is_foreign, part))):
                steps, values = folded([step for part in alike for step in part], self._values)
                stages.append(bind(steps, values, dtype=dtype))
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
