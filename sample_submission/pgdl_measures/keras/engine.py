"""Runs plain steps on ONNX Runtime, which is about twice as fast as TensorFlow, and starts twenty times sooner."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Sequence

import numpy as np

from ..arrays import Array, batches
from ..onnx_sessions import onnxruntime, open_session, thread_count
from . import winograd
from .onnx_graph import OnnxGraph
from .shapes import shapes_of
from .steps import Step

TOLERANCE = 1e-4  # of the largest output
VALUES_IN_THE_CACHE = 2**18  # twice as many for Winograd's products, which are small
LEAST_BATCH = 4  # fewer examples would wait for the weights to be read


def compiled(steps: Sequence[Step], weights: Sequence[Array], probe: Array) -> "Callable[[Array], Array] | None":
    """For folded steps. None unless all are known here, and give on the probe what they give with no shortcut."""
    try:
        shapes = shapes_of(steps, weights, probe.shape[1:])
        expected = _outputs(open_session(bytes(OnnxGraph(steps, weights, shapes)), 1, optimised=False), probe)
        tiled = winograd.chosen(steps, weights, shapes)
        session = open_session(bytes(OnnxGraph(steps, weights, shapes, tiled)), 1)
        if not np.allclose(_outputs(session, probe), expected, 0, TOLERANCE * np.abs(expected).max()):
            return None
    except Exception:  # the runtime's errors share no class
        return None
    largest = max(int(np.prod(shape)) for shape in shapes.values())
    size = max(LEAST_BATCH, VALUES_IN_THE_CACHE * (2 if tiled else 1) // largest)
    return functools.partial(_in_small_batches, session, size)


def _in_small_batches(session: onnxruntime.InferenceSession, size: int, x: Array) -> Array:
    """Threads take whole batches, which needs less waiting than sharing each layer does."""
    with ThreadPoolExecutor(thread_count()) as pool:
        mapped = pool.map if thread_count() > 1 and len(x) > size else map
        return np.concatenate(list(mapped(lambda rows: _outputs(session, x[rows]), batches(len(x), size))))


def _outputs(session: onnxruntime.InferenceSession, x: Array) -> Array:
    return np.asarray(session.run(None, {"x": x})[0])
