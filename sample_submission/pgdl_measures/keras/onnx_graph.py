"""Writes folded plain steps as an ONNX model, from and to values whose channels are last."""

from typing import Mapping, Sequence

import numpy as np

from ..arrays import Array
from ..onnx_sessions import onnx
from . import steps as plain
from . import winograd
from .shapes import Shape, window_of
from .steps import Step

# The order of a value's axes: examples, height, width and channels.
FLAT, USUAL, FOR_ONNX, FOR_WINOGRAD = "nc", "nhwc", "nchw", "hwnc"
IN_ANY_LAYOUT = {plain.add: "Sum", plain.same: "Identity", plain.relu: "Relu"}


class Untranslatable(Exception):
    pass


class OnnxGraph:
    """The `tiled` steps go by Winograd's algorithm."""

    def __init__(
        self, steps: Sequence[Step], weights: Sequence[Array], shapes: Mapping[int, Shape], tiled: Sequence[Step] = ()
    ) -> None:
        self._weights, self._shapes, self._tiled = weights, shapes, tiled
        self._model = onnx.helper.make_model_gen_version(
            onnx.GraphProto(name="network"), opset_imports=[onnx.helper.make_opsetid("", 17)]
        )
        first, last = steps[0].inputs[0], steps[-1].output
        self._values = {first: ("x", self._usual_layout(first))}
        for step in steps:
            self._values[step.output] = self._step(step)
        output, kind = self._in(self._usual_layout(last), last), onnx.TensorProto.FLOAT
        self._model.graph.input.append(onnx.helper.make_tensor_value_info("x", kind, [None, *shapes[first]]))
        self._model.graph.output.append(onnx.helper.make_tensor_value_info(output, kind, None))

    def __bytes__(self) -> bytes:
        return bytes(self._model.SerializeToString())

    def _step(self, step: Step) -> "tuple[str, str]":
        """Its output's name and layout."""
        operation, node, source = step.operation, self._node, step.inputs[0]
        weights = [self._weights[index] for index in step.weights if index is not None]
        name, layout = self._values[source]
        if step in self._tiled:
            maps = self._in(FOR_WINOGRAD, source)
            return winograd.convolution(node, maps, self._shapes[source], *weights), FOR_WINOGRAD
        if operation in IN_ANY_LAYOUT and len({self._shapes[value] for value in step.inputs}) == 1:
            return node(IN_ANY_LAYOUT[operation], *(self._in(layout, value) for value in step.inputs)), layout
        if operation is plain.affine:
            scale, shift = (weight[:, None, None] if layout == FOR_ONNX else weight for weight in weights)
            return node("Add", node("Mul", name, scale), shift), layout
        if operation is plain.dense:
            return node("Gemm", self._in(FLAT, source), *weights), FLAT
        if operation is plain.flatten:
            return node("Flatten", self._in(self._usual_layout(source), source)), FLAT
        if operation is plain.pool and layout == FOR_WINOGRAD and self._is_halving(step):
            return self._halved(name, self._shapes[source]), layout
        maps = self._in(FOR_ONNX, source)
        if operation is plain.convolve:
            return node("Conv", maps, weights[0].transpose(3, 2, 0, 1), *weights[1:], **self._window(step)), FOR_ONNX
        if operation is plain.pool:
            return node("MaxPool" if step.settings[0] else "AveragePool", maps, **self._window(step)), FOR_ONNX
        if operation is plain.global_average:
            means = node("GlobalAveragePool", maps)
            return (means, FOR_ONNX) if step.settings[0] else (node("Flatten", means), FLAT)
        if operation is plain.pad:
            return node("Pad", maps, np.vstack([np.zeros((2, 2), int), np.array(step.settings[0])]).T.ravel()), FOR_ONNX
        raise Untranslatable

    def _is_halving(self, step: Step) -> bool:
        return step.settings == (True, (2, 2), (2, 2), "VALID")

    def _halved(self, name: str, shape: Shape) -> str:
        """Max pooling of 2 by 2, which spares two changes of layout."""
        for axis in (0, 1):
            evens = 2 * np.arange(shape[axis] // 2)
            name = self._node("Max", *(self._node("Gather", name, lines, axis=axis) for lines in (evens, evens + 1)))
        return name

    def _window(self, step: Step) -> "dict[str, object]":
        size, strides, _ = window_of(step, self._weights)
        before, after = (np.array(self._shapes[value][:2]) for value in (step.inputs[0], step.output))
        padding = np.maximum((after - 1) * strides + size - before, 0)
        return {"kernel_shape": size, "strides": strides, "pads": [*padding // 2, *(padding + 1) // 2]}

    def _usual_layout(self, value: int) -> str:
        return FLAT if len(self._shapes[value]) == 1 else USUAL

    def _in(self, layout: str, value: int) -> str:
        name, given = self._values[value]
        if len(layout) != len(self._shapes[value]) + 1:
            raise Untranslatable
        return name if given == layout else self._node("Transpose", name, perm=list(map(given.index, layout)))

    def _node(self, kind: str, *inputs: "str | Array | list[int]", **attributes: object) -> str:
        """Inputs are names or constants. A split's outputs get the name that this returns, a dot and their number."""
        graph, names = self._model.graph, []
        name = f"value_{len(graph.node)}"
        for index, one in enumerate(inputs):
            names.append(one if isinstance(one, str) else f"{name}_{index}")
            if not isinstance(one, str):
                graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(one), names[-1]))
        results = [f"{name}.{number}" for number in range(winograd.PATCH**2)] if kind == "Split" else [name]
        graph.node.append(onnx.helper.make_node(kind, names, results, **attributes))
        return name
