"""The winning team's measures (Natekar and Sharma, arXiv 2012.02775), after their code of April 2021."""

import functools

import numpy as np

from . import Unsuitable
from .arrays import Array, batches, flat, in_batches, mix
from .examples import Examples, Selection, class_members, once_per_task
from .interface import Network, TrainingSet, measure
from .margins import class_count, margins_slopes_and_variances
from .network import CONVOLUTION, POOLING

SHUFFLE_BUFFER = 5000
MARGIN_EXAMPLES = 500
MARGIN_BATCH = 50


@measure
def dbi_mixup(model: Network, dataset: TrainingSet, *, seed: int = 0) -> float:
    """First place: the early features' Davies-Bouldin index, times the error on same-class midpoints.

    The exact submitted code cannot be identified. The classes are counted from the model's outputs, where the
    authors count those in one batch.
    """
    dataset.require_images("dbi_mixup")
    position = model.first_of([CONVOLUTION, POOLING], range(3)) + 1

    def features(x: Array) -> Array:
        return _pooled(model.run(x, stop=position))

    parts = map(dataset.shuffled(1200, SHUFFLE_BUFFER, seed).take, batches(1200, 120))
    index = np.mean([davies_bouldin(in_batches(features, model.batch_size, x), y) for x, y in parts])
    return float(index * (1 - mixup_accuracy(model, dataset)))


def _pooled(maps: Array) -> Array:
    """The maximum of each whole window of 4 by 4."""
    if maps.ndim != 4:
        raise Unsuitable("dbi_mixup needs a model whose first layers give two-dimensional feature maps")
    for axis in (1, 2):
        window = min(4, maps.shape[axis])
        whole = maps.shape[axis] // window * window
        along = maps.swapaxes(0, axis)
        maps = functools.reduce(np.maximum, (along[offset:whole:window] for offset in range(window))).swapaxes(0, axis)
    return flat(maps)


def davies_bouldin(features: Array, y: Array) -> float:
    classes = [features[members] for members in class_members(y)]
    centroids = np.array([points.mean(0) for points in classes])
    spreads = np.array([np.linalg.norm(points - c, axis=1).mean() for points, c in zip(classes, centroids)])
    apart = np.array([np.linalg.norm(centroids - centroid, axis=1) for centroid in centroids])
    return float(np.mean(np.max((spreads[:, None] + spreads) / np.where(apart > 0, apart, np.inf), 1)))


def mixup_accuracy(model: Network, dataset: TrainingSet) -> float:
    """Over every pair within 10 batches, weighted so that each class in each batch counts the same."""
    examples, groups = _same_class_groups(dataset, class_count(model, dataset))
    right = 0.0
    for some in batches(len(groups), 10):
        x, y = examples.take(np.concatenate(groups[some]))
        sizes = list(map(len, groups[some]))
        pairs = [start + np.array(np.triu_indices(size, 1)) for start, size in zip(np.cumsum([0, *sizes]), sizes)]
        left, other = np.hstack(pairs)
        weights = np.concatenate([np.full(pair.shape[1], 1 / pair.shape[1]) for pair in pairs])
        right += weights @ (_midpoint_classes(model, x, left, other) == y[left])
    return float(right / len(groups))


def _midpoint_classes(model: Network, x: Array, left: Array, right: Array) -> Array:
    return in_batches(lambda a, b: model.run((x[a] + x[b]) / 2), model.batch_size, left, right).argmax(1)


@once_per_task
def _same_class_groups(dataset: TrainingSet, classes: int) -> "tuple[Selection, list[Array]]":
    examples, groups = Selection(dataset, np.arange(100 * classes)), []
    for label in range(classes):
        own = [rows[examples.y[rows] == label] for rows in np.split(np.arange(100 * classes), 10)]
        groups += own if min(map(len, own)) >= 2 else []
    if not groups:
        raise Unsuitable("no class has two members in each of the first 10 batches: shuffle the training set")
    return examples, groups


@measure
def mixup_margin(model: Network, dataset: TrainingSet, *, seed: int = 0) -> float:
    """The winning team's first-layer margin on same-class midpoints.

    As submitted, an example's partner may be itself.
    """
    return _normalised_margin(model, _mixed(dataset, seed))


@measure
def augment_margin(model: Network, dataset: TrainingSet, *, seed: int = 0) -> float:
    """The winning team's first-layer margin on flipped, recoloured and cropped images.

    Assumes pixels in [0, 1]. The submitted code takes three channels only; here others keep their colours. It also
    reseeds for each batch, and so repeats one set of 50 draws; ours are independent.
    """
    dataset.require_images("augment_margin")
    return _normalised_margin(model, _jittered(dataset, seed))


def _normalised_margin(model: Network, examples: Examples) -> float:
    position = model.after_first_kernel()
    margin, slope, variances = margins_slopes_and_variances(model, position, examples)
    variances = np.sort(variances)
    cut = int(0.05 * len(variances))
    deviation = np.sqrt(variances[cut : len(variances) - cut].mean())
    return float(-np.mean(margin / (slope + 1e-7)) / (deviation + 1e-7))


@once_per_task
def _mixed(dataset: TrainingSet, seed: int) -> Examples:
    x, y = dataset.shuffled(MARGIN_EXAMPLES, SHUFFLE_BUFFER, seed)
    random = np.random.RandomState([seed, 1])
    partners = np.arange(len(y))
    for members in class_members(y + (y.max() + 1) * (partners // MARGIN_BATCH)):
        partners[members] = random.permutation(members)
    return Examples(mix(x, x[partners], 0.5), y)


@once_per_task
def _jittered(dataset: TrainingSet, seed: int) -> Examples:
    from .images.jitter import jittered  # the other measures here need no TensorFlow

    x, y = dataset.shuffled(MARGIN_EXAMPLES, SHUFFLE_BUFFER, seed)
    random = np.random.RandomState([seed, 1])
    return Examples(np.array([jittered(image, random) for image in x]), y)
