"""A small convolutional network, and how it learns.

It is in NumPy so that it learns the same weights in every process, which TensorFlow's threads would not allow.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..arrays import Array, flat, in_batches, softmax

RUN_AT_ONCE = 64
MOMENTUM = 0.8


class Design(NamedTuple):
    widths: "list[int]"  # of convolutions of 3 by 3 with a stride of 2
    pooled: bool  # whether the dense layer at the end sees each feature's mean, or all its places
    rate: float


# The two kinds of head differ in how much of an image they recognise through a disguise.
DESIGNS = [Design([32, 64, 64], False, 0.03), Design([32, 64, 128], True, 0.08)]


class ConvNet:
    def __init__(self, design: Design, shape: "tuple[int, ...]", classes: int, random: np.random.RandomState) -> None:
        self.design = design
        shapes = [(9 * inputs, outputs) for inputs, outputs in zip([shape[-1], *design.widths], design.widths)]
        self.kernels = [np.asarray(random.normal(0, (2 / size[0]) ** 0.5, size), np.float32) for size in shapes]
        *_, features = self._forward(np.zeros((1, *shape), np.float32))
        self.kernels.append(np.zeros((features.size, classes), np.float32))
        self._velocities = [np.zeros_like(kernel) for kernel in self.kernels]

    def run(self, x: Array) -> Array:
        return in_batches(lambda batch: self._forward(batch)[-1] @ self.kernels[-1], RUN_AT_ONCE, x)

    def learn(self, x: Array, y: Array, pace: float) -> None:
        """One orthogonal step with momentum (Jordan et al., "Muon"), which needs few epochs and no batch norm."""
        for kernel, velocity, gradient in zip(self.kernels, self._velocities, self.gradients(x, y)):
            velocity *= MOMENTUM
            velocity += gradient
            kernel -= self.design.rate * pace * orthogonal(gradient + MOMENTUM * velocity)

    def gradients(self, x: Array, y: Array) -> "list[Array]":
        """Of the summed cross-entropy, for each kernel."""
        patches, maps, features = self._forward(x)
        error = softmax(features @ self.kernels[-1])
        error[np.arange(len(y)), y] -= 1
        gradients = [features.T @ error]
        error = error @ self.kernels[-1].T
        last = maps[-1]
        error = error[:, None, None] / last[0, ..., 0].size if self.design.pooled else error.reshape(last.shape)
        for layer in reversed(range(len(maps))):
            error = error * (maps[layer] > 0)
            rows = error.reshape(-1, error.shape[-1])
            gradients.insert(0, patches[layer].T @ rows)
            if layer:
                by_patch = (rows @ self.kernels[layer].T).reshape(*error.shape[:3], 3, 3, -1)
                error = _overlaid(by_patch, maps[layer - 1].shape)
        return gradients

    def _forward(self, x: Array) -> "tuple[list[Array], list[Array], Array]":
        patches, maps = [], []
        for kernel in self.kernels[: len(self.design.widths)]:
            windows = _windows(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], "constant"))
            patches.append(windows.reshape(-1, len(kernel)))
            x = np.maximum(patches[-1] @ kernel, 0).reshape(*windows.shape[:3], -1)
            maps.append(x)
        return patches, maps, x.mean((1, 2)) if self.design.pooled else flat(x)


def orthogonal(matrix: Array) -> Array:
    """Roughly the matrix with every singular value set to 1, by Newton and Schulz's iteration."""
    if len(matrix) < matrix.shape[1]:
        return orthogonal(matrix.T).T
    matrix = matrix / (float(np.linalg.norm(matrix)) or 1)
    for _ in range(3):
        square = matrix.T @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * square @ square - 4.775 * square)
    return np.asarray(matrix)


def _windows(padded: Array) -> Array:
    """A view, shaped (count, rows, columns, 3, 3, channels)."""
    count, height, width, channels = padded.shape
    image, down, across, channel = padded.strides
    shape = count, (height - 1) // 2, (width - 1) // 2, 3, 3, channels
    return np.asarray(as_strided(padded, shape, (image, 2 * down, 2 * across, down, across, channel)))


def _overlaid(by_patch: Array, shape: "tuple[int, ...]") -> Array:
    """Each patch's values, added at the pixels that it covers."""
    padded = np.zeros((shape[0], shape[1] + 2, shape[2] + 2, shape[3]), by_patch.dtype)
    windows = _windows(padded)
    for row, column in np.ndindex(3, 3):
        windows[:, :, :, row, column] += by_patch[:, :, :, row, column]
    return padded[:, 1:-1, 1:-1]
