"""Reads a Keras model as steps, with nested models opened, and cuts them into layers."""

import importlib
import inspect
from typing import Callable, Iterator, Mapping, NamedTuple, Sequence

import tensorflow as tf
from tensorflow import Tensor

from ..arrays import Array
from .foreign import Foreign, Value, attributes_replaced, own_variables
from .kinds import KerasLayer, from_keras, is_layer, keras_kind, with_inner_layers
from .on_torch import is_on_torch
from .steps import Step, pick, relu, same, take
from .translation import activation_of, translate


class Call(NamedTuple):
    """One use of a Keras layer."""

    layer: KerasLayer
    steps: "list[Step]"


class Graph:
    """Value 0 is the input. `probe` is a few inputs, for what only running the model can tell."""

    def __init__(self, model: KerasLayer, probe: Tensor) -> None:
        self.probe = probe
        self.variables: "list[tf.Variable]" = []
        self.values: "list[Array]" = []
        self.lists: "set[int]" = set()  # the values that hold several results
        self._numbers: "dict[int, int]" = {}
        self._calls: "list[Call]" = []
        self._last = 0
        self.outputs = self._call(model, [Value(0)], {})

    def _number_of(self, variable: "tf.Variable | None") -> "int | None":
        return None if variable is None else self._numbers.get(id(variable))

    def calls_for(self, outputs: Sequence[int]) -> "list[Call]":
        """In order, without what only other outputs need."""
        needed, calls = set(outputs), []
        for layer, all_steps in reversed(self._calls):
            steps: "list[Step]" = []
            for step in reversed(all_steps):
                if step.output in needed:
                    needed.update(step.inputs)
                    steps.insert(0, step)
            if steps:
                calls.append(Call(layer, steps))
        return calls[::-1]

    def on_probe(self, values: Sequence[int], count: "int | None" = None) -> "list[Tensor]":
        """These values, for the first `count` inputs of the probe or for all."""
        steps = [step for call in self.calls_for(values) for step in call.steps]
        gather = Step(lambda *tensors: tensors, inputs=tuple(values), output=-1)
        return list(take([*steps, gather], list(map(tf.constant, self.values)), self.probe[:count]))

    def append(self, operation: Callable[[Tensor], Tensor], value: int, as_layer: bool = False) -> Value:
        """A further step, which joins the call that made the value unless it is a layer of its own."""
        if as_layer:
            self._calls.append(Call(None, []))
        call = self._calls[-1] if as_layer else next(c for c in self._calls if any(s.output == value for s in c.steps))
        self._last += 1
        call.steps.append(Step(operation, inputs=(int(value),), output=self._last))
        return Value(self._last)

    def _call(
        self, layer: KerasLayer, args: Sequence[object], kwargs: Mapping[str, object], results: "int | None" = None
    ) -> "list[Value]":
        inputs = [leaf for leaf in tf.nest.flatten((args, kwargs)) if isinstance(leaf, Value)]
        kind = keras_kind(layer)
        if kind == "Sequential":
            for inner in layer.layers:
                inputs = self._call(inner, inputs if len(inputs) == 1 else [inputs], {}, 1)
            return inputs
        if kind == "Functional":
            return self._through_nodes(layer, inputs)
        if (
            kind is None
            and len(inputs) == len(args) == 1
            and all(k == "training" or v is None for k, v in kwargs.items())
        ):
            opened = self._opened(layer, inputs[0])
            if opened:
                return opened
        return self._leaf(layer, args, kwargs, inputs, results)

    def _leaf(
        self,
        layer: KerasLayer,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        inputs: "list[Value]",
        results: "int | None",
    ) -> "list[Value]":
        self._calls.append(Call(layer, []))
        self._remember(own_variables(layer))
        activation = activation_of(layer)
        if activation is not None and own_variables(activation):
            activation = None
        known = translate(layer) if activation is not None or "activation" not in vars(layer) else None
        if known:
            output = self._add(
                Step(known.operation, known.settings, tuple(map(self._number_of, known.variables))), inputs
            )
        else:
            foreign = Foreign(layer, args, kwargs, activate=activation is None)
            output = self._add(Step(foreign, (), tuple(map(self._number_of, foreign.variables))), foreign.inputs)
            if results is None:
                results = len(tf.nest.flatten(self.on_probe([output], 1)))
            if results > 1:
                self.lists.add(output)
                return [self._add(Step(pick, (index,)), [output]) for index in range(results)]
        if activation is None or activation is same:
            return [output]
        # Keras's functions are the same objects for all models, so that graphs of them can be shared.
        is_function = from_keras(activation) and not is_layer(activation) and not is_on_torch(activation)
        shared = activation is relu or is_function
        return [self._add(Step(activation if shared else Foreign(activation, [output], {}, True)), [output])]

    def _add(self, step: Step, inputs: Sequence[int]) -> Value:
        self._last += 1
        self._calls[-1].steps.append(step._replace(inputs=tuple(map(int, inputs)), output=self._last))
        return Value(self._last)

    def _remember(self, variables: Sequence[tf.Variable]) -> None:
        for variable in variables:
            if id(variable) not in self._numbers:
                self._numbers[id(variable)] = len(self.variables)
                self.variables.append(variable)
                self.values.append(variable.numpy().astype("float32", copy=False))

    def _through_nodes(self, model: KerasLayer, inputs: "list[Value]") -> "list[Value]":
        values = dict(zip(map(id, model.inputs), inputs))
        for layer, arguments, outputs in _nodes(model):
            args, kwargs = tf.nest.map_structure(lambda leaf: values.get(id(leaf), leaf), arguments)
            values.update(zip(map(id, outputs), self._call(layer, args, kwargs, len(outputs))))
        return [values[id(output)] for output in model.outputs]

    def _opened(self, layer: KerasLayer, value: Value) -> "list[Value] | None":
        """A user's own layer or model that only combines other layers, read as the functional model that it equals."""
        inner = with_inner_layers(layer)[1:]
        inherited = {id(weight) for part in inner for weight in part.weights}
        package = next((kind.__module__.split(".")[0] for kind in type(layer).__mro__ if from_keras(kind)), None)
        if not inner or package == "tensorflow" or any(id(weight) not in inherited for weight in layer.weights):
            return None
        keras = importlib.import_module(str(package))
        # A symbolic call would leave its nodes in the user's layers.
        nodes = [(p, n, list(vars(p)[n])) for p in inner for n in vars(p) if "bound_nodes" in n]
        mode = {"training": False} if "training" in inspect.signature(layer.call).parameters else {}
        with attributes_replaced(nodes):
            try:
                start = keras.Input(self.on_probe([value], 1)[0].shape[1:])
                functional = keras.Model(start, layer.call(start, **mode))
            except Exception:  # whatever its code raises when it meets a symbolic tensor
                return None
            return self._through_nodes(functional, [value])


def _nodes(model: KerasLayer) -> "Iterator[tuple[KerasLayer, object, list[Tensor]]]":
    """Keras has no public view of its graph. Both versions keep this one, with depths counted from the output."""
    for _, level in sorted(model._nodes_by_depth.items(), reverse=True):
        for node in level:
            if node.is_input:
                continue
            outputs = tf.nest.flatten(node.output_tensors)
            if hasattr(node, "operation"):
                yield node.operation, (node.arguments.args, node.arguments.kwargs), outputs
            else:
                yield node.layer, (node.call_args, node.call_kwargs), outputs


def cut(calls: Sequence[Call]) -> "list[list[Call]]":
    """Wherever one value carries everything, so that a branching block stays together."""
    last_read = {value: index for index, call in enumerate(calls) for step in call.steps for value in step.inputs}
    groups: "list[list[Call]]" = [[]]
    reach = last_read.get(0, 0)
    for index, call in enumerate(calls):
        groups[-1].append(call)
        *others, last = (last_read.get(step.output, index) for step in call.steps)
        reach = max([reach, *others])
        if reach <= index:
            groups.append([])
        reach = max(reach, last)
    return groups[:-1]
