"""All that a measure sees of a model, whatever its framework.

Arrays go in and come out, in float32. Images and feature maps have their channels last. The outputs are logits,
in inference mode, and nothing here changes the user's model.

A position says where to start or stop: position i is the input of `layers[i]`, after the model's preprocessing.
To start at None is to start from the training set's own inputs, and to stop at None is to stop at the logits.
"""

import copy
from typing import Callable, Iterable, NamedTuple, Optional, Sequence

import numpy as np

from . import Unsuitable
from .arrays import Array, in_batches
from .passes import Draft, Pass, made_ahead
from .preprocessing import Preprocessing
from .weights import Weights

Position = Optional[int]
Backward = Callable[[Array], Array]
Score = Callable[[Sequence[Array]], Array]

CONVOLUTION, POOLING, DENSE, OTHER = "convolution", "pooling", "dense", "other"
NO_GRADIENTS = "this measure needs gradients, and the model offers only its outputs"


class Layer(NamedTuple):
    """A branching block is one layer, of the first kind above that it contains. Global pooling is OTHER."""

    name: str
    kind: str


class Network:
    """An adapter implements `_run`, and as many of the other private methods as its framework allows."""

    batch_size = 128
    is_heavy = False  # whether making its inputs anew costs little beside running it
    feeding_threads = 0  # which make its next inputs while it runs on a GPU
    head = "logits"  # what the model itself returns

    def __init__(self, layers: "Sequence[Layer] | None" = None, weights: "Weights | None" = None) -> None:
        self._layers, self._weights = layers, weights
        self._preprocessing: "tuple[Preprocessing, ...]" = ()
        self._identity: object = object()

    @property
    def gradient_batch_size(self) -> int:
        """Smaller, since a gradient holds every layer's values at once. A small batch size means large inputs."""
        return max(1, self.batch_size // (2 if self.batch_size >= 32 else 4))

    @property
    def layers(self) -> Sequence[Layer]:
        if self._layers is None:
            raise Unsuitable("this measure looks inside the model, which offers no hidden layers")
        return self._layers

    @property
    def weights(self) -> Weights:
        if self._weights is None:
            raise Unsuitable("this measure looks inside the model, which offers no weights")
        return self._weights

    @property
    def identity(self) -> object:
        """Equal for two networks only if they compute the same function."""
        return self._identity, self._preprocessing

    def run(self, x: Array, start: Position = None, stop: Position = None) -> Array:
        """The values at `stop`, given any number of values at `start`."""
        return in_batches(lambda batch: self._run(self._enter(batch, start), start, stop), self.batch_size, x)

    def run_with_gradient(self, x: Array, start: Position = None, stop: Position = None) -> "tuple[Array, Backward]":
        """For one batch: what `run` gives, and a function, to call once, from a gradient there to that at `x`."""
        outputs, backward = self._run_with_gradient(self._enter(x, start), start, stop)

        def to_inputs(gradient: Array) -> Array:
            gradient = backward(np.asarray(gradient, np.float32))
            for step in reversed(self._preprocessing if start is None else ()):
                gradient = step.backward(gradient, x.shape)
            return gradient

        return outputs, to_inputs

    def gradient_squares(self, x: Array, mixes: Array) -> Array:
        """Shaped (examples, layers): the mean square of the gradient at each layer's input.

        Each row of `mixes` weighs the logits into a number to differentiate, and the rows' results are added.
        """
        depth = len(self.layers)

        def of_batch(batch: Array) -> Array:
            return self._gradient_squares(self._enter(batch, None), np.asarray(mixes, np.float32)).reshape(-1, depth)

        return in_batches(of_batch, min(self.gradient_batch_size, 48), x)

    def predict(self, passes: Sequence[Pass], score: Score) -> "list[Array]":
        """The logits of each pass.

        `score` turns them into a number for each example. An adapter may save time with less precision, as long
        as the mean score stays within 0.1%.
        """
        identity = self.identity
        missing = [one for one in dict.fromkeys(passes) if "logits" not in one.results(identity)]
        if missing:
            drafts, threads = missing[0].in_turn(missing, self), self.feeding_threads
            inputs = made_ahead(self._fed, drafts, threads) if threads else map(self._fed, drafts)
            outputs = [in_batches(lambda batch: self._run(batch, None, None), self.batch_size, x) for x in inputs]
            for number, one in enumerate(missing):
                one.results(identity)["logits"] = [np.concatenate(outputs[number :: len(missing)])]
        return [one.results(identity)["logits"][0] for one in passes]

    def with_weights(self, values: Sequence[Array]) -> "Network":
        """Another network, with these in place of `weights.values`."""
        other = copy.copy(self)
        other._weights = self.weights._replace(values=[np.asarray(value, np.float32) for value in values])
        other._identity = object()
        return other

    def weight_gradients(self, x: Array, y: Array) -> "list[Array]":
        """The gradient of one batch's mean cross-entropy, for each of `weights.learned`."""
        if len(y) <= 2 * self.gradient_batch_size:
            return self._weight_gradients(self._enter(x, None), y)
        middle = len(y) // 2
        halves = self.weight_gradients(x[:middle], y[:middle]), self.weight_gradients(x[middle:], y[middle:])
        return [first + (second - first) * (1 - middle / len(y)) for first, second in zip(*halves)]

    def after(self, preprocessing: Preprocessing) -> "Network":
        """Another network, which does this to its inputs first."""
        other = copy.copy(self)
        other._preprocessing = (preprocessing, *self._preprocessing)
        return other

    def first_of(self, kinds: Iterable[str], positions: "Sequence[int] | None" = None) -> int:
        """The first position, of these or of all, whose layer is of one of the kinds."""
        for position in range(len(self.layers)) if positions is None else positions:
            if position < len(self.layers) and self.layers[position].kind in kinds:
                return position
        where = "" if positions is None else f" at one of the positions {sorted(positions)}"
        raise Unsuitable(f"this measure needs a {' or '.join(kinds)} layer{where}")

    def after_first_kernel(self) -> int:
        return self.first_of([CONVOLUTION, DENSE]) + 1

    def _enter(self, x: Array, start: Position) -> Array:
        x = np.asarray(x, np.float32)
        for step in self._preprocessing if start is None else ():
            x = step(x)
        return x

    def _fed(self, draft: Draft) -> Array:
        return self._enter(draft(), None)

    def _run(self, x: Array, start: Position, stop: Position) -> Array:
        raise NotImplementedError

    def _run_with_gradient(self, x: Array, start: Position, stop: Position) -> "tuple[Array, Backward]":
        raise Unsuitable(NO_GRADIENTS)

    def _gradient_squares(self, x: Array, mixes: Array) -> Array:
        raise Unsuitable(NO_GRADIENTS)

    def _weight_gradients(self, x: Array, y: Array) -> "list[Array]":
        raise Unsuitable(NO_GRADIENTS)


def is_network(thing: object) -> bool:
    """Not by its class, since a submission may bring its own copy of this package."""
    return hasattr(thing, "run_with_gradient")
