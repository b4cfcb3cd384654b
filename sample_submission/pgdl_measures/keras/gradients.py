"""Gradients that are taken inside one traced graph."""

import functools
from typing import Callable, Sequence

from .. import Unsuitable
from ..lazy import Tensor, tf
from .steps import Step, folded, take


def require_gradient(gradient: "Tensor | None") -> Tensor:
    if gradient is None:
        raise Unsuitable("this measure needs gradients, and TensorFlow cannot differentiate the model")
    return tf.convert_to_tensor(gradient)


def loss_gradients(steps: Sequence[Step], weights: "list[Tensor]", x: Tensor, y: Tensor) -> "list[Tensor]":
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(weights)
        logits = take(*folded(steps, weights), x)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
    gradients = tape.gradient(loss, weights, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    return list(map(tf.convert_to_tensor, gradients))


@functools.lru_cache(maxsize=None)  # so that equal architectures get one function, and share its graph
def layer_gradient_squares(lengths: "tuple[int, ...]") -> Callable[..., Tensor]:
    """`Network.gradient_squares` for layers of these many steps, with a mix in each column."""

    def squares(steps: Sequence[Step], weights: "list[Tensor]", x: Tensor, mixes: Tensor) -> Tensor:
        values, start = [x], 0
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(x)
            for length in lengths:
                values.append(tf.identity(take(steps[start : start + length], weights, values[-1])))
                start += length
        logits = values.pop()
        by_mix = [tape.gradient(logits, values, tf.zeros_like(logits) + mix) for mix in tf.unstack(mixes, axis=1)]
        return tf.add_n([tf.stack([_mean_square(require_gradient(g)) for g in gradients], 1) for gradients in by_mix])

    return squares


def _mean_square(values: Tensor) -> Tensor:
    return tf.reduce_mean(tf.square(values), list(range(1, len(values.shape))))
