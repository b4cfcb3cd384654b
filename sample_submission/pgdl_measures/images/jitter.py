"""The winning team's augmentation of one image, with pixels in [0, 1]."""

import numpy as np
import tensorflow as tf

from ..arrays import Array, mix
from ..image_operations import on_colours


def jittered(image: Array, random: np.random.RandomState) -> Array:
    """Perhaps flipped; changed in hue, saturation, brightness and contrast; and perhaps cropped."""

    def recoloured(rgb: tf.Tensor) -> tf.Tensor:
        shifted = tf.image.adjust_hue(rgb, random.uniform(-0.05, 0.05))
        return tf.image.adjust_saturation(shifted, random.uniform(0.6, 1.2))

    image = np.asarray(on_colours(recoloured, image[:, ::-1] if random.rand() < 0.5 else image))
    image = image + np.float32(random.uniform(-0.05, 0.05))
    image = mix(image, image.mean((0, 1)), 1 - random.uniform(0.7, 1))
    if random.rand() < 0.5:
        return image
    edge = (1 - random.randint(85, 101) / 100) / 2
    box = [edge, edge, 1 - edge, 1 - edge]
    return np.asarray(tf.image.crop_and_resize(image[None], [box], [0], image.shape[:2])[0])
