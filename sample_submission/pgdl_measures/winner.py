"""The winning team's measures (Natekar and Sharma, arXiv 2012.02775), after their code of April 2021."""

import numpy as np
import tensorflow as tf

from . import Dataset, Model, Tensor, Unsuitable
from .augment import on_colours
from .examples import Examples, at, class_members, first, mix, once_per_task, require_images, shuffled
from .network import (
    batches,
    differentiable,
    first_strided,
    flat,
    frozen,
    in_batches,
    layers_of,
    logits,
    margins_and_slopes,
    split_after_first_kernel,
    steps_of,
)

SHUFFLE_BUFFER = 5000
MARGIN_EXAMPLES = 500
MARGIN_BATCH = 50


def dbi_mixup(model: Model, dataset: Dataset, *, seed: int = 0) -> float:
    """First place: the early features' Davies-Bouldin index, times the error on same-class midpoints.

    The exact submitted code cannot be identified. The classes are counted from the model's outputs, where the
    authors count those in one batch.
    """
    require_images(dataset, "dbi_mixup")
    layers = layers_of(model)
    head = frozen(layers[: first_strided(layers, range(3)) + 1])

    def pooled(x: "np.ndarray") -> "np.ndarray":
        features = head(x)
        window = [min(4, side) for side in features.shape[1:3]]
        return flat(tf.nn.max_pool2d(features, window, window, "VALID"))

    x, y = shuffled(dataset, 1200, SHUFFLE_BUFFER, seed)
    index = np.mean([davies_bouldin(pooled(x[rows]), y[rows]) for rows in np.split(np.arange(1200), 10)])
    return float(index * (1 - mixup_accuracy(model, dataset)))


def davies_bouldin(features: "np.ndarray", y: "np.ndarray") -> float:
    classes = [features[members] for members in class_members(y)]
    centroids = np.array([points.mean(0) for points in classes])
    spreads = np.array([np.linalg.norm(points - c, axis=1).mean() for points, c in zip(classes, centroids)])
    apart = np.array([np.linalg.norm(centroids - centroid, axis=1) for centroid in centroids])
    return float(np.mean(np.max((spreads[:, None] + spreads) / np.where(apart > 0, apart, np.inf), 1)))


def mixup_accuracy(model: Model, dataset: Dataset) -> float:
    classes = logits(model, first(dataset, 1).x).shape[1]
    (x, y), left, right, weights = _same_class_pairs(dataset, classes)
    predict = frozen(steps_of(model))
    predicted = in_batches(lambda a, b: predict((x[a] + x[b]) / 2), left, right).argmax(1)
    return float(np.average(predicted == y[left], weights=weights))


@once_per_task
def _same_class_pairs(dataset: Dataset, classes: int) -> "tuple[Examples, np.ndarray, np.ndarray, np.ndarray]":
    """Every pair within 10 batches, weighted so that each class in each batch counts the same."""
    examples = at(dataset, np.arange(100 * classes))
    pairs = []
    for label in range(classes):
        groups = [rows[examples.y[rows] == label] for rows in np.split(np.arange(100 * classes), 10)]
        if min(map(len, groups)) >= 2:
            for members in groups:
                left, right = np.triu_indices(len(members), 1)
                pairs.append((members[left], members[right], np.full(len(left), 1 / len(left))))
    if not pairs:
        raise Unsuitable("no class has two members in each of the first 10 batches: shuffle the training set")
    left, right, weights = map(np.concatenate, zip(*pairs))
    return examples, left, right, weights


def mixup_margin(model: Model, dataset: Dataset, *, seed: int = 0) -> float:
    """The winning team's first-layer margin on same-class midpoints.

    As submitted, an example's partner may be itself.
    """
    return _normalised_margin(model, _mixed(dataset, seed))


def augment_margin(model: Model, dataset: Dataset, *, seed: int = 0) -> float:
    """The winning team's first-layer margin on flipped, recoloured and cropped images.

    Assumes pixels in [0, 1]. The submitted code takes three channels only; here others keep their colours. It also
    reseeds for each batch, and so repeats one set of 50 draws; ours are independent.
    """
    require_images(dataset, "augment_margin")
    return _normalised_margin(model, _jittered(dataset, seed))


def _normalised_margin(model: Model, examples: Examples) -> float:
    head, tail = map(differentiable, split_after_first_kernel(layers_of(model)))
    distances, total, total_of_squares = [], 0.0, 0.0
    for x, y in map(examples.take, batches(len(examples.y))):
        h = head(x)
        margin, slope = margins_and_slopes(tail, h, y).T
        distances.append(margin / (slope + 1e-7))
        total += flat(h).sum(0, dtype=float)
        total_of_squares += np.square(flat(h)).sum(0, dtype=float)
    variances = np.sort(np.maximum(total_of_squares / len(examples.y) - (total / len(examples.y)) ** 2, 0))
    cut = int(0.05 * len(variances))
    deviation = np.sqrt(variances[cut : len(variances) - cut].mean())
    return float(-np.concatenate(distances).mean() / (deviation + 1e-7))


@once_per_task
def _mixed(dataset: Dataset, seed: int) -> Examples:
    x, y = shuffled(dataset, MARGIN_EXAMPLES, SHUFFLE_BUFFER, seed)
    random = np.random.RandomState([seed, 1])
    partners = np.arange(len(y))
    for members in class_members(y + (y.max() + 1) * (partners // MARGIN_BATCH)):
        partners[members] = random.permutation(members)
    return Examples(mix(x, x[partners], 0.5), y)


@once_per_task
def _jittered(dataset: Dataset, seed: int) -> Examples:
    x, y = shuffled(dataset, MARGIN_EXAMPLES, SHUFFLE_BUFFER, seed)
    random = np.random.RandomState([seed, 1])

    def recoloured(rgb: Tensor) -> Tensor:
        shifted = tf.image.adjust_hue(rgb, random.uniform(-0.05, 0.05))
        return tf.image.adjust_saturation(shifted, random.uniform(0.6, 1.2))

    def jittered(image: "np.ndarray") -> Tensor:
        image = np.asarray(on_colours(recoloured, image[:, ::-1] if random.rand() < 0.5 else image))
        image = image + np.float32(random.uniform(-0.05, 0.05))
        image = mix(image, image.mean((0, 1)), 1 - random.uniform(0.7, 1))
        if random.rand() < 0.5:
            return image
        edge = (1 - random.randint(85, 101) / 100) / 2
        return tf.image.crop_and_resize(image[None], [[edge, edge, 1 - edge, 1 - edge]], [0], image.shape[:2])[0]

    return Examples(np.array([np.asarray(jittered(image)) for image in x]), y)
