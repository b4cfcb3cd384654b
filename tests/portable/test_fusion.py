"""The fused forward pass against Keras's own."""

import numpy as np
import pytest
import tensorflow as tf
from networks import images, keras, randomised

from pgdl_measures.fusion import fused
from pgdl_measures.network import logits

layers = keras.layers


def random_layer(random):
    activation, padding = random.choice(["linear", "relu", "tanh"]), random.choice(["same", "valid"])
    size, flag, other = int(random.randint(1, 4)), bool(random.randint(2)), bool(random.randint(2))
    return [
        lambda: layers.Conv2D(5, size, 1 + flag, str(padding), activation=str(activation), use_bias=other),
        lambda: layers.Dense(4, str(activation), use_bias=flag),
        lambda: layers.BatchNormalization(scale=flag, center=other),
        lambda: layers.Activation(str(activation)),
        lambda: layers.Dropout(0.5),
        lambda: (layers.MaxPooling2D if flag else layers.AveragePooling2D)(size, 1 + other, str(padding)),
    ][random.randint(6)]()


@pytest.mark.parametrize("seed", range(20))
def test_random_networks(seed):
    random = np.random.RandomState(seed)
    ending = layers.Flatten() if seed % 2 else layers.GlobalAveragePooling2D()
    model = randomised([*(random_layer(random) for _ in range(4)), ending, layers.Dense(3)], (33, 40, 2))
    x = images(5, (33, 40, 2))[0]
    np.testing.assert_allclose(fused(model.layers)(tf.constant(x)), model(x), rtol=1e-3, atol=1e-3)


class Doubling(layers.Conv2D):
    def call(self, x):
        return 2 * super().call(x)


@pytest.mark.parametrize(
    "unusual",
    [lambda: Doubling(2, 3), lambda: layers.Conv2D(2, 3, dilation_rate=2), lambda: layers.BatchNormalization(axis=1)],
)
def test_unusual_layers_run_as_they_are(unusual):
    model, x = randomised([unusual(), layers.Flatten(), layers.Dense(3)], (8, 8, 3)), images(5)[0]
    assert fused(model.layers) is None
    np.testing.assert_allclose(logits(model, x), model(x), atol=1e-5)
