"""ONNX Runtime's path against Keras itself, and examples that are read as needed against those that are held."""

import numpy as np
import pytest
import tf_keras
from tf_keras import layers

import pgdl
from pgdl.data.own_data import OwnData
from pgdl.runs.measure_names import choose
from pgdl_measures.catalogue import MEASURES
from pgdl_measures.keras import adapter, engine, onnx_graph, steps, winograd
from pgdl_measures.keras.contract import streamed
from pgdl_measures.keras.reading import read_as_written
from pgdl_measures.keras.shapes import shapes_of
from twins import plain_values, twin, values_of

X = np.random.default_rng(0).random((20, 9, 7, 3), np.float32)


@pytest.fixture
def engines(monkeypatch):
    made, compiled = [], engine.compiled
    monkeypatch.setattr(adapter, "_compiler", lambda: lambda *steps: made.append(compiled(*steps)) or made[-1])
    return made


@pytest.fixture
def always_tiled(monkeypatch):
    """These models are too narrow to get Winograd's algorithm unasked. Holds the steps that got it."""
    tiled = []

    def chosen(all_steps, weights, _):
        tiled.extend(fitting := [step for step in all_steps if winograd.applies(step, weights)])
        return fitting

    monkeypatch.setattr(winograd, "chosen", chosen)
    return tiled


def tiled_model(seed, shape):
    tf_keras.utils.set_random_seed(seed)
    inputs = tf_keras.Input(shape)
    x = layers.Conv2D(5, 3, padding="same", activation="relu", bias_initializer="uniform")(inputs)
    x = layers.Add()([layers.Conv2D(5, 3, padding="same", use_bias=False)(x), layers.Conv2D(5, 1)(x)])
    x = layers.BatchNormalization(beta_initializer="uniform", gamma_initializer="glorot_uniform")(x)
    x = (layers.AveragePooling2D if seed == 2 else layers.MaxPooling2D)()(x)
    return tf_keras.Model(inputs, layers.Flatten()(x))


def random_model(seed):
    random = np.random.default_rng(seed)
    padding = random.choice(["same", "valid"])
    inputs = tf_keras.Input(X.shape[1:])
    x = layers.Conv2D(5, (3, 2), int(random.integers(1, 3)), padding, use_bias=seed % 2)(inputs)
    x = layers.ZeroPadding2D(((1, 0), (2, 1)))(layers.ReLU()(layers.BatchNormalization()(x)))
    x = layers.Add()([x, layers.BatchNormalization()(layers.Conv2D(5, 1, activation="relu")(x))])
    x = [layers.MaxPooling2D, layers.AveragePooling2D][seed // 2 % 2]((3, 2), 2, padding)(x)
    x = layers.Flatten()(x if seed % 3 else layers.GlobalAveragePooling2D(keepdims=seed % 2 == 0)(x))
    model = tf_keras.Model(inputs, layers.Dense(4)(layers.BatchNormalization()(layers.Dropout(0.5)(x))))
    model.set_weights(
        [random.normal(size=w.shape) if w.ndim > 1 else 1 + random.random(w.shape) for w in model.get_weights()]
    )
    return model


@pytest.mark.parametrize("seed", range(8))
def test_the_engine_gives_the_models_own_outputs(engines, seed):
    model = random_model(seed)
    expected = model(X).numpy()
    np.testing.assert_allclose(read_as_written(model, X[:4]).run(X), expected, atol=1e-5 * np.abs(expected).max())
    assert len(engines) == 1 and engines[0]


@pytest.mark.parametrize("fault", ["unknown", "wrong"])
def test_tensorflow_takes_over_by_itself(engines, always_tiled, monkeypatch, fault):
    monkeypatch.setitem(onnx_graph.IN_ANY_LAYOUT, steps.relu, {"unknown": "Nothing", "wrong": "Relu"}[fault])
    monkeypatch.setattr(winograd, "_INPUT", 1.01 * winograd._INPUT)
    model = tiled_model(0, X.shape[1:])
    np.testing.assert_allclose(read_as_written(model, X[:4]).run(X), model(X), atol=1e-4)
    assert engines == [None]


@pytest.mark.parametrize(("seed", "shape"), list(enumerate([(4, 4, 2), (7, 10, 3), (2, 5, 1), (64, 64, 2)])))
def test_winograd_gives_the_models_own_outputs(engines, always_tiled, seed, shape):
    model, x = tiled_model(seed, shape), np.random.default_rng(seed).normal(size=(3, *shape)).astype(np.float32)
    np.testing.assert_allclose(read_as_written(model, x).run(x), model(x), atol=1e-4)
    assert len(engines) == 1 and engines[0] and always_tiled


@pytest.mark.parametrize(
    ("width", "side", "bottleneck", "used"),
    [(64, 16, False, 1), (32, 16, False, 0), (64, 4, False, 0), (64, 16, True, 0)],
)
def test_winograd_only_where_it_gains(width, side, bottleneck, used):
    weights = [np.zeros((3, 3, width, width)), np.zeros((1, 1, width, 8 * width))]
    chain = [steps.Step(steps.convolve, ((1, 1), "SAME"), (n,), (n,), n + 1) for n in range(1 + bottleneck)]
    assert len(winograd.chosen(chain, weights, shapes_of(chain, weights, (side, side, width)))) == used


@pytest.mark.parametrize("name", ["cifar10_vgg", "fashion_mnist_nin"])
def test_trained_models_stay_within_a_thousandth(engines, always_tiled, monkeypatch, name):
    task, results = pgdl.load_task(name), []
    measures = ["augmentations:examples=256", "dbi_mixup", "mixup_margin", "vr", "wcv", "path_norm"]
    measures.append("constrained_margin:examples=16")
    for _ in ("on the engine", "on TensorFlow"):
        streamed.cache_clear()
        models = map(task.load_model, [0, 31])
        results.append([choose(measure).function()(model, task.dataset) for model in models for measure in measures])
        monkeypatch.setattr(adapter, "_compiler", lambda: None)
    assert engines and all(engines) and (always_tiled or name == "fashion_mnist_nin")  # whose 3x3 layers have strides
    assert results[0] != results[1] and results[0] == pytest.approx(results[1], rel=1e-3)


def test_no_examples_give_no_outputs():
    network = read_as_written(random_model(0), X[:4])
    assert [network.run(x).shape for x in (X[:0], X[:1], X[:0])] == [(0, 4), (1, 4), (0, 4)]


def test_threads_change_no_digit(monkeypatch):
    monkeypatch.setattr(engine, "VALUES_IN_THE_CACHE", 1)
    network = read_as_written(random_model(0), X[:4])
    alone = network.run(X)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert np.array_equal(network.run(X), alone)


def test_values_do_not_depend_on_the_room_for_examples_or_on_the_batches(monkeypatch):
    names = [name for name in MEASURES if name not in ("gap_estimate", "sharpness") and "augmentations" not in name]
    expected = {name: plain_values()[name] for name in names}
    monkeypatch.setattr(OwnData, "room", 0)
    monkeypatch.setattr("pgdl.backends.own_models.VALUES_IN_A_BATCH", 27 * 8 * 8 * 3)
    assert values_of(twin(), names=names) == pytest.approx(expected, rel=2e-3)
