"""Classical norm measures (Jiang et al., arXiv 1912.02178), as logarithms, since the products overflow."""

import numpy as np

from . import Dataset, Layer, Model, Unsuitable
from .examples import first, sample
from .fusion import scale_and_shift
from .network import leaves, logits, margins, weights_restored

SMALLEST_MARGIN = 1e-6  # stands in where over a tenth of the examples are misclassified


def spectral_over_margin(model: Model, dataset: Dataset, *, examples: int = 2000, seed: int = 0) -> float:
    """The log of the product of the kernels' squared spectral norms, over the squared margin.

    The margin is the 10th percentile. A convolution counts as the matrix of its filters, not as the operator.
    """
    grams = (m.T @ m if m.shape[0] > m.shape[1] else m @ m.T for m in _kernel_matrices(model))
    return _over_margin([np.linalg.eigvalsh(gram)[-1] for gram in grams], model, dataset, examples, seed)


def frobenius_over_margin(model: Model, dataset: Dataset, *, examples: int = 2000, seed: int = 0) -> float:
    """The log of the product of the kernels' squared Frobenius norms, over the squared margin.

    The margin is the 10th percentile.
    """
    squared_norms = [np.sum(np.square(matrix), dtype=float) for matrix in _kernel_matrices(model)]
    return _over_margin(squared_norms, model, dataset, examples, seed)


def path_norm(model: Model, dataset: Dataset, *, seed: int = 0) -> float:
    """The log of the summed outputs on an input of ones, with every weight squared.

    Batch norm counts as a layer that scales and shifts. Meant for ReLU networks.
    """
    with weights_restored(model):
        for layer in leaves(model):
            if hasattr(layer, "moving_variance"):
                scale, shift = scale_and_shift(layer)
                layer.set_weights(_batch_norm_weights(layer, np.maximum(scale**2, 1e-15), shift**2))
            else:
                layer.set_weights([weight**2 for weight in layer.get_weights()])
        return float(np.log(logits(model, np.ones_like(first(dataset, 1).x)).sum(dtype=float)))


def _batch_norm_weights(layer: Layer, scale: "np.ndarray", shift: "np.ndarray") -> "list[np.ndarray]":
    """Weights that make the layer compute x * scale + shift, whether or not it has gamma and beta."""
    gamma, variance = ([scale], np.ones_like(scale)) if layer.scale else ([], scale**-2)
    beta = [np.zeros_like(shift)] if layer.center else []
    return [*gamma, *beta, -shift / scale, variance - layer.epsilon]


def _kernel_matrices(model: Model) -> "list[np.ndarray]":
    """Each kernel with one column for each output, and the batch norm after it folded in."""
    layers = leaves(model)
    matrices = []
    for layer, following in zip(layers, [*layers[1:], None]):
        kernels = [weight.numpy() for weight in layer.weights if "kernel" in weight.name]
        matrices += [kernel.reshape(-1, kernel.shape[-1]) for kernel in kernels]
        if kernels and hasattr(following, "moving_variance"):
            scale = scale_and_shift(following)[0]
            matrices[-1] = matrices[-1].reshape(-1, scale.size) * scale
    if not matrices:
        raise Unsuitable("this measure needs a model with kernels")
    return matrices


def _over_margin(squared_norms: "list[float]", model: Model, dataset: Dataset, examples: int, seed: int) -> float:
    x, y = sample(dataset, examples, seed)
    margin = max(float(np.percentile(margins(logits(model, x), y), 10)), SMALLEST_MARGIN)
    return float(np.sum(np.log(squared_norms)) - 2 * np.log(margin))
