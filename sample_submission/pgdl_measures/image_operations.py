"""What the augmentations do to images, alike for NumPy's arrays and TensorFlow's tensors."""

from typing import Callable

import numpy as np

from .arrays import Array
from .lazy import Tensor, tf


def library_of(images: Tensor) -> Tensor:
    return np if isinstance(images, np.ndarray) else tf


def floats(values: Tensor, like: Tensor) -> Tensor:
    return np.asarray(values, np.float32) if isinstance(like, np.ndarray) else tf.cast(values, tf.float32)


def lines(images: Tensor, positions: Array, axis: int) -> Tensor:
    """The rows or columns at these positions."""
    return images.take(positions, axis) if isinstance(images, np.ndarray) else tf.gather(images, positions, axis=axis)


def on_colours(adjust: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """Apply an RGB operation. Grey images and a fourth channel stay as they are."""
    if images.shape[-1] <= 3:
        return adjust(images) if images.shape[-1] == 3 else images
    join = np.concatenate if isinstance(images, np.ndarray) else tf.concat
    return join([adjust(images[..., :3]), images[..., 3:]], -1)


def saturated(rgb: Tensor, factor: Tensor) -> Tensor:
    """With the S of HSV multiplied by the factor, up to 1: each channel moves away from the largest."""
    library = library_of(rgb)
    red, green, blue = channels = [rgb[..., index] for index in range(3)]
    top = library.maximum(library.maximum(red, green), blue)
    spread = top - library.minimum(library.minimum(red, green), blue)
    ratio = library.minimum(library.maximum(top, 0.0) / library.maximum(spread, 1e-20), factor)
    return library.stack([top - (top - channel) * ratio for channel in channels], -1)


def stretched(images: Tensor, axis: int, cut: int, length: int, offset: int) -> Tensor:
    """Less `cut` lines at each end, resized linearly to `length`, and put at `offset` among lines of zeros."""
    side = images.shape[axis]
    kept, places = side - 2 * cut, np.arange(side) - offset
    sources = cut + np.clip((places + 0.5) * kept / length - 0.5, 0, kept - 1)
    inside, share = (places >= 0) & (places < length), sources % 1

    def weighted(positions: Array, weights: Array) -> Tensor:
        column = (inside * weights).astype(np.float32)[:, None]
        # NumPy is several times slower along three channels than along a whole row of pixels.
        factors = column[:, None] if axis == 1 else column.repeat(images.shape[-1], 1)
        return lines(images, positions.astype(int), axis) * factors

    return weighted(np.floor(sources), 1 - share) + weighted(np.ceil(sources), share)
