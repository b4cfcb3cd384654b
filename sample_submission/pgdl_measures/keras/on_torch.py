"""Lets TensorFlow call, and differentiate, a layer of Keras 3 on its torch backend."""

import sys
from typing import Callable

from ..lazy import Tensor, tf
from .kinds import KerasLayer


def is_on_torch(thing: KerasLayer) -> bool:
    """For a layer, an operation or a function."""
    owners = [thing, *type(thing).__mro__]
    if not any(str(getattr(owner, "__module__", "")).startswith("keras.") for owner in owners):
        return False
    return bool(sys.modules["keras"].backend.backend() == "torch")


def through_torch(function: Callable[..., "list[Tensor]"], *tensors: Tensor) -> "list[Tensor]":
    """`function` takes and returns torch's tensors. This cannot be traced."""
    torch = sys.modules["torch"]  # no import, since the platform has none and `pgdl check` would say so
    convert = sys.modules["keras"].ops.convert_to_tensor  # which knows Keras's device

    def ours(value: Tensor) -> Tensor:
        return tf.constant((value.float() if value.is_floating_point() else value).numpy(force=True))

    @tf.custom_gradient
    def call(*tensors: Tensor) -> "tuple[list[Tensor], Callable[..., list[Tensor]]]":
        inputs = [convert(t.numpy().copy()).requires_grad_(t.dtype.is_floating) for t in tensors]
        with torch.enable_grad():
            results = function(*inputs)

        def backward(*gradients: Tensor) -> "list[Tensor]":
            with torch.enable_grad():
                pairs = [(result, g) for result, g in zip(results, gradients) if result.requires_grad]
                total = torch.stack([(result * convert(g.numpy())).sum() for result, g in pairs]).sum()
            wanted = [one for one in inputs if one.requires_grad]
            found = iter(torch.autograd.grad(total, wanted, retain_graph=True, materialize_grads=True))
            return [ours(next(found)) if one.requires_grad else None for one in inputs]

        return list(map(ours, results)), backward

    return list(call(*tensors))
