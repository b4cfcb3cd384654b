"""Maps a task's pixels to [0, 1] and back."""

from typing import NamedTuple

import numpy as np

from . import Dataset, Tensor
from .examples import READ_AT_ONCE, once_per_task


class PixelRange(NamedTuple):
    """For all channels, or for each."""

    low: "tuple[float, ...]" = (0.0,)
    span: "tuple[float, ...]" = (1.0,)

    def to_unit(self, images: Tensor) -> Tensor:
        return images if self == UNIT else (images - np.array(self.low, "f")) / np.array(self.span, "f")

    def from_unit(self, images: Tensor) -> Tensor:
        return images if self == UNIT else images * np.array(self.span, "f") + np.array(self.low, "f")


UNIT = PixelRange()


@once_per_task
def pixel_range(dataset: Dataset, count: int) -> PixelRange:
    """[0, 1], 0-255 or [-1, 1] if the first `count` images fit one; otherwise each channel's own extremes."""
    extremes = []
    for x, _ in dataset.take(count).batch(READ_AT_ONCE):
        images = x.numpy()
        extremes += [images.min(0).min((0, 1)), images.max(0).max((0, 1))]
    low, high = np.min(extremes, 0), np.max(extremes, 0)
    if low.min() >= 0 and high.max() <= 1:
        return UNIT
    if low.min() >= 0 and 32 <= high.max() <= 255:
        return PixelRange((0.0,), (255.0,))
    if -1 <= low.min() < -0.75 and high.max() <= 1:
        return PixelRange((-1.0,), (2.0,))
    return PixelRange(tuple(low.tolist()), tuple(np.where(high > low, high - low, 1).tolist()))
