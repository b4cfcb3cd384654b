"""TensorFlow, imported at its first use. That takes seconds and 0.6 GiB, and many measures never need it."""

import importlib
from typing import TYPE_CHECKING

__all__ = ["Tensor", "tf"]


class _TensorFlow:
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):  # which pickle, inspect and the like ask of every global
            raise AttributeError(name)
        return getattr(importlib.import_module("tensorflow"), name)


if TYPE_CHECKING:
    import tensorflow as tf
    from tensorflow import Tensor
else:
    tf, Tensor = _TensorFlow(), object
