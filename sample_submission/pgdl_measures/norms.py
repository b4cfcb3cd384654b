"""Classical norm measures (Jiang et al., arXiv 1912.02178), as logarithms, since the products overflow."""

import numpy as np

from . import Unsuitable
from .arrays import Array
from .interface import Network, TrainingSet, measure
from .margins import margins
from .weights import Weights

SMALLEST_MARGIN = 1e-6  # stands in where over a tenth of the examples are misclassified


@measure
def spectral_over_margin(model: Network, dataset: TrainingSet, *, examples: int = 2000, seed: int = 0) -> float:
    """The log of the product of the kernels' squared spectral norms, over the squared margin.

    The margin is the 10th percentile. A convolution counts as the matrix of its filters, not as the operator.
    """
    return _over_margin(list(map(_squared_spectral_norm, _matrices(model))), model, dataset, examples, seed)


@measure
def frobenius_over_margin(model: Network, dataset: TrainingSet, *, examples: int = 2000, seed: int = 0) -> float:
    """The log of the product of the kernels' squared Frobenius norms, over the squared margin.

    The margin is the 10th percentile.
    """
    squared_norms = [np.sum(np.square(blocks), dtype=float) for blocks in _matrices(model)]
    return _over_margin(squared_norms, model, dataset, examples, seed)


@measure
def path_norm(model: Network, dataset: TrainingSet, *, seed: int = 0) -> float:
    """The log of the summed outputs on an input of ones, with every weight squared.

    Batch norm counts as a layer that scales and shifts. Meant for ReLU networks.
    """
    weights = _telling_weights(model)
    squared = [value**2 for value in weights.values]
    for norm in weights.batch_norms:
        scale, shift = (part**2 for part in norm.scale_and_shift(weights.values))
        scale = np.maximum(scale, 1e-15)
        # These make it compute x * scale + shift, whether or not it has gamma and beta.
        squared[norm.mean] = -shift / scale
        squared[norm.variance] = (scale**-2 if norm.gamma is None else np.ones_like(scale)) - norm.epsilon
        if norm.gamma is not None:
            squared[norm.gamma] = scale
        if norm.beta is not None:
            squared[norm.beta] = np.zeros_like(shift)
    ones = np.ones_like(model.run(dataset.first(1).x, stop=0))
    return float(np.log(model.with_weights(squared).run(ones, start=0).sum(dtype=float)))


def _telling_weights(model: Network) -> Weights:
    if model.weights.beyond_norms:
        raise Unsuitable(f"norms of the weights have no meaning for a model with {model.weights.beyond_norms}")
    return model.weights


def _matrices(model: Network) -> "list[Array]":
    """Each kernel as the blocks of a block-diagonal matrix. A batch norm that has no kernel is a diagonal one."""
    weights = _telling_weights(model)
    if not weights.kernels:
        raise Unsuitable("this measure needs a model with kernels")
    folded = {kernel.batch_norm for kernel in weights.kernels}
    scales = [norm.scale_and_shift(weights.values)[0] for norm in weights.batch_norms if norm not in folded]
    return [kernel.matrices(weights.values) for kernel in weights.kernels] + [s.reshape(-1, 1, 1) for s in scales]


def _squared_spectral_norm(blocks: Array) -> float:
    transposed = blocks.transpose(0, 2, 1)
    grams = transposed @ blocks if blocks.shape[1] > blocks.shape[2] else blocks @ transposed
    return float(np.linalg.eigvalsh(grams).max())


def _over_margin(squared_norms: "list[float]", model: Network, dataset: TrainingSet, examples: int, seed: int) -> float:
    parts = [margins(model.run(x), y) for x, y in dataset.selection(examples, seed).blocks(4 * model.batch_size)]
    margin = max(float(np.percentile(np.concatenate(parts), 10)), SMALLEST_MARGIN)
    return float(np.sum(np.log(squared_norms)) - 2 * np.log(margin))
