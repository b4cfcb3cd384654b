"""Runs a layer that we have no operation for as it is: in inference mode, in float32, and on weights that we give."""

import contextlib
from typing import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from ..lazy import Tensor, tf
from .kinds import KerasLayer, is_layer, with_inner_layers
from .on_torch import is_on_torch, through_torch
from .steps import Step, same

OTHER_PRECISIONS = {"mixed_float16", "mixed_bfloat16", "float16", "bfloat16", "float64"}


class Value(int):
    """The number of a tensor, where it stands in a call's arguments."""


@contextlib.contextmanager
def attributes_replaced(changes: Iterable["tuple[object, str, object]"]) -> Iterator[None]:
    """For the length of one call, as torch.func.functional_call does. No variable is assigned to."""
    with contextlib.ExitStack() as stack:
        for owner, name, value in changes:
            stack.callback(vars(owner).__setitem__, name, vars(owner)[name])
            vars(owner)[name] = value
        yield


def own_variables(layer: KerasLayer) -> "list[tf.Variable]":
    """The weights that shape its function. Those of a Normalization layer describe the data."""
    statistics = [part for part in with_inner_layers(layer) if hasattr(part, "adapt")]
    left_out = {id(weight) for part in statistics for weight in part.weights}
    weights = layer.weights if is_layer(layer) else []
    return [w for w in weights if id(w) not in left_out and tf.as_dtype(w.dtype).is_floating]


class Foreign:
    """An operation on the call's tensors and then its weights. It returns a list if the layer has several results."""

    def __init__(self, layer: KerasLayer, args: Sequence[object], kwargs: Mapping[str, object], activate: bool) -> None:
        self._layer, self._arguments = layer, (args, {**kwargs, "training": False} if is_layer(layer) else kwargs)
        self.inputs = tuple(leaf for leaf in tf.nest.flatten(self._arguments) if isinstance(leaf, Value))
        self.variables = own_variables(layer)
        self.graphs: "dict[Hashable, Callable[..., Tensor]]" = {}
        self._ids = [id(variable) for variable in self.variables]
        self._fixed: "list[tuple[object, str, object]]" = [] if activate else [(layer, "activation", same)]
        self._holders: "list[tuple[object, str, object]]" = []
        held = set()
        for part in with_inner_layers(layer):
            self._fixed += _in_float32(part)
            for name, value in vars(part).items():
                # Keras's own lists of weights are private, and no call reads them.
                is_list = isinstance(value, (list, tuple)) and not name.startswith("_")
                ids = set(map(id, value if is_list else [value])).intersection(self._ids)
                if ids:
                    self._holders.append((part, name, value))
                    held |= ids
        self.takes_all_weights = held == set(self._ids)

    def __call__(self, *tensors: Tensor) -> Tensor:
        if is_on_torch(self._layer):
            results = through_torch(self._results, *tensors)
        else:
            results = list(map(_as_float32, self._results(*tensors)))
        return results[0] if len(results) == 1 else results

    def _results(self, *tensors: Tensor) -> "list[Tensor]":
        inputs, weights = dict(zip(self.inputs, tensors)), dict(zip(self._ids, tensors[len(self.inputs) :]))

        def ours(value: object) -> object:
            return list(map(ours, value)) if isinstance(value, (list, tuple)) else weights.get(id(value), value)

        args, kwargs = tf.nest.map_structure(lambda v: inputs[v] if isinstance(v, Value) else v, self._arguments)
        with attributes_replaced(self._fixed + [(part, name, ours(value)) for part, name, value in self._holders]):
            return list(tf.nest.flatten(self._layer(*args, **kwargs)))


def is_foreign(step: Step) -> bool:
    return isinstance(step.operation, Foreign)


def in_other_precision(layer: KerasLayer) -> bool:
    return getattr(vars(layer).get("_dtype_policy"), "name", None) in OTHER_PRECISIONS


def _in_float32(layer: KerasLayer) -> "list[tuple[object, str, object]]":
    if not in_other_precision(layer):
        return []
    changes = {"_dtype_policy": type(layer._dtype_policy)("float32"), "_compute_dtype_object": tf.float32}
    return [(layer, name, value) for name, value in changes.items() if name in vars(layer)]


def _as_float32(result: object) -> Tensor:
    tensor = tf.convert_to_tensor(result)
    return tf.cast(tensor, tf.float32) if tensor.dtype.is_floating else tensor
