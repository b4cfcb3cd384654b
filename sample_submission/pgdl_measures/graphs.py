"""Label variation over graphs of latent features (Lassance et al., arXiv 2011.12737), after their code."""

from typing import Callable, Iterator, Sequence

import numpy as np

from . import Dataset, Layer, Model, Tensor
from .examples import Examples, at, buffered_shuffle, class_members, first, labels, mix, once_per_task
from .network import flat, frozen, in_batches, layers_of

POINTS = 500


def vpm(model: Model, dataset: Dataset, *, graphs: int = 1, seed: int = 0) -> float:
    """Third place: label variation between nearest neighbours before the last layer, on mixed examples.

    The median over graphs. As submitted, all graphs share one draw of the mixing weights.
    """
    features = frozen(layers_of(model)[:-1])
    pool, graph_rows = _balanced_draws(dataset, graphs, seed)
    random = np.random.RandomState([seed, 1])
    shares = random.beta(2, 2, graph_rows.shape[1])
    variations = []
    for x, y in map(pool.take, graph_rows):
        partners = random.permutation(len(y))
        links = nearest(similarities(in_batches(features, mix(x, x[partners], shares))), 1)
        variations.append(normalised_variation(links, mix(_one_hot(y), _one_hot(y)[partners], shares)))
    return float(np.median(variations))


def vr(model: Model, dataset: Dataset, *, seed: int = 0) -> float:
    """The third team's variation rate: how label variation changes over the last two layers.

    A training set of fewer than 500 examples, which the submitted code cannot take, is one batch.
    """
    layers = layers_of(model)
    steps = _steps_from(layers, max(0, len(layers) - 2), len(layers))
    examples = first(dataset, 11 * POINTS)
    rates = []
    for start in range(0, max(1, len(examples.y) - POINTS + 1), POINTS):
        x, y = examples.take(slice(start, start + POINTS))
        variations = []
        for features in _successively(steps, x):
            weights = np.clip(similarities(features), 0, 1)
            links = nearest(weights, 20)
            # With L = D - W, trace(Y' L Y) is the weight of the links between different classes.
            variations.append(np.sum(weights[(links | links.T) & (y[:, None] != y)], dtype=float) / 100_000)
        rates.append(np.abs(np.diff(variations)).mean())
    return float(np.median(rates))


def wcv(model: Model, dataset: Dataset, *, seed: int = 0) -> float:
    """The third team's worst-case label variation over the last third of the layers.

    The submitted code takes 50 examples from each of 10 classes; more classes share the 500 between them.
    """
    layers = layers_of(model)
    x, y = _first_of_each_class(dataset)
    steps = _steps_from(layers, len(layers) - len(layers) // 3 - 1, len(layers) - 1)
    all_links = (nearest(similarities(features), 1) for features in _successively(steps, x))
    return max(normalised_variation(links | links.T, _one_hot(y)) for links in all_links)


def similarities(features: "np.ndarray") -> "np.ndarray":
    """Cosines. The nearest point at unit length is the most similar one."""
    features = flat(features)
    unit = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-6)
    return np.asarray(unit @ unit.T)


def nearest(similarity: "np.ndarray", count: int) -> "np.ndarray":
    """Directed links from each point to its `count` most similar others, ties kept."""
    others = np.where(np.eye(len(similarity), dtype=bool), -np.inf, similarity)
    count = min(count, len(others) - 1)
    return np.asarray(others >= np.partition(others, -count, 1)[:, [-count]])


def normalised_variation(links: "np.ndarray", targets: "np.ndarray") -> float:
    """trace(Y' L Y) / 2,000 with L = I - D^(-1/2) A D^(-1/2); not below 0, as submitted."""
    scaled = targets / np.sqrt(links.sum(1, keepdims=True))
    sources, ends = np.nonzero(links)
    return max(0.0, float(np.sum(np.square(targets, dtype=float)) - np.sum(scaled[sources] * scaled[ends])) / 2000)


def _one_hot(y: "np.ndarray") -> "np.ndarray":
    return np.asarray(y[:, None] == np.unique(y), np.float32)


def _steps_from(layers: Sequence[Layer], start: int, stop: int) -> "list[Callable[[Tensor], Tensor]]":
    """Steps whose outputs are the inputs of the layers from `start` to `stop`, both included."""
    return [frozen(layers[:start]), *layers[start:stop]]


def _successively(steps: "Sequence[Callable[[Tensor], Tensor]]", x: "np.ndarray") -> "Iterator[np.ndarray]":
    for step in steps:
        x = in_batches(step, x)
        yield x


@once_per_task
def _balanced_draws(dataset: Dataset, graphs: int, seed: int) -> "tuple[Examples, np.ndarray]":
    """Examples, and the rows of them that make each graph."""
    classes = class_members(labels(dataset))
    per_class = max(1, POINTS // len(classes))
    random = np.random.RandomState(seed)
    draws = [members[buffered_shuffle(graphs * per_class, 100, random) % len(members)] for members in classes]
    positions, rows = np.unique(np.hstack([d.reshape(graphs, -1) for d in draws]), return_inverse=True)
    return at(dataset, positions), rows.reshape(graphs, -1)


@once_per_task
def _first_of_each_class(dataset: Dataset) -> Examples:
    classes = class_members(labels(dataset))
    per_class = int(np.clip(POINTS // len(classes), 2, 50))
    return at(dataset, np.concatenate([members[:per_class] for members in classes]))
