"""Augmentations: functions from a block of images to a block of images, with pixels in [0, 1], unclipped.

One that is random names a parameter `draws`, and gets DRAWS numbers for each image, uniform on [0, 1).
One that needs the model names a parameter `model`, and gets a Network that takes these images.

A user's own gets TensorFlow's tensors. Ours take NumPy's arrays too, so that they can do without TensorFlow.
"""

import inspect
import zlib
from typing import Callable, NamedTuple, Union

import numpy as np

from . import Unsuitable
from .arrays import Array, flat, in_batches, softmax, squared_norms
from .image_operations import floats, library_of, lines, on_colours, saturated, stretched
from .lazy import Tensor, tf
from .network import Network

DRAWS = 8
BLOCK = 64  # images in a call; the submitted code drew one saturation factor for this many


class Composition(NamedTuple):
    steps: "tuple[Callable[..., Tensor], ...]"

    @property
    def name(self) -> str:
        return "+".join(getattr(getattr(step, "func", step), "__name__", "unnamed") for step in self.steps)

    @property
    def needs_model(self) -> bool:
        return any("model" in inspect.signature(step).parameters for step in self.steps)

    @property
    def can_be_traced(self) -> bool:
        """A user's own step may use NumPy or Python's random numbers, which a traced graph would freeze."""
        return not self.needs_model and all(map(_is_ours, self.steps))

    def draws(self, count: int, seed: int) -> Array:
        """Each augmentation has its own stream, so that editing one row of a table moves no other."""
        random = np.random.RandomState([seed, zlib.crc32(self.name.encode())])
        return random.random_sample((count, len(self.steps), DRAWS))

    def __call__(self, images: Tensor, draws: Tensor, model: "Network | None" = None) -> Tensor:
        for index, step in enumerate(self.steps):
            given = np.asarray if _is_ours(step) and isinstance(images, np.ndarray) else tf.convert_to_tensor
            offered = {"draws": given(draws[:, index]), "model": model}
            wanted = inspect.signature(step).parameters
            result = step(given(images), **{name: value for name, value in offered.items() if name in wanted})
            images = floats(result, like=images)
        return images


def _is_ours(step: Callable[..., Tensor]) -> bool:
    return getattr(step, "__module__", None) == __name__


Augmentation = Union[Callable[..., Tensor], Composition]


def compose(*augmentations: Augmentation) -> Composition:
    """One after another, from left to right."""
    return Composition(tuple(s for a in augmentations for s in (a.steps if isinstance(a, Composition) else [a])))


def named(name: str) -> Composition:
    """The augmentations here, by a name such as "flip+saturation"."""
    return compose(*(globals()[part] for part in name.split("+")))


def flip(images: Tensor) -> Tensor:
    return images[:, :, ::-1]


def saturation(images: Tensor, draws: Tensor) -> Tensor:
    """One factor from 0.6 to 1.6 for the whole block."""
    return on_colours(lambda rgb: saturated(rgb, floats(0.6 + draws[0, 0], like=rgb)), images)


def crop_and_resize(images: Tensor) -> Tensor:
    """tf.image's `central_crop` to 0.9 and `resize_with_pad`, whose float32 division can cost a line of pixels."""
    sides = np.array(images.shape[1:3])
    cuts = ((sides - sides * 0.9) / 2).astype(int)
    kept = (sides - 2 * cuts).astype(np.float32)
    lengths = kept / np.max(kept / sides.astype(np.float32))
    for axis, side, cut, length in zip((1, 2), sides, cuts, lengths):
        images = stretched(images, axis, cut, int(length), int((side - length) / 2))
    return images


def sobel(images: Tensor) -> Tensor:
    """Each channel's horizontal derivative, over 4, plus 0.5."""
    for axis in (1, 2):
        images = lines(images, np.pad(np.arange(images.shape[axis]), 1, "reflect"), axis)
    across = images[:, :, 2:] - images[:, :, :-2]
    return (across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]) / 4 + 0.5


def brightness(images: Tensor) -> Tensor:
    return images + 0.5


def random_erasing(images: Tensor, draws: Tensor) -> Tensor:
    """One rectangle of each image set to 0. As submitted, it never reaches the last row or column."""
    _, height, width, channels = images.shape
    floor = library_of(draws).floor

    def covered(side: int, length_draw: Tensor, start_draw: Tensor) -> Tensor:
        above_longest = min(side, round((4 * height * width / 3) ** 0.5))
        shortest = min(round((0.006 * height * width) ** 0.5), above_longest - 1)
        length = shortest + floor(length_draw * (above_longest - shortest))
        start = floor(start_draw * (side - length))
        positions = np.arange(side, dtype=float)
        return (start[:, None] <= positions) & ((start + length)[:, None] > positions)

    rows, columns = covered(height, draws[:, 0], draws[:, 1]), covered(width, draws[:, 2], draws[:, 3])
    columns = columns[:, None, :, None] & np.ones(channels, bool)
    return images * floats(~(rows[:, :, None, None] & columns), like=images)


def virtual_adversarial(images: Tensor, draws: Tensor, model: Network, size: float = 0.01) -> Array:
    """A step along the direction that changes the output most in KL (Miyato et al. 2018).

    One power iteration finds the direction. The authors' step is not known: ours moves the pixels by `size`,
    as a root mean square.
    """
    random, noise = np.random.RandomState(), []
    for draw in np.asarray(draws)[:, 0]:
        random.seed(int(draw * 2**32))  # far quicker than a new generator
        noise.append(random.standard_normal(images.shape[1:]))

    def steepest(x: Array, noise: Array) -> Array:
        probed, backward = model.run_with_gradient(x + 0.1 * size * _unit_rms(noise))
        # KL's gradient at the logits is q - p. For a sure model it cancels at the top class: sum the others.
        p, q = (softmax(logits.astype(float)) for logits in (model.run(x), probed))
        top = np.arange(p.shape[1]) == p.argmax(1)[:, None]
        change = ~top * (q - p)
        return _unit_rms(backward(_unit_rms(change - top * change.sum(1, keepdims=True))))

    x = np.asarray(images)
    return np.asarray(x + size * in_batches(steepest, model.gradient_batch_size, x, np.array(noise)))


def style_transfer(images: Tensor, model: Network, steps: int = 5) -> Array:
    """Each image in the style of the one before it, as the model's own first convolution sees style.

    Style is each feature map's mean and deviation (Huang and Belongie 2017). Steepest descent moves the pixels
    towards the image's own features with the other's statistics.
    """
    x, position = np.asarray(images), model.after_first_kernel()
    content = model.run(x, stop=position)
    if content.ndim != 4:
        raise Unsuitable("style transfer needs a model that starts with a convolution")
    mean, deviation = content.mean((1, 2), keepdims=True), np.sqrt(content.var((1, 2), keepdims=True) + 1e-6)
    target = (content - mean) / deviation * np.roll(deviation, 1, 0) + np.roll(mean, 1, 0)
    for _ in range(steps):
        current, backward = model.run_with_gradient(x, stop=position)
        probe = -0.01 * _unit_rms(backward(current - target))
        response = model.run(x + probe, stop=position) - current
        gain, cost = np.einsum("nhwc,nhwc->n", response, target - current), squared_norms(response)
        x = x + probe * (gain / np.where(cost > 0, cost, 1))[:, None, None, None]
    return x


def _unit_rms(values: Array) -> Array:
    rows = flat(values).astype(float)
    rms = np.sqrt(squared_norms(rows) / rows.shape[1])
    rows /= np.where(rms > 0, rms, 1)[:, None]
    return rows.astype(np.float32).reshape(values.shape)
