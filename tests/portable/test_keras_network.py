"""A Keras model's Network against Keras's own outputs and TensorFlow's own gradients."""

import numpy as np
import pytest
import tensorflow as tf
from networks import images, keras, network_of, randomised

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
    require_agreement(model, x, random.randint(6))


def require_agreement(model, x, position):
    network, inputs, y = network_of(model, x), tf.constant(x), np.arange(len(x)) % 3
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        logits = model(inputs)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
    at_logits, at_inputs, *at_weights = tape.gradient(loss, [logits, inputs, *model.trainable_weights])
    hidden = x
    for layer in model.layers[:position]:
        hidden = layer(hidden).numpy()
    pairs = [(network.run(x), logits), (network.run(x, stop=position), hidden), (network.run(hidden, position), logits)]
    pairs.append((network.run_with_gradient(x)[1](at_logits.numpy()), at_inputs))
    assert len(network.weights.learned) == len(at_weights)
    pairs += zip(network.weight_gradients(x, y), at_weights)
    before = model.get_weights()
    halved = network.with_weights([value / 2 for value in network.weights.values]).run(x)
    assert all(map(np.array_equal, before, model.get_weights()))
    model.set_weights([value / 2 for value in before])
    for ours, theirs in [*pairs, (halved, model(x))]:
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max() + 1e-6)


class Doubling(layers.Conv2D):
    def call(self, x):
        return 2 * super().call(x)


@pytest.mark.parametrize(
    "unusual",
    [
        lambda: Doubling(2, 3),
        lambda: layers.Conv2D(2, 3, dilation_rate=2, activation="tanh"),
        lambda: layers.BatchNormalization(axis=1),
        lambda: layers.SeparableConv2D(2, 3),
        lambda: layers.PReLU(),
        lambda: layers.Dense(2, lambda x: x * x),
    ],
)
def test_unusual_layers_run_as_they_are(unusual):
    model, x = randomised([unusual(), layers.Flatten(), layers.Dense(3)], (8, 8, 3)), images(5)[0]
    require_agreement(model, x, 1)


@pytest.mark.parametrize("options", [{}, {"strides": 2}, {"padding": "valid"}, {"kernel_size": (3, 1)}])
def test_wide_layers(options):
    wide = layers.Conv2D(**{"filters": 256, "kernel_size": 3, "padding": "same", **options})
    model, x = randomised([wide, layers.Flatten()], (8, 8, 128)), images(2, (8, 8, 128))[0]
    np.testing.assert_allclose(network_of(model, x).run(x), model(x), atol=2e-3)
