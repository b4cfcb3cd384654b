"""Label variation over graphs of latent features (Lassance et al., arXiv 2011.12737), after their code."""

from typing import Iterator

import numpy as np

from .arrays import Array, batches, flat, in_batches, mix, squared_norms
from .examples import Examples, Selection, buffered_shuffle, class_members, once_per_task
from .interface import Network, TrainingSet, measure

POINTS = 500
FEATURES_AT_ONCE = 2**14


@measure
def vpm(model: Network, dataset: TrainingSet, *, graphs: int = 1, seed: int = 0) -> float:
    """Third place: label variation between nearest neighbours before the last layer, on mixed examples.

    The median over graphs. As submitted, all graphs share one draw of the mixing weights.
    """
    last = len(model.layers) - 1
    pool, graph_rows = _balanced_draws(dataset, graphs, seed)
    random = np.random.RandomState([seed, 1])
    shares = random.beta(2, 2, len(graph_rows[0]))

    def features(these: Array, those: Array, shares: Array) -> Array:
        return model.run(mix(pool.take(these).x, pool.take(those).x, shares), stop=last)

    variations = []
    for rows in graph_rows:
        y, partners = pool.y[rows], random.permutation(len(rows))
        links = nearest(similarities(in_batches(features, model.batch_size, rows, rows[partners], shares)), 1)
        variations.append(normalised_variation(links, mix(_one_hot(y), _one_hot(y)[partners], shares)))
    return float(np.median(variations))


@measure
def vr(model: Network, dataset: TrainingSet, *, seed: int = 0) -> float:
    """The third team's variation rate: how label variation changes over the last two layers.

    A training set of fewer than 500 examples, which the submitted code cannot take, is one batch.
    """
    depth = len(model.layers)
    rates = []
    for chosen in _first_graphs(dataset, 11):
        y, variations = chosen.y, []
        for features in _values_at(model, chosen, max(0, depth - 2), depth):
            weights = np.clip(similarities(features), 0, 1)
            links = nearest(weights, 20)
            # With L = D - W, trace(Y' L Y) is the weight of the links between different classes.
            variations.append(np.sum(weights[(links | links.T) & (y[:, None] != y)], dtype=float) / 100_000)
        rates.append(np.abs(np.diff(variations)).mean())
    return float(np.median(rates))


@measure
def wcv(model: Network, dataset: TrainingSet, *, seed: int = 0) -> float:
    """The third team's worst-case label variation over the last third of the layers.

    The submitted code takes 50 examples from each of 10 classes; more classes share the 500 between them.
    """
    depth = len(model.layers)
    examples = _first_of_each_class(dataset)
    all_features = _values_at(model, examples, depth - depth // 3 - 1, depth - 1)
    all_links = (nearest(similarities(features), 1) for features in all_features)
    return max(normalised_variation(links | links.T, _one_hot(examples.y)) for links in all_links)


def similarities(features: Array) -> Array:
    """Cosines. The nearest point at unit length is the most similar one."""
    features = flat(features)
    lengths = np.maximum(np.sqrt(squared_norms(features)), 1e-6)[:, None]
    parts = (features[:, columns] / lengths for columns in batches(features.shape[1], FEATURES_AT_ONCE))
    return np.asarray(sum(unit @ unit.T for unit in parts))


def nearest(similarity: Array, count: int) -> Array:
    """Directed links from each point to its `count` most similar others, ties kept."""
    others = np.where(np.eye(len(similarity), dtype=bool), -np.inf, similarity)
    count = min(count, len(others) - 1)
    return np.asarray(others >= np.partition(others, -count, 1)[:, [-count]])


def normalised_variation(links: Array, targets: Array) -> float:
    """trace(Y' L Y) / 2,000 with L = I - D^(-1/2) A D^(-1/2); not below 0, as submitted."""
    scaled = targets / np.sqrt(links.sum(1, keepdims=True))
    sources, ends = np.nonzero(links)
    return max(0.0, float(np.sum(np.square(targets, dtype=float)) - np.sum(scaled[sources] * scaled[ends])) / 2000)


def _one_hot(y: Array) -> Array:
    return np.asarray(y[:, None] == np.unique(y), np.float32)


def _values_at(model: Network, examples: "Examples | Selection", first: int, last: int) -> Iterator[Array]:
    """At each position from `first` to `last`, both included. Each array may be overwritten by the next."""
    size = model.batch_size
    values = in_batches(lambda rows: model.run(examples.take(rows).x, stop=first), size, np.arange(len(examples.y)))
    yield values
    for start in range(first, last):
        one = model.run(values[:1], start, start + 1)
        if len(values) > size and one.size <= values[0].size:
            following = values.reshape(-1)[: len(values) * one.size].reshape(-1, *one.shape[1:])
            for rows in batches(len(values), size):  # each lands only on rows that have been read
                following[rows] = model.run(values[rows], start, start + 1)
            values = following
        else:
            values = model.run(values, start, start + 1)
        yield values


def _first_graphs(dataset: TrainingSet, count: int) -> Iterator[Examples]:
    """Whole ones only, unless the first is short."""
    parts = dataset.blocks(count * POINTS, POINTS)
    if count * POINTS * dataset.first(1).x.nbytes <= dataset.room:
        examples = dataset.first(count * POINTS)
        parts = map(examples.take, batches(len(examples.y), POINTS))
    return (part for number, part in enumerate(parts) if number == 0 or len(part.y) == POINTS)


@once_per_task
def _balanced_draws(dataset: TrainingSet, graphs: int, seed: int) -> "tuple[Selection, Array]":
    """Examples, and the rows of them that make each graph."""
    classes = class_members(dataset.labels())
    per_class = max(1, POINTS // len(classes))
    random = np.random.RandomState(seed)
    draws = [members[buffered_shuffle(graphs * per_class, 100, random) % len(members)] for members in classes]
    positions, rows = np.unique(np.hstack([d.reshape(graphs, -1) for d in draws]), return_inverse=True)
    return Selection(dataset, positions), rows.reshape(graphs, -1)


@once_per_task
def _first_of_each_class(dataset: TrainingSet) -> Selection:
    classes = class_members(dataset.labels())
    per_class = int(np.clip(POINTS // len(classes), 2, 50))
    return Selection(dataset, np.concatenate([members[:per_class] for members in classes]))
