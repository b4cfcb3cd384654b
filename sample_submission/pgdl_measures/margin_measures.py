"""Margin measures from before and after the competition."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from . import Unsuitable
from .arrays import Array, flat, squared_norms
from .examples import class_members, once_per_task
from .interface import Network, TrainingSet, measure
from .margins import class_count, margins_and_slopes, margins_slopes_and_variances
from .network import CONVOLUTION, POOLING

SHALLOW = (2, 3, 4, 5)
DEEP = (8, 9, 6, 7, 5, 4, 3, 2)


@measure
def kv_margin(model: Network, dataset: TrainingSet, *, deep: bool = True, seed: int = 0) -> float:
    """Minus the median margin, over the features' k-variance times the margin's Lipschitz constant."""
    classes = _class_statistics(model, dataset, deep, seed)
    margin = np.concatenate([margin for margin, _, _ in classes])
    scale = sum(len(slope) * spread * slope.max() for _, slope, spread in classes) / len(margin)
    return float(-np.median(margin) / max(scale, 1e-12))


@measure
def kv_gn_margin(model: Network, dataset: TrainingSet, *, deep: bool = True, seed: int = 0) -> float:
    """Minus the median gradient-normalised margin, over the features' k-variance."""
    classes = _class_statistics(model, dataset, deep, seed)
    distance = np.concatenate([margin / (slope + 1e-6) for margin, slope, _ in classes])
    scale = sum(len(slope) * spread for _, slope, spread in classes) / len(distance)
    return float(-np.median(distance) / max(scale, 1e-12))


def wasserstein(these: Array, those: Array) -> float:
    """The Wasserstein-1 distance between two equally many points."""
    centre = these.mean(0)  # keeps the squares below from cancelling
    these, those = these - centre, those - centre
    squares = squared_norms(these)[:, None] + squared_norms(those) - 2 * these @ those.T
    distances = np.sqrt(np.maximum(squares, 0))
    return float(distances[linear_sum_assignment(distances)].mean())


def _class_statistics(
    model: Network, dataset: TrainingSet, deep: bool, seed: int
) -> "list[tuple[Array, Array, float]]":
    """Each class's margins, their slopes, and the distance between two halves of its features."""
    position = model.first_of([CONVOLUTION, POOLING], DEEP if deep else SHALLOW)
    examples = dataset.selection(200 * class_count(model, dataset), seed)
    classes = []
    for x, y in map(examples.take, class_members(examples.y)):
        h = model.run(x, stop=position)
        margin, slope = margins_and_slopes(model, position, h, y)
        half = len(y) // 2
        classes.append((margin, slope, wasserstein(flat(h[:half]), flat(h[half : 2 * half])) if half else 0.0))
    return classes


@measure
def margin_distribution(model: Network, dataset: TrainingSet, *, examples: int = 500, seed: int = 0) -> float:
    """Minus the mean log quartile of the normalised margins, at the input and three evenly spaced layers.

    Only correctly classified examples count. The paper fits weights to the logs using test data; ours are equal.
    """
    positions = sorted({len(model.layers) * quarter // 4 for quarter in range(4)})
    chosen = dataset.sample(examples, seed)
    logs = []
    for position in positions:
        margin, slope, variances = margins_slopes_and_variances(model, position, chosen)
        if not np.any(margin > 0):
            raise Unsuitable("margin_distribution needs a model that classifies some examples correctly")
        deviation = np.sqrt(variances.sum())
        logs.append(np.log(np.percentile((margin / (slope * deviation + 1e-12))[margin > 0], [25, 50, 75])))
    return float(-np.mean(logs))


@measure
def constrained_margin(
    model: Network, dataset: TrainingSet, *, examples: int = 500, steps: int = 8, seed: int = 0
) -> float:
    """Minus the mean distance to the decision boundary along the inputs' leading principal components.

    Written from the paper's abstract, so the constants are unverified: `steps` quarter steps of DeepFool and then
    a whole one, 3 to 8 components, and no distance beyond 10 deviations of the first. Misclassified examples
    count 0.
    """
    x, y = dataset.sample(examples, seed)
    directions, deviation = _principal_components(dataset, seed)
    probes = np.vstack([np.zeros(len(directions)), 0.01 * deviation * np.eye(len(directions))])
    rows = np.arange(len(y))

    def margins_at(moves: Array) -> Array:
        outputs = model.run(x + (moves.astype(np.float32) @ directions).reshape(x.shape)).astype(float)
        return np.asarray(outputs[rows, y][:, None] - outputs)

    moves = np.zeros((len(y), len(directions)))
    for share in [0.25] * steps + [1.0]:
        # Differences along a few directions give every class's slope in fewer passes than gradients would.
        margin, *probed = (margins_at(moves + probe) for probe in probes)
        slopes = (np.stack(probed, -1) - margin[..., None]) / (0.01 * deviation)
        norms = np.linalg.norm(slopes, axis=-1) + 1e-12
        distances = margin / norms
        distances[rows, y] = np.inf
        rival = rows, distances.argmin(1)
        moves -= (share * distances[rival] / norms[rival])[:, None] * slopes[rival]
        moves /= np.maximum(1, np.linalg.norm(moves, axis=1, keepdims=True) / (10 * deviation))
    return float(-np.mean(np.linalg.norm(moves, axis=1) * (model.run(x).argmax(1) == y)))


@once_per_task
def _principal_components(dataset: TrainingSet, seed: int) -> "tuple[Array, float]":
    """The directions up to the elbow of the log variances, and the deviation along the first."""
    x = flat(dataset.sample(2000, seed).x)
    x = x - x.mean(0, dtype=float) if x.nbytes <= dataset.room else np.subtract(x, x.mean(0), out=x)  # then ours alone
    subspace = np.random.RandomState(0).standard_normal((x.shape[1], 40)).astype(x.dtype)
    for _ in range(8):
        subspace = np.linalg.qr(x.T @ (x @ subspace))[0]
    _, singular, rotation = np.linalg.svd(x @ subspace, full_matrices=False)
    curve = np.log(singular[:30] + 1e-12)
    elbow = int(np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve))
    directions = rotation[: min(max(elbow, 3), 8)] @ subspace.T
    # An SVD's signs are arbitrary, and one-sided differences would show it.
    directions *= np.sign(directions[np.arange(len(directions)), np.abs(directions).argmax(1)])[:, None]
    return directions.astype(np.float32), float(singular[0] / len(x) ** 0.5)
