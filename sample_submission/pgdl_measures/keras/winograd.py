"""Winograd's F(4x4, 3x3) convolution (Lavin and Gray, arXiv 1509.09308): 36 products for a tile, in place of 144."""

from typing import Callable, Mapping, Sequence

import numpy as np

from ..arrays import Array
from .shapes import Shape, kernel_of, window_of
from .steps import Step, convolve

WIDE = 64 * 64  # inputs times outputs; below it, the transforms cost what the products save
LEAST_SHARE = 0.75  # of a network's products; below it, changing layouts for the other layers does
TILE, PATCH = 4, 6

# Polynomials are multiplied by their values at 0, 1, -1, 2, -2 and infinity.
_POINTS = np.array([0.0, 1, -1, 2, -2])
_AT_ONE = PATCH + 1  # the position in a patch whose product goes into every pixel of the tile once, as a bias does


def _evaluation(terms: int) -> Array:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_KERNEL = np.kron(_evaluation(3), _evaluation(3)).astype(np.float32)
_INPUT, _OUTPUT = np.linalg.inv(_evaluation(PATCH)).T.astype(np.float32), _evaluation(TILE).T.astype(np.float32)


def applies(step: Step, weights: Sequence[Array]) -> bool:
    return step.operation is convolve and window_of(step, weights) == ((3, 3), (1, 1), "SAME")


def chosen(steps: Sequence[Step], weights: Sequence[Array], shapes: Mapping[int, Shape]) -> "list[Step]":
    """The wide convolutions whose products the tiles at least halve, if they are most of the work."""

    def gains(step: Step) -> bool:
        height, width, _ = shapes[step.output]
        is_large = height * width >= 8 * max(4, _tiles(height) * _tiles(width))
        return is_large and kernel_of(step, weights)[0, 0].size >= WIDE

    def products(some: Sequence[Step]) -> float:
        return sum(float(np.prod(shapes[step.output][:2])) * kernel_of(step, weights).size for step in some)

    fitting = [step for step in steps if applies(step, weights) and gains(step)]
    convolutions = [step for step in steps if step.operation is convolve]
    return fitting if products(fitting) >= LEAST_SHARE * products(convolutions) else []


def convolution(node: Callable[..., str], x: str, shape: Shape, kernel: Array, *bias: Array) -> str:
    """As ONNX's nodes, from and to maps shaped (height, width, examples, channels)."""
    (height, width, inputs), outputs = shape, kernel.shape[-1]
    down, across = _tiles(height), _tiles(width)

    def transformed(matrix: Array, values: str) -> str:
        """Combines the rows of each patch, and then the columns, which `values` holds first."""
        rows = node("MatMul", matrix, node("Reshape", values, [PATCH, -1]))
        return node("MatMul", matrix, node("Reshape", rows, [len(matrix), PATCH, -1]))

    pixels = node("Reshape", x, [height * width, -1])
    with_zeros = node("Concat", pixels, node("Mul", node("Gather", pixels, [0]), np.zeros(1, np.float32)), axis=0)
    padding = (1, TILE * down + 1 - height), (1, TILE * across + 1 - width)
    numbers = np.pad(np.arange(height * width).reshape(height, width), padding, constant_values=height * width)
    rows, columns = (np.arange(PATCH)[:, None] + TILE * np.arange(tiles) for tiles in (down, across))
    patches = node("Gather", with_zeros, numbers[rows[:, None, :, None], columns[None, :, None, :]].ravel())

    # A product for each position, since the runtime prepares only single matrices in advance.
    parts = node("Split", node("Reshape", transformed(_INPUT, patches), [-1, inputs]))
    kernels = (_KERNEL @ kernel.reshape(9, -1)).reshape(-1, inputs, outputs)
    products = [node("Gemm", f"{parts}.{n}", one, *(bias if n == _AT_ONE else ())) for n, one in enumerate(kernels)]
    tiles = node("Reshape", transformed(_OUTPUT, node("Concat", *products, axis=0)), [TILE**2 * down * across, -1])

    places = np.arange(TILE**2 * down * across).reshape(TILE, TILE, down, across).transpose(2, 0, 3, 1)
    whole = node("Gather", tiles, places.reshape(TILE * down, -1)[:height, :width].ravel())
    return node("Reshape", whole, [height, width, -1, outputs])


def _tiles(side: int) -> int:
    return -(-side // TILE)
