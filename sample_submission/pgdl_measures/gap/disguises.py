"""Changes that keep an image's class, and leave little for a model to recognise it by.

Each takes a block of images with pixels in any range, and scales with their size.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..arrays import Array, batches

CACHED_VALUES = 2**16  # so many at a time stay in the processor's cache


def tents(side: int, cells: int) -> Array:
    """Shaped (side, cells): how much each pixel belongs to each of some evenly spaced points."""
    return np.asarray(np.maximum(0, 1 - abs(np.linspace(0, cells - 1, side)[:, None] - np.arange(cells))))


def smooth_noise(shape: "tuple[int, ...]", cells: int, random: np.random.RandomState) -> Array:
    """For (count, height, width): Gaussian values on a lattice of `cells` a side, interpolated."""
    count, height, width = shape
    lattice = random.standard_normal((count, cells, cells))
    return np.asarray(tents(height, cells) @ lattice @ tents(width, cells).T, np.float32)


def splice(these: Array, those: Array, random: np.random.RandomState) -> Array:
    """A few smooth regions from each of two images, which take half of the area each."""
    field = smooth_noise(these.shape[:3], 3, random)
    field -= field.mean((1, 2), keepdims=True)
    return np.asarray(these + (those - these) * (0.5 + 0.5 * np.tanh(3 * field))[..., None])


def warp(images: Array, random: np.random.RandomState) -> Array:
    """A mild affine and elastic distortion, with mirrored edges."""
    count, height, width, _ = images.shape
    rows, columns = np.meshgrid(*(np.linspace(-0.5, 0.5, side, dtype="f") for side in (height, width)), indexing="ij")
    neighbours = []
    for position, side in ((rows, height), (columns, width)):
        a, b, c = 0.07 * random.standard_normal((3, count, 1, 1)).astype("f")
        moved = position + a * rows + b * columns + c / 2 + 0.025 * smooth_noise(images.shape[:3], 3, random)
        pixel = (1 - abs((moved + 0.5) % 2 - 1)) * (side - 1)
        below = np.floor(pixel)
        neighbours.append((below.astype(int), np.minimum(below + 1, side - 1).astype(int), (pixel - below)[..., None]))
    (top, bottom, down), (left, right, across) = neighbours
    pixels, starts = images.reshape(count * height * width, -1), np.arange(count)[:, None, None] * height

    def line(row: Array) -> Array:
        these, those = (pixels.take((starts + row) * width + column, 0) for column in (left, right))
        return np.asarray(these + (those - these) * across)

    above = line(top)
    return np.asarray(above + (line(bottom) - above) * down)


def shift(images: Array, random: np.random.RandomState) -> Array:
    """By up to a sixteenth of each side, with mirrored edges."""
    _, height, width, _ = images.shape
    down, across = (round(side / 16) for side in (height, width))
    rows, columns = np.pad(np.arange(height), down, "reflect"), np.pad(np.arange(width), across, "reflect")
    tops, lefts = (random.randint(2 * reach + 1, size=len(images)) for reach in (down, across))
    rows, columns = rows[tops[:, None] + np.arange(height)], columns[lefts[:, None] + np.arange(width)]
    return np.asarray(images[np.arange(len(images))[:, None, None], rows[:, :, None], columns[:, None]])


def recolour(images: Array, donors: Array) -> Array:
    """Give each channel its donor's histogram. Equal pixels stay equal, so that plain backgrounds stay plain."""
    parts = batches(len(images), max(1, CACHED_VALUES // images[0].size))
    with ThreadPoolExecutor(int(os.environ.get("TF_NUM_INTRAOP_THREADS", 0)) or os.cpu_count()) as threads:
        return np.concatenate(list(threads.map(lambda rows: _recoloured(images[rows], donors[rows]), parts)))


def _recoloured(images: Array, donors: Array) -> Array:
    planes, palettes = (np.moveaxis(x, -1, 1).reshape(len(x) * x.shape[-1], -1) for x in (images, donors))
    size = planes.shape[1]
    order = (np.argsort(planes) + size * np.arange(len(planes))[:, None]).ravel()
    rising = planes.ravel()[order]
    is_start = np.append(True, rising[1:] > rising[:-1])  # of a run of equal pixels
    is_start[::size] = True
    starts = np.flatnonzero(is_start)
    lengths = np.diff(np.append(starts, len(rising)))
    matched = np.empty_like(rising)
    matched[order] = np.repeat(np.sort(palettes).ravel()[starts + (lengths - 1) // 2], lengths)
    return np.asarray(np.moveaxis(matched.reshape(np.moveaxis(images, -1, 1).shape), 1, -1))
