"""Measures that perturb the weights until accuracy falls."""

from typing import Callable, Iterable, Sequence, Union

import numpy as np

from .arrays import Array
from .examples import Examples
from .interface import Network, TrainingSet, measure
from .margins import accuracy

ACCURACY_DROP = 0.1
BATCH = 64
POOL = 5000


@measure
def sharpness(model: Network, dataset: TrainingSet, *, seed: int = 0) -> float:
    """The organisers' baseline: the relative weight perturbation at which accuracy falls to 0.9.

    As in their code, it descends the loss although it seeks a worst case, assumes a training accuracy of 1,
    perturbs batch-norm statistics too, and is larger for flatter models. Batches come from 5,000 examples.
    """
    trained = model.weights.values
    pool = dataset.selection(POOL, seed)
    random = np.random.RandomState([seed, 1])

    def trial(size: float) -> float:
        shaken = model.with_weights([w + np.abs(w) * random.uniform(-size / 2, size / 2, w.shape) for w in trained])
        batches = map(pool.take, random.randint(len(pool.y), size=(20, BATCH)))
        bounds = [np.float32(size) * np.abs(weight) for weight in trained]
        moved = _bounded_steps(shaken, batches, lambda gradient: -0.001 * gradient, trained, bounds)
        return accuracy(moved, pool.take(random.randint(len(pool.y), size=10 * BATCH)))

    low, high = 0.0, 2.0
    for _ in range(20):
        size, worst = (low + high) / 2, 1.0
        for _ in range(3):
            worst = min(worst, trial(size)) if worst >= 0.8 else worst
        if abs(1 - worst - ACCURACY_DROP) < 0.01:
            break
        low, high = (low, size) if 1 - worst > ACCURACY_DROP else (size, high)
    return size


@measure
def pac_bayes_flatness(
    model: Network, dataset: TrainingSet, *, examples: int = 256, draws: int = 8, seed: int = 0
) -> float:
    """1 / s^2, where Gaussian weight noise of deviation s costs 0.1 of accuracy on average."""
    trained, learned = model.weights.values, set(model.weights.learned)
    pool = dataset.selection(examples * draws, seed)
    parts = np.array_split(np.resize(np.arange(len(pool.y)), examples * draws), draws)

    def accuracy_at(size: float) -> float:
        random = np.random.RandomState([seed, 1])  # the same noise at each size keeps the search monotonic
        accuracies = []
        for rows in parts:
            noisy = [w + size * random.standard_normal(w.shape) if i in learned else w for i, w in enumerate(trained)]
            accuracies.append(accuracy(model.with_weights(noisy), pool.take(rows)))
        return float(np.mean(accuracies))

    return _largest_tolerated(accuracy_at) ** -2


@measure
def worst_case_sharpness(
    model: Network, dataset: TrainingSet, *, examples: int = 512, steps: int = 8, seed: int = 0
) -> float:
    """1 / a^2, where the worst change of at most a to each weight costs 0.1 of accuracy.

    The worst change is sought by signed gradient ascent on the loss.
    """
    trained = model.weights.values
    pool = dataset.sample(examples, seed)
    rows = np.resize(np.arange(len(pool.y)), (steps, BATCH))

    def accuracy_at(size: float) -> float:
        stride, bounds, batches = 2 * size / steps, [size] * len(trained), map(pool.take, rows)
        return accuracy(_bounded_steps(model, batches, lambda g: stride * np.sign(g), trained, bounds), pool)

    return _largest_tolerated(accuracy_at) ** -2


def _largest_tolerated(accuracy_at: Callable[[float], float]) -> float:
    """Bisects the logarithm between 1e-6 and 10, to within 1%."""
    tolerated = accuracy_at(0.0) - ACCURACY_DROP
    low, high = 1e-6, 10.0
    for _ in range(10):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if accuracy_at(middle) >= tolerated else (low, middle)
    return float((low * high) ** 0.5)


def _bounded_steps(
    model: Network,
    batches: Iterable[Examples],
    step_for: Callable[[Array], Array],
    centres: Sequence[Array],
    bounds: Sequence[Union[Array, float]],
) -> Network:
    """The network after a step on each batch, with its learned weights kept within `bounds` of `centres`."""
    limits = {
        index: (centres[index] - bounds[index], centres[index] + bounds[index]) for index in model.weights.learned
    }
    for x, y in batches:
        values = list(model.weights.values)
        for (index, (low, high)), gradient in zip(limits.items(), model.weight_gradients(x, y)):
            values[index] = np.minimum(np.maximum(values[index] + step_for(gradient), low), high)
        model = model.with_weights(values)
    return model
