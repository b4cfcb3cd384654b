"""Runs plain steps on ONNX Runtime, which is over twice as fast as TensorFlow on narrow networks."""

from typing import Callable, Sequence

import numpy as np
import tensorflow as tf

from ..arrays import Array
from ..onnx_sessions import onnx, open_session
from . import steps as plain
from .steps import Step, take

TOLERANCE = 1e-4  # of the largest logit
PADDINGS = {"SAME": "SAME_UPPER", "VALID": "VALID"}
SIMPLE = {plain.dense: "Gemm", plain.add: "Sum", plain.same: "Identity", tf.nn.relu: "Relu"}


class Untranslatable(Exception):
    pass


def compiled(steps: Sequence[Step], weights: Sequence[Array], probe: Array) -> "Callable[[Array], Array] | None":
    """For folded steps on images. None unless all are known here, and give TensorFlow's outputs on the probe."""
    try:
        session = open_session(_Graph(steps, weights).model(probe.shape[1:]))
        (ours,) = session.run(None, {"x": probe})
    except Exception:  # the runtime's errors share no class
        return None
    theirs = np.asarray(take(steps, list(map(tf.constant, weights)), tf.constant(probe)))
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, 0, TOLERANCE * np.abs(theirs).max()):
        return None
    return lambda x: np.asarray(session.run(None, {"x": x})[0])


class _Graph:
    """Its feature maps have their channels first, as ONNX wants them."""

    def __init__(self, steps: Sequence[Step], weights: Sequence[Array]) -> None:
        self._nodes: "list[onnx.NodeProto]" = []
        self._constants: "list[onnx.TensorProto]" = []
        names = {steps[0].inputs[0]: self._node("Transpose", ["x"], perm=[0, 3, 1, 2])}
        maps = set(names)
        for step in steps:
            is_map = step.inputs[0] in maps
            own = [weights[index] for index in step.weights if index is not None]
            names[step.output] = self._step(step, [names[value] for value in step.inputs], own, is_map)
            is_flattened = step.operation is plain.global_average and not step.settings[0]
            if is_map and not is_flattened and step.operation is not plain.flatten:
                maps.add(step.output)
        self._output = names[steps[-1].output]

    def model(self, shape: "tuple[int, ...]") -> bytes:
        helper, kind = onnx.helper, onnx.TensorProto.FLOAT
        inputs = [helper.make_tensor_value_info("x", kind, [None, *shape])]
        outputs = [helper.make_tensor_value_info(self._output, kind, None)]
        graph = helper.make_graph(self._nodes, "network", inputs, outputs, self._constants)
        return bytes(
            helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
        )

    def _step(self, step: Step, inputs: "list[str]", weights: "list[Array]", is_map: bool) -> str:
        operation, settings = step.operation, step.settings
        if operation in SIMPLE:
            return self._node(SIMPLE[operation], inputs, weights)
        if operation is plain.convolve:
            kernel = weights[0].transpose(3, 2, 0, 1)
            padding = PADDINGS[str(settings[1])]
            return self._node("Conv", inputs, [kernel, *weights[1:]], strides=settings[0], auto_pad=padding)
        if operation is plain.affine:
            scale, shift = (weight[:, None, None] if is_map else weight for weight in weights)
            return self._node("Add", [self._node("Mul", inputs, [scale])], [shift])
        if operation is plain.pool:
            function, size, strides, padding_name = settings
            kind = "MaxPool" if function is tf.nn.max_pool2d else "AveragePool"
            return self._node(kind, inputs, kernel_shape=size, strides=strides, auto_pad=PADDINGS[str(padding_name)])
        if operation is plain.global_average:
            means = self._node("GlobalAveragePool", inputs)
            return means if settings[0] else self._node("Flatten", [means])
        if operation is plain.flatten:
            return self._node("Flatten", [self._node("Transpose", inputs, perm=[0, 2, 3, 1])] if is_map else inputs)
        if operation is plain.pad:
            return self._node("Pad", inputs, [np.vstack([np.zeros((2, 2), int), np.array(settings[0])]).T.ravel()])
        raise Untranslatable

    def _node(self, kind: str, inputs: "list[str]", constants: Sequence[Array] = (), **attributes: object) -> str:
        name = f"value_{len(self._nodes)}"
        names = [f"{name}_{index}" for index in range(len(constants))]
        self._constants += map(onnx.numpy_helper.from_array, constants, names)
        self._nodes.append(onnx.helper.make_node(kind, inputs + names, [name], **attributes))
        return name
