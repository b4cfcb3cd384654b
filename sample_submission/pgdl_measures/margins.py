"""How right a network is about examples."""

import numpy as np

from .arrays import Array, batches, flat, in_batches, squared_norms
from .examples import Examples, TrainingSet
from .network import Network


def class_count(model: Network, dataset: TrainingSet) -> int:
    return int(model.run(dataset.first(1).x).shape[1])


def accuracy(model: Network, examples: Examples) -> float:
    return float(np.mean(model.run(examples.x).argmax(1) == examples.y))


def margins(logits: Array, y: Array) -> Array:
    """The true class's logit minus the largest other."""
    rows = np.arange(len(y))
    return np.asarray(logits[rows, y] - logits[rows, _rivals(logits, y)])


def margins_and_slopes(model: Network, position: int, h: Array, y: Array) -> Array:
    """Two rows: each example's margin, and the norm of its gradient at `h`, the values at the position."""

    def of_batch(h: Array, y: Array) -> Array:
        logits, backward = model.run_with_gradient(h, position)
        classes = np.arange(logits.shape[1])
        gradient = backward(1.0 * (classes == y[:, None]) - (classes == _rivals(logits, y)[:, None]))
        return np.stack([margins(logits, y), np.sqrt(squared_norms(gradient))], 1).astype(float)

    return in_batches(of_batch, model.gradient_batch_size, h, y).T


def margins_slopes_and_variances(model: Network, position: int, examples: Examples) -> "tuple[Array, Array, Array]":
    """With the variance of each value at the position, of which only a batch is held at once."""
    parts, total, total_of_squares, count = [], 0.0, 0.0, len(examples.y)
    for x, y in map(examples.take, batches(count, model.batch_size)):
        h = model.run(x, stop=position)
        parts.append(margins_and_slopes(model, position, h, y))
        total += flat(h).sum(0, dtype=float)
        total_of_squares += np.einsum("ij,ij->j", flat(h), flat(h), dtype=float)
    margin, slope = np.hstack(parts)
    return margin, slope, np.maximum(total_of_squares / count - (total / count) ** 2, 0)


def _rivals(logits: Array, y: Array) -> Array:
    return np.asarray(np.where(np.arange(logits.shape[1]) == y[:, None], -np.inf, logits).argmax(1))
