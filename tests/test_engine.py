"""ONNX Runtime's path against Keras itself, and examples that are read as needed against those that are held."""

import numpy as np
import pytest
import tf_keras
from tf_keras import layers

import pgdl
from pgdl.data.own_data import OwnData
from pgdl_measures import robustness
from pgdl_measures.catalogue import MEASURES
from pgdl_measures.keras import adapter, engine
from pgdl_measures.keras.contract import streamed
from pgdl_measures.keras.reading import read_as_written
from twins import plain_values, twin, values_of

X = np.random.default_rng(0).random((512, 9, 7, 3), np.float32)


@pytest.fixture
def engines(monkeypatch):
    made, compiled = [], engine.compiled
    monkeypatch.setattr(adapter, "_compiler", lambda: lambda *steps: made.append(compiled(*steps)) or made[-1])
    return made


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
def test_tensorflow_takes_over_by_itself(engines, monkeypatch, fault):
    monkeypatch.setitem(engine.SIMPLE, engine.tf.nn.relu, {"unknown": "Nothing", "wrong": "Abs"}[fault])
    model = random_model(0)
    np.testing.assert_allclose(read_as_written(model, X[:4]).run(X), model(X), rtol=1e-4)
    assert engines == [None]


@pytest.mark.parametrize("name", ["cifar10_vgg", "fashion_mnist_nin"])
def test_trained_models_stay_within_a_thousandth(engines, monkeypatch, name):
    task, results = pgdl.load_task(name), []
    for least in (0, np.inf):
        monkeypatch.setattr(adapter, "EXAMPLES_FOR_THE_ENGINE", least)
        streamed.cache_clear()
        results.append([robustness.augmentations(task.load_model(n), task.dataset, examples=256) for n in (0, 31)])
    assert len(engines) == 2 and all(engines) and results[0] == pytest.approx(results[1], rel=1e-3)


def test_values_do_not_depend_on_the_room_for_examples_or_on_the_batches(monkeypatch):
    names = [name for name in MEASURES if name not in ("gap_estimate", "sharpness") and "augmentations" not in name]
    expected = {name: plain_values()[name] for name in names}
    monkeypatch.setattr(OwnData, "room", 0)
    monkeypatch.setattr("pgdl.backends.own_models.VALUES_IN_A_BATCH", 27 * 8 * 8 * 3)
    assert values_of(twin(), names=names) == pytest.approx(expected, rel=2e-3)
