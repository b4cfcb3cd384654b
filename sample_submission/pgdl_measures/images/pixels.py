"""Finds the range of a set of images' pixels."""

from typing import Iterable

import numpy as np

from ..arrays import Array
from ..preprocessing import Preprocessing

UNIT = Preprocessing()


def extremes_of(x: Array) -> Array:
    """An image of two pixels: each channel's lowest value, and its highest."""
    return np.array([[[x.min(0).min((0, 1)), x.max(0).max((0, 1))]]])


def from_unit_range(blocks: Iterable[Array]) -> Preprocessing:
    """Maps [0, 1] to [0, 1], 0-255 or [-1, 1] if the images fit one; otherwise to each channel's own extremes."""
    extremes = np.concatenate([extremes_of(x)[0, 0] for x in blocks])
    low, high = np.min(extremes, 0).astype(float), np.max(extremes, 0).astype(float)
    if low.min() >= 0 and high.max() <= 1:
        return UNIT
    if low.min() >= 0 and 32 <= high.max() <= 255:
        return Preprocessing((255.0,))
    if -1 <= low.min() < -0.75 and high.max() <= 1:
        return Preprocessing((2.0,), (-1.0,))
    return Preprocessing(tuple(np.where(high > low, high - low, 1).tolist()), tuple(low.tolist()))
