"""Generalization measures. Works on Python 3.6 with TensorFlow 2.2, and on today's.

A measure is a function `name(model, dataset, *, options..., seed=0) -> float`. The model is a Keras Sequential
that returns logits. The dataset yields single (input, label) pairs, channels last, always in the same order.
"""

from typing import Any

Tensor = Any  # a tf.Tensor, or an array where TensorFlow takes either
Model = Any
Layer = Any
Dataset = Any


class Unsuitable(ValueError):
    """The measure cannot be computed for this model or data."""
