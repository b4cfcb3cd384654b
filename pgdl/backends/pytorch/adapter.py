"""A torch.nn.Module as a Network. It is traced only for a measure that looks inside it."""

import contextlib
import functools
import os
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from pgdl.backends.functions import FunctionNetwork
from pgdl_measures import Unsuitable
from pgdl_measures.network import Backward, Layer, Network, Position
from pgdl_measures.weights import Weights

from .calls import Scores, as_floats, as_tensor, computing
from .insides import Insides, Tensors

MOST_FEEDING_THREADS = 8


class TorchNetwork(FunctionNetwork):
    def __init__(self, scores: Scores, probe: np.ndarray, of_images: bool, chosen: Sequence[str]) -> None:
        super().__init__(scores.of_array, probe)
        self._scores = scores
        self._insides = functools.cache(lambda: Insides(scores, probe, of_images, chosen))  # which copies share
        self._tensors: Tensors | None = None
        self._calls_module = True
        if scores.device.type == "cuda":
            self.feeding_threads = min(MOST_FEEDING_THREADS, os.cpu_count() or 1)
        if chosen:
            self._insides()  # so that a wrong name is refused whatever the measure
        if self.head != "logits":  # which only the trace can undo exactly
            with contextlib.suppress(Unsuitable):
                self.head, self._calls_module = self._insides().head, False

    @property
    def layers(self) -> Sequence[Layer]:
        return self._insides().layers

    @property
    def weights(self) -> Weights:
        return self._weights or self._insides().weights

    def with_weights(self, values: Sequence[np.ndarray]) -> Network:
        other = super().with_weights(values)
        assert isinstance(other, TorchNetwork)
        other._tensors, other._calls_module = None, False
        return other

    def _run(self, x: np.ndarray, start: Position, stop: Position) -> np.ndarray:
        if self._calls_module and start is None and stop is None:
            return super()._run(x, start, stop)
        function = self._between(start, stop)
        with computing(gradients=False):
            return as_floats(function(self._tensor(x)))

    def _run_with_gradient(self, x: np.ndarray, start: Position, stop: Position) -> tuple[np.ndarray, Backward]:
        function = self._between(start, stop)
        with computing(gradients=True):
            inputs = self._tensor(x).requires_grad_()
            outputs = function(inputs)

        def backward(gradient: np.ndarray) -> np.ndarray:
            with computing(gradients=True):
                return as_floats(torch.autograd.grad(outputs, inputs, self._tensor(gradient))[0])

        return as_floats(outputs), backward

    def _gradient_squares(self, x: np.ndarray, mixes: np.ndarray) -> np.ndarray:
        layers = [self._between(position, position + 1) for position in range(len(self.layers))]
        with computing(gradients=True):
            values = [self._between(None, 0)(self._tensor(x)).requires_grad_()]
            for layer in layers:
                values.append(layer(values[-1]))
            logits, total = values.pop(), np.zeros((len(x), len(values)))
            for mix in self._tensor(mixes):
                gradients = torch.autograd.grad(logits, values, mix.expand_as(logits), retain_graph=True)
                squares = [gradient.square().mean(list(range(1, gradient.ndim))) for gradient in gradients]
                total += as_floats(torch.stack(squares, 1))
        return total

    def _weight_gradients(self, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        insides = self._insides()
        with computing(gradients=True):
            weights = list(map(self._tensor, self.weights.values))
            learned = [weights[index].requires_grad_() for index in self.weights.learned]
            logits = insides.run(self._tensor(x), None, None, insides.tensors_with(weights))
            loss = torch.nn.functional.cross_entropy(logits, self._tensor(y).long())
            return list(map(as_floats, torch.autograd.grad(loss, learned, materialize_grads=True)))

    def _between(self, start: Position, stop: Position) -> Callable[[Tensor], Tensor]:
        insides = self._insides()
        if self._tensors is None:
            with computing(gradients=False):
                self._tensors = insides.tensors_with(self._weights and list(map(self._tensor, self._weights.values)))
        return functools.partial(insides.run, start=start, stop=stop, tensors=self._tensors)

    def _tensor(self, x: np.ndarray) -> Tensor:
        return as_tensor(np.asarray(x), self._scores.device)
