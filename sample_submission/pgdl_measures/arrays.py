"""Small helpers for NumPy arrays whose first axis counts examples."""

from typing import Callable, Union

import numpy as np

Array = np.ndarray


def batches(count: int, size: int) -> "list[slice]":
    return [slice(start, start + size) for start in range(0, count, size)]


def in_batches(function: Callable[..., Array], size: int, *arrays: Array) -> Array:
    """Each result goes straight to its place, since joining them at the end would take twice the memory."""
    count = len(arrays[0])
    first = function(*(array[:size] for array in arrays))
    if count <= size:
        return first
    results = np.empty((count, *first.shape[1:]), first.dtype)
    results[:size] = first
    for rows in batches(count, size)[1:]:
        results[rows] = function(*(array[rows] for array in arrays))
    return results


def flat(values: Array) -> Array:
    return values.reshape(len(values), -1)


def squared_norms(values: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", flat(values), flat(values)))


def mix(these: Array, those: Array, share_of_those: Union[float, Array]) -> Array:
    """`share_of_those` is a number, or one for each row."""
    share = np.reshape(share_of_those, (-1,) + (1,) * (these.ndim - 1)).astype(np.float32)
    return np.asarray(these + share * (those - these))


def softmax(logits: Array) -> Array:
    """Along the last axis. Importing SciPy's would add a tenth of a second to every run."""
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))
