"""Augmentations: functions from a block of images to a block of images, with pixels in [0, 1], unclipped.

One that is random names a parameter `draws`, and gets DRAWS numbers for each image, uniform on [0, 1).
One that needs the model names a parameter `layers`, and gets steps that take these images to logits.
"""

import inspect
import zlib
from typing import Callable, NamedTuple, Sequence, Union

import numpy as np
import tensorflow as tf

from . import Layer, Tensor, Unsuitable
from .network import differentiable, split_after_first_kernel, staged

DRAWS = 8
BLOCK = 64  # images in a call; the submitted code drew one saturation factor for this many


class Composition(NamedTuple):
    steps: "tuple[Callable[..., Tensor], ...]"

    @property
    def name(self) -> str:
        return "+".join(getattr(getattr(step, "func", step), "__name__", "unnamed") for step in self.steps)

    @property
    def needs_model(self) -> bool:
        return any("layers" in inspect.signature(step).parameters for step in self.steps)

    def draws(self, count: int, seed: int) -> "np.ndarray":
        """Each augmentation has its own stream, so that editing one row of a table moves no other."""
        random = np.random.RandomState([seed, zlib.crc32(self.name.encode())])
        return random.random_sample((count, len(self.steps), DRAWS))

    def __call__(self, images: Tensor, draws: Tensor, layers: Sequence[Layer] = ()) -> Tensor:
        for index, step in enumerate(self.steps):
            offered = {"draws": draws[:, index], "layers": layers}
            wanted = inspect.signature(step).parameters
            images = step(images, **{name: value for name, value in offered.items() if name in wanted})
        return images


Augmentation = Union[Callable[..., Tensor], Composition]


def compose(*augmentations: Augmentation) -> Composition:
    """One after another, from left to right."""
    return Composition(tuple(s for a in augmentations for s in (a.steps if isinstance(a, Composition) else [a])))


def flip(images: Tensor) -> Tensor:
    return tf.reverse(images, [2])


def on_colours(adjust: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """Apply an RGB operation. Grey images and a fourth channel stay as they are."""
    if images.shape[-1] <= 3:
        return adjust(images) if images.shape[-1] == 3 else images
    return tf.concat([adjust(images[..., :3]), images[..., 3:]], -1)


def saturation(images: Tensor, draws: Tensor) -> Tensor:
    """One factor from 0.6 to 1.6 for the whole block."""
    factor = tf.cast(0.6 + draws[0, 0], tf.float32)
    return on_colours(lambda rgb: tf.image.adjust_saturation(rgb, factor), images)


def crop_and_resize(images: Tensor) -> Tensor:
    _, height, width, _ = images.shape
    return tf.image.resize_with_pad(tf.image.central_crop(images, 0.9), height, width)


def sobel(images: Tensor) -> Tensor:
    """Each channel's horizontal derivative, over 4, plus 0.5."""
    for axis in (1, 2):
        padding = [[1, 1] if index == axis else [0, 0] for index in range(4)]
        images = tf.pad(images, padding, "REFLECT" if images.shape[axis] > 1 else "SYMMETRIC")
    across = images[:, :, 2:] - images[:, :, :-2]
    return (across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]) / 4 + 0.5


def brightness(images: Tensor) -> Tensor:
    return images + 0.5


def random_erasing(images: Tensor, draws: Tensor) -> Tensor:
    """One rectangle of each image set to 0. As submitted, it never reaches the last row or column."""
    _, height, width, _ = images.shape

    def covered(side: int, length_draw: Tensor, start_draw: Tensor) -> Tensor:
        above_longest = min(side, round((4 * height * width / 3) ** 0.5))
        shortest = min(round((0.006 * height * width) ** 0.5), above_longest - 1)
        length = shortest + tf.floor(length_draw * (above_longest - shortest))
        start = tf.floor(start_draw * (side - length))
        positions = np.arange(side, dtype=float)
        return (start[:, None] <= positions) & ((start + length)[:, None] > positions)

    rows, columns = covered(height, draws[:, 0], draws[:, 1]), covered(width, draws[:, 2], draws[:, 3])
    return images * tf.cast(~(rows[:, :, None, None] & columns[:, None, :, None]), tf.float32)


def virtual_adversarial(images: Tensor, draws: Tensor, layers: Sequence[Layer], size: float = 0.01) -> Tensor:
    """A step along the direction that changes the output most in KL (Miyato et al. 2018).

    One power iteration finds the direction. The authors' step is not known: ours moves the pixels by `size`,
    as a root mean square.
    """
    random, noise = np.random.RandomState(), []
    for draw in np.asarray(draws)[:, 0]:
        random.seed(int(draw * 2**32))  # far quicker than a new generator
        noise.append(random.standard_normal(images.shape[1:]))
    probe = images + 0.1 * size * _unit_rms(tf.constant(np.array(noise)))
    return images + size * staged(_steepest_divergence, [layers])(images, probe)


def _steepest_divergence(stages: Sequence[Layer], images: Tensor, probe: Tensor) -> Tensor:
    (model,) = stages
    with tf.GradientTape() as tape:
        tape.watch(probe)
        outputs = model(probe)
    # KL's gradient at the logits is q - p. For a sure model that cancels at the top class, which the others' sum gives.
    p, q = (tf.nn.softmax(tf.cast(logits, tf.float64)) for logits in (model(images), outputs))
    top = tf.one_hot(tf.argmax(p, 1), p.shape[1], dtype=tf.float64)
    change = (1 - top) * (q - p)
    gradient = tape.gradient(outputs, probe, _unit_rms(change - top * tf.reduce_sum(change, 1, True)))
    if gradient is None:
        raise Unsuitable("the virtual adversarial augmentation needs a model that TensorFlow can differentiate")
    return _unit_rms(gradient)


def style_transfer(images: Tensor, layers: Sequence[Layer], steps: int = 5) -> Tensor:
    """Each image in the style of the one before it, as the model's own first convolution sees style.

    Style is each feature map's mean and deviation (Huang and Belongie 2017). Steepest descent moves the pixels
    towards the image's own features with the other's statistics.
    """
    features = differentiable(split_after_first_kernel(layers)[0])
    content = features(images)
    if len(content.shape) != 4:
        raise Unsuitable("style transfer needs a model that starts with a convolution")
    mean, variance = tf.nn.moments(content, [1, 2], keepdims=True)
    deviation = tf.sqrt(variance + 1e-6)
    target = (content - mean) / deviation * tf.roll(deviation, 1, 0) + tf.roll(mean, 1, 0)
    for _ in range(steps):
        with tf.GradientTape() as tape:
            tape.watch(images)
            current = features(images)
        probe = -0.01 * _unit_rms(tape.gradient(current, images, current - target))
        response = features(images + probe) - current
        gain, cost = (tf.reduce_sum(response * other, [1, 2, 3], True) for other in (target - current, response))
        images += probe * tf.math.divide_no_nan(gain, cost)
    return images


def _unit_rms(values: Tensor) -> Tensor:
    values = tf.cast(values, tf.float64)
    rms = tf.sqrt(tf.reduce_mean(tf.square(values), list(range(1, len(values.shape))), True))
    return tf.cast(values / tf.where(rms > 0, rms, 1), tf.float32)
