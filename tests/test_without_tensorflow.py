"""A task's files as pgdl reads them by itself, against Keras's and TensorFlow's readings."""

import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import pgdl
from pgdl.backends.config_networks import read_network
from pgdl.data.shards import open_shards
from pgdl_ingestion.files import InputError
from pgdl_ingestion.task.architecture import Architecture
from pgdl_ingestion.task.datasets import load_dataset
from pgdl_ingestion.task.folders import find_tasks
from pgdl_ingestion.task.models import build_model
from pgdl_measures import baselines, robustness
from pgdl_measures.keras.reading import read_as_written
from support import pgdl as run
from support import read, write, write_shard

SHAPE = [29, 34, 2]
ENDING = [("Flatten", {}), ("Dense", {"units": 3})]


def random_layer(random):
    def some(**options):
        return {name: values[random.integers(len(values))] for name, values in options.items() if random.random() < 0.6}

    window = {"strides": [1, 2, [1, 2]], "padding": ["same", "VALID"]}
    activation = {"activation": ["relu", "linear", None], "use_bias": [True, False]}
    return [
        ("Conv2D", {"filters": 3, "kernel_size": 2} | some(kernel_size=[1, 3, [3, 2]], **window, **activation)),
        ("BatchNormalization", some(epsilon=[0.1], momentum=[0.9], axis=[-1])),
        ("Activation", {"activation": "relu"}),
        ("ReLU", {}),
        ("Dropout", {"rate": 0.5}),
        ("MaxPooling2D", some(pool_size=[1, 2, [1, 2]], **window)),
        ("AveragePooling2D", some(pool_size=[1, 2, [1, 2]], **window)),
    ][random.choice(7, p=[0.3, 0.2, 0.1, 0.1, 0.1, 0.1, 0.1])]


def saved(layers, folder):
    random, architecture = np.random.default_rng(0), Architecture(layers, SHAPE)
    model = build_model(architecture)
    for file in ("weights_init.hdf5", "weights.hdf5"):
        object.__setattr__(model, "initial_weights", model.get_weights())
        model.set_weights(
            [random.normal(size=w.shape) if w.ndim > 1 else 1 + random.random(w.shape) for w in model.get_weights()]
        )
        model.save_weights(str(folder / file), save_format="h5")
    return architecture, model


@pytest.mark.parametrize("seed", range(25))
def test_random_models(tmp_path, seed):
    random = np.random.default_rng(seed)
    ending = [("GlobalAveragePooling2D", {}), ("Dense", {"units": 4, "activation": "relu"}), ("BatchNormalization", {})]
    layers = [*(random_layer(random) for _ in range(4)), *(ending if seed % 2 else []), *ENDING]
    architecture, model = saved(layers, tmp_path)
    x = random.normal(size=(3, *SHAPE)).astype(np.float32)
    ours, theirs = read_network(architecture, tmp_path), read_as_written(model, x)
    assert [layer.kind for layer in ours.layers] == [layer.kind for layer in theirs.layers]
    np.testing.assert_equal(ours.weights, theirs.weights)
    values = x
    for position, layer in enumerate(model.layers, 1):
        values = layer(values).numpy()
        np.testing.assert_allclose(ours.run(x, stop=position), values, atol=1e-5 * np.abs(values).max())


@pytest.mark.parametrize(
    "layers",
    [
        [("Conv2D", {"filters": 2, "kernel_size": 3, "dilation_rate": 2}), *ENDING],
        [("Conv2D", {"filters": 2, "kernel_size": 3, "activation": "tanh"}), *ENDING],
        [("BatchNormalization", {"scale": False}), *ENDING],
        [("ReLU", {"max_value": 1}), *ENDING],
        [("MaxPooling2D", {"data_format": "channels_first"}), *ENDING],
        [("Dense", {"units": 2}), *ENDING],
        [("LeakyReLU", {}), *ENDING],
        [*ENDING, ("Softmax", {})],
        [*ENDING, ("Dense", {"units": 1})],
    ],
)
def test_unusual_models_are_left_to_keras(tmp_path, layers):
    assert read_network(saved(layers, tmp_path)[0], tmp_path) is None


@pytest.mark.parametrize("shape", [(1,), (5, 200, 1), (32, 32, 3)])
def test_shards_against_tensorflow(tmp_path, shape):
    random = np.random.default_rng(0)
    paths = [tmp_path / f"shard_{number}" for number in range(3)]
    for path, count in zip(paths, (7, 1, 12), strict=True):
        write_shard(path, random.normal(size=(count, *shape)), random.integers(1000, size=count))
    x, y = map(np.asarray, next(iter(load_dataset(paths).batch(99))))
    shards, positions = open_shards(paths, shape), random.integers(50, size=30)
    np.testing.assert_equal(shards.at(positions), (x[positions % 20], y[positions % 20]))
    np.testing.assert_equal(list(shards.blocks(13, 9)), [(x[:9], y[:9]), (x[9:13], y[9:13])])
    np.testing.assert_equal(shards.labels(), y)
    assert open_shards(paths, (*shape, 1)) is None


def test_the_features_may_come_in_either_order(tmp_path):
    def entry(name, value):
        feature = tf.train.Feature(bytes_list={"value": [tf.io.serialize_tensor(value).numpy()]})
        return tf.train.Features(feature={name: feature}).SerializeToString()

    with tf.io.TFRecordWriter(str(tmp_path / "shard")) as writer:
        for number, order in enumerate((1, -1)):
            features = b"".join([entry("inputs", np.float32([number, 5])), entry("output", np.int32(number))][::order])
            writer.write(bytes([10, len(features)]) + features)
    np.testing.assert_equal(open_shards([tmp_path / "shard"], (2,)).first(2), ([[0, 5], [1, 5]], [0, 1]))


def test_damage_to_any_byte_is_noticed(tmp_path):
    write_shard(path := tmp_path / "shard", np.ones((3, 2)), range(3))
    whole = path.read_bytes()
    for position in range(len(whole) // 3, 2 * len(whole) // 3):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        with pytest.raises(InputError, match="shard holds a damaged record: number 1"):
            open_shards([path], (2,)).labels()


def test_usual_models_import_no_tensorflow(tiny, tmp_path):
    code = f"""
import pgdl, sys
measures = ["augmentations", "dbi_mixup", "vr", "vc_dim"]
pgdl.compare(measures, data={str(tiny)!r}, out={str(tmp_path)!r}, in_process=True, no_figures=True)
assert "tensorflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_one_worker_takes_usual_and_unusual_models_quietly(data, tmp_path):
    config = read(path := find_tasks(data)[0].folder / "model_1/config.json")
    config["model_config"][0]["activation"] = "tanh"
    write(path, config)
    done = run("compare", "augmentations", "jacobian_norm", "--data", data, "--out", tmp_path / "out", "--jobs", 1)
    assert done.returncode == 0 and all(line.startswith("Measuring") for line in done.stderr.splitlines())
    task, table = pgdl.load_task("tiny", data), pd.read_csv(tmp_path / "out/values.csv").set_index(["measure", "model"])
    for measure, model in itertools.product([robustness.augmentations, baselines.jacobian_norm], task.models[:3]):
        expected = measure(task.load_model(model), task.dataset)
        assert table.value[measure.__name__, model] == pytest.approx(expected, rel=1e-5)
