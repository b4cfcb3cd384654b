"""What the tests share: tiny tasks, reference files, submissions and the command."""

import contextlib
import http.server
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PGDL = [sys.executable, "-m", "pgdl"]
PINNED = json.loads((ROOT / "tests/pinned_values.json").read_text())
# These search over weights, or train them.
MAGNIFY_ROUNDING = {"sharpness", "pac_bayes_flatness", "worst_case_sharpness", "gap_estimate:examples=400"}
TINY_AXES = {"width": [3, 4], "dropout": [0.0, 0.5], "rate": [0.1, 0.2]}


def command(*arguments, figures=False):
    """Without the figure files unless they are asked for, since they take longer than a tiny run."""
    spared = arguments[0] in ("run", "compare", "reproduce") and not figures
    return [*PGDL, *map(str, arguments), *["--no-figures"] * spared]


def pgdl(*arguments, figures=False, **options):
    words = command(*arguments, figures=figures)
    return subprocess.run(words, capture_output=True, text=True, timeout=600, **options)


def succeeds(*arguments, **options):
    done = pgdl(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(*arguments):
    """The one clear error that the command must end with."""
    done = pgdl(*arguments)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr[done.stderr.index("error: ") :]


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on PATH")


def pdf_text(path):
    return subprocess.check_output([program("pdftotext"), "-layout", path, "-"], text=True)


def read(path):
    return json.loads(Path(path).read_text())


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def submission(folder, code):
    write(folder / "complexity.py", textwrap.dedent(code))
    write(folder / "metadata", "description: a test\n")
    return folder


def reference(axes, gaps, ids=None):
    points = list(itertools.product(*axes.values()))
    return {
        str(model): {
            "hparams": {
                name: {"possible_values": axes[name], "current_value": value}
                for name, value in zip(axes, point, strict=True)
            },
            "metrics": {"train_acc": 1.0, "test_acc": 1 - float(gap)},
        }
        for model, point, gap in zip(ids or range(len(points)), points, gaps, strict=True)
    }


def write_shard(path, x, y):
    import tensorflow as tf

    path.parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path)) as writer:
        for image, label in zip(x, y, strict=True):
            example = tf.train.Example()
            for key, value in (("inputs", np.float32(image)), ("output", np.int32(label))):
                example.features.feature[key].bytes_list.value.append(tf.io.serialize_tensor(value).numpy())
            writer.write(example.SerializeToString())


def write_task(root, name, axes=TINY_AXES, shape=(8, 8, 3), classes=3, examples=60, shards=3, ids=None):
    """Untrained models. The first bias of a model's last layer is its id over 1,000, which tells them apart."""
    from pgdl_ingestion.task.models import keras

    random = np.random.default_rng(0)
    task = root / "input_data" / name
    x, y = random.random((examples, *shape)), np.arange(examples) % classes
    for number, rows in enumerate(np.array_split(np.arange(examples), shards)):
        write_shard(task / f"dataset_1/train/shard_{number}.tfrecord", x[rows], y[rows])
    count = int(np.prod([len(values) for values in axes.values()]))
    model = keras.Sequential(
        [
            keras.layers.Conv2D(4, 3, activation="relu", input_shape=shape),
            keras.layers.Dropout(0.5),
            keras.layers.MaxPooling2D((2, 2)),
            keras.layers.Flatten(),
            keras.layers.Dense(classes),
        ]
    )
    layers = [
        {"layer_name": "Conv2D", "filters": 4.0, "kernel_size": 3.0, "activation": "relu"},
        {"layer_name": "Dropout", "rate": 0.5},
        {"layer_name": "MaxPooling2D", "pool_size": [2.0, 2.0]},
        {"layer_name": "Flatten"},
        {"layer_name": "Dense", "units": float(classes)},
    ]
    for number in ids or range(count):
        folder = task / f"model_{number}"
        write(folder / "config.json", {"model_config": layers, "input_shape": [float(side) for side in shape]})
        for file in ("weights_init.hdf5", "weights.hdf5"):
            weights = [random.normal(0, 0.3, weight.shape) for weight in model.get_weights()]
            weights[-1][0] = number / 1000
            model.set_weights(weights)
            model.save_weights(str(folder / file), save_format="h5")
    write(root / "reference_data" / name / "model_configs.json", reference(axes, random.random(count) / 2, ids))
    return root


def few_models(source, target, models):
    """A task that links to some of another's models."""
    target.mkdir(parents=True)
    for name in ["dataset_1", *(f"model_{model}" for model in models)]:
        (target / name).symlink_to(source / name)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


@contextlib.contextmanager
def serving(handler, **state):
    """A server on loopback, which has the `state` as attributes."""
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(state, url=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def start(*arguments):
    return subprocess.Popen(
        command(*arguments),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell job ignores it
    )


@contextlib.contextmanager
def dask(*arguments):
    command = [sys.executable, "-m", "dask", *map(str, arguments), "--host", "127.0.0.1", "--no-dashboard"]
    with subprocess.Popen([*command, "--dashboard-address", "127.0.0.1:0"], stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


# The start of a submission that knows which tiny model it has, and logs its calls beside its folder.
LOGGING = """
import os, pathlib, posix, sys, time
import numpy as np
HERE = pathlib.Path(__file__).parent

def told(name):
    # Past the watch on what a measure reads, so that a test can change its behaviour and keep its saved values.
    return posix.access(HERE.parent / name, os.F_OK)

def identify(model):
    number = round(float(model.get_weights()[-1][0]) * 1000)
    with open(HERE.parent / "calls", "a") as log:
        log.write(f"{number} {os.getpid()}\\n")
    return number
"""


def logging_submission(folder, body):
    """`body` is the inside of complexity(), and may use `n`, the model's number."""
    indented = textwrap.indent(textwrap.dedent(body), "    ")
    return submission(folder, f"{LOGGING}\ndef complexity(model, dataset):\n    n = identify(model)\n{indented}\n")


def calls(folder):
    """The (model, process id) of each call so far."""
    log = folder.parent / "calls"
    return [tuple(map(int, line.split())) for line in log.read_text().splitlines()] if log.exists() else []
