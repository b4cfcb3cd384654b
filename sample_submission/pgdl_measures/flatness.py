"""Measures that perturb the weights until accuracy falls."""

from typing import Any, Callable, Sequence

import numpy as np
import tensorflow as tf

from . import Dataset, Model, Tensor
from .examples import sample
from .network import accuracy, apply, layers_of, weights_restored

ACCURACY_DROP = 0.1
BATCH = 64
POOL = 5000


def sharpness(model: Model, dataset: Dataset, *, seed: int = 0) -> float:
    """The organisers' baseline: the relative weight perturbation at which accuracy falls to 0.9.

    As in their code, it descends the loss although it seeks a worst case, assumes a training accuracy of 1,
    perturbs batch-norm statistics too, and is larger for flatter models. Batches come from 5,000 examples.
    """
    x, y = sample(dataset, POOL, seed)
    random = np.random.RandomState([seed, 1])
    with weights_restored(model) as variables:
        original = [variable.numpy() for variable in variables]
        trained = [weight.numpy() for weight in model.trainable_weights]
        descend = _bounded_steps(model, lambda gradient, bound: -0.001 * gradient)

        def trial(size: float) -> float:
            _assign(variables, [w + np.abs(w) * random.uniform(-size / 2, size / 2, w.shape) for w in original])
            rows = random.randint(len(y), size=(20, BATCH))
            descend(x[rows], y[rows], trained, [np.float32(size) * np.abs(weight) for weight in trained])
            rows = random.randint(len(y), size=10 * BATCH)
            return accuracy(model, x[rows], y[rows])

        low, high = 0.0, 2.0
        for _ in range(20):
            size, worst = (low + high) / 2, 1.0
            for _ in range(3):
                worst = min(worst, trial(size)) if worst >= 0.8 else worst
            if abs(1 - worst - ACCURACY_DROP) < 0.01:
                break
            low, high = (low, size) if 1 - worst > ACCURACY_DROP else (size, high)
    return size


def pac_bayes_flatness(model: Model, dataset: Dataset, *, examples: int = 256, draws: int = 8, seed: int = 0) -> float:
    """1 / s^2, where Gaussian weight noise of deviation s costs 0.1 of accuracy on average."""
    x, y = sample(dataset, examples * draws, seed)
    parts = np.array_split(np.resize(np.arange(len(y)), examples * draws), draws)
    with weights_restored(model):
        variables = model.trainable_weights
        trained = [variable.numpy() for variable in variables]

        def accuracy_at(size: float) -> float:
            random = np.random.RandomState([seed, 1])  # the same noise at each size keeps the search monotonic
            accuracies = []
            for rows in parts:
                _assign(variables, [w + size * random.standard_normal(w.shape) for w in trained])
                accuracies.append(accuracy(model, x[rows], y[rows]))
            return float(np.mean(accuracies))

        return _largest_tolerated(accuracy_at) ** -2


def worst_case_sharpness(
    model: Model, dataset: Dataset, *, examples: int = 512, steps: int = 8, seed: int = 0
) -> float:
    """1 / a^2, where the worst change of at most a to each weight costs 0.1 of accuracy.

    The worst change is sought by signed gradient ascent on the loss.
    """
    x, y = sample(dataset, examples, seed)
    rows = np.resize(np.arange(len(y)), (steps, BATCH))
    with weights_restored(model):
        trained = [weight.numpy() for weight in model.trainable_weights]
        ascend = _bounded_steps(model, lambda gradient, bound: 2 * bound / steps * tf.sign(gradient))

        def accuracy_at(size: float) -> float:
            _assign(model.trainable_weights, trained)
            ascend(x[rows], y[rows], trained, [np.array(size, np.float32)] * len(trained))
            return accuracy(model, x, y)

        return _largest_tolerated(accuracy_at) ** -2


def _largest_tolerated(accuracy_at: Callable[[float], float]) -> float:
    """Bisects the logarithm between 1e-6 and 10, to within 1%."""
    tolerated = accuracy_at(0.0) - ACCURACY_DROP
    low, high = 1e-6, 10.0
    for _ in range(10):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if accuracy_at(middle) >= tolerated else (low, middle)
    return float((low * high) ** 0.5)


def _assign(variables: Sequence[Any], values: "Sequence[np.ndarray]") -> None:
    for variable, value in zip(variables, values):
        variable.assign(value.astype(np.float32))


def _bounded_steps(model: Model, step_for: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., None]:
    """A function that takes a step on each batch, keeping the trainable weights within `bounds` of `centres`."""
    layers, variables = layers_of(model), model.trainable_weights

    @tf.function(autograph=False)
    def steps(xs: Tensor, ys: Tensor, centres: Sequence[Tensor], bounds: Sequence[Tensor]) -> None:
        def step(index: Tensor) -> "list[Tensor]":
            with tf.GradientTape() as tape:
                loss = tf.nn.sparse_softmax_cross_entropy_with_logits(ys[index], apply(layers, xs[index]))
                loss = tf.reduce_mean(loss)
            for variable, gradient, centre, bound in zip(variables, tape.gradient(loss, variables), centres, bounds):
                variable.assign(tf.clip_by_value(variable + step_for(gradient, bound), centre - bound, centre + bound))
            return [index + 1]

        tf.while_loop(lambda index: index < xs.shape[0], step, [0], parallel_iterations=1)

    return lambda *arrays: steps(*tf.nest.map_structure(tf.constant, arrays))
