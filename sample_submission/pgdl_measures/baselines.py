"""Three of the organisers' baselines, after their code. The fourth is in flatness.py."""

import numpy as np
import tensorflow as tf

from . import Dataset, Model, Unsuitable
from .examples import first
from .network import batches, flat, layers_of


def distance_from_init(model: Model, dataset: Dataset, *, seed: int = 0) -> float:
    """The squared distance of all weights, batch-norm statistics included, from their initial values."""
    if not hasattr(model, "initial_weights"):
        raise Unsuitable("distance_from_init needs model.initial_weights, which come from weights_init.hdf5")
    pairs = zip(model.get_weights(), model.initial_weights)
    return float(sum(np.sum(np.square(now - then), dtype=float) for now, then in pairs))


def vc_dim(model: Model, dataset: Dataset, *, seed: int = 0) -> float:
    """A VC-dimension bound: d + 2 d ln(22 d 32^2) W, for d kernels that hold W weights.

    As in the baseline, the 32 is fixed, whatever the input.
    """
    layers_of(model)
    sizes = [np.prod(list(weight.shape)) for weight in model.trainable_weights if "kernel" in weight.name]
    if not sizes:
        raise Unsuitable("vc_dim needs a model with trainable kernels")
    return float(len(sizes) + 2 * len(sizes) * np.log(22 * len(sizes) * 32**2) * sum(sizes))


def jacobian_norm(model: Model, dataset: Dataset, *, seed: int = 0) -> float:
    """The mean square of the logits' Jacobian with respect to each layer's input, averaged over layers.

    As in the baseline, each of the first 33 batches of 16 counts the same, even a short last one.
    """
    layers = layers_of(model)
    x = first(dataset, 33 * 16).x
    squares = np.zeros(len(x))
    for rows in batches(len(x)):
        values = [tf.constant(x[rows])]
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(values[0])
            for layer in layers:
                values.append(tf.identity(layer(values[-1])))
            outputs = tf.unstack(values.pop(), axis=1)
        for output in outputs:
            for gradient in map(flat, tape.gradient(output, values)):
                squares[rows] += np.einsum("ij,ij->i", gradient, gradient) / gradient.shape[1] / len(outputs)
    return float(np.mean([squares[start : start + 16].mean() for start in range(0, len(x), 16)]) / len(layers))
