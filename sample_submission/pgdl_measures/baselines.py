"""Three of the organisers' baselines, after their code. The fourth is in flatness.py."""

import itertools
from typing import Sequence

import numpy as np
import tensorflow as tf

from . import Dataset, Layer, Model, Tensor, Unsuitable
from .examples import first
from .network import batches, layers_of, logits, staged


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
    classes = logits(model, x[:1]).shape[1]
    together = min(classes, 10)  # bounds the size of the traced graph
    selectors = np.eye(classes + -classes % together, classes, dtype=np.float32).reshape(-1, together, classes)
    summed = staged(_squared_gradients, [[layer] for layer in layers])
    squares = np.zeros(len(x))
    for rows, chosen in itertools.product(batches(len(x), 48), selectors):
        squares[rows] += summed(tf.constant(x[rows]), tf.constant(chosen.T)).numpy()
    return float(np.mean([squares[rows].mean() for rows in batches(len(x), 16)]) / len(layers) / classes)


def _squared_gradients(layers: Sequence[Layer], x: Tensor, selectors: Tensor) -> Tensor:
    """For each example: the mean square of a selected logit's gradient at a layer's input, summed over both."""
    values = [x]
    with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
        tape.watch(x)
        for layer in layers:
            values.append(tf.identity(layer(values[-1])))
    outputs = values.pop()
    squares = []
    for selector in tf.unstack(selectors, axis=1):
        gradients = tape.gradient(outputs, values, tf.zeros_like(outputs) + selector)
        squares += [tf.reduce_mean(tf.square(tf.reshape(g, [tf.shape(x)[0], -1])), 1) for g in gradients]
    return tf.add_n(squares)
