"""The two ends of a Keras model: its preprocessing, which is no layer of the network, and its head, which goes."""

from typing import Callable, Sequence

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from ..heads import SMALLEST, head_between, head_of
from . import steps
from .graph import Call, Graph
from .kinds import inherits

# None of these can make probabilities.
PLAIN = (
    steps.convolve, steps.dense, steps.batch_norm, steps.same, steps.flatten, steps.global_average, steps.pool,
    steps.add, steps.relu,
)  # fmt: skip


def is_preprocessing(group: Sequence[Call]) -> bool:
    """Whether a leading group of calls only prepares the inputs."""
    return not any(
        any(step.weights for step in call.steps) or inherits(call.layer, "Pooling", "Flatten", "ZeroPadding")
        for call in group
    )


def logits_of(graph: Graph, output: int) -> "tuple[int, str]":
    """The value that holds a row of logits for each input, made if need be; and what the model's output is."""
    ending = _ending(graph, output)
    values = list(map(np.asarray, graph.on_probe([step.output for step in ending])))
    for step, value in zip(ending, values):
        head = head_between(value, values[-1])
        if head:
            return logits_of(graph, step.output)[0], head
    if values[-1].ndim != 2:
        output = graph.append(steps.flatten, output, as_layer=True)
    head = "logits" if all(step.operation in PLAIN for step in ending) else head_of(values[-1])
    inverses: "dict[str, Callable[[Tensor], Tensor]]" = {"softmax": _log, "sigmoid": _logit}
    if head in inverses:
        output = graph.append(inverses[head], output)
    return graph.append(_two_classes, output) if values[-1][0].size == 1 else output, head


def _ending(graph: Graph, output: int) -> "list[steps.Step]":
    """From the last step that is surely no part of a head."""
    all_steps = [step for call in graph.calls_for([output]) for step in call.steps]
    sure = [index for index, step in enumerate(all_steps) if step.weights or step.operation is steps.relu]
    return [step for step in all_steps[max(sure, default=0) :] if step.output not in graph.lists]


def _log(probabilities: Tensor) -> Tensor:
    return tf.math.log(tf.maximum(probabilities, SMALLEST))


def _logit(probabilities: Tensor) -> Tensor:
    return _log(probabilities) - tf.math.log(tf.maximum(1 - probabilities, 2**-25))


def _two_classes(logit: Tensor) -> Tensor:
    return tf.concat([-logit, logit], 1) / 2
