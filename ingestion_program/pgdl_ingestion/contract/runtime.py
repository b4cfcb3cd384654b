"""Starts TensorFlow the way a worker needs it: quiet, with Keras 2 as `tf.keras`."""

import contextlib
import faulthandler
import functools
import gc
import importlib
import logging
import os
import random
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Iterator

from pgdl_ingestion.runner.machines import THREAD_VARIABLES, Framework


def thread_environment(threads: int) -> "dict[str, str]":
    """A fixed thread count fixes the order of floating-point sums, and so a value's last digits."""
    return dict.fromkeys(THREAD_VARIABLES, str(threads))


@contextlib.contextmanager
def stderr_discarded() -> Iterator[None]:
    """TensorFlow's C++ writes to descriptor 2 before it reads its own log level."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


class _QuietImport:
    """Finds TensorFlow as Python would, and silences its import."""

    def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
        spec = PathFinder.find_spec(name) if name == "tensorflow" else None
        if spec and spec.loader:
            vars(spec.loader)["exec_module"] = functools.partial(self._execute, spec.loader)
        return spec

    @staticmethod
    def _execute(loader: Loader, module: ModuleType) -> None:
        gc.disable()  # searching the new modules for garbage would take a sixth of the import's time
        with stderr_discarded():
            type(loader).exec_module(loader, module)
            module.config.list_physical_devices()
        getattr(gc, "freeze", gc.collect)()  # Python 3.6 cannot freeze
        gc.enable()
        module.get_logger().setLevel(logging.ERROR)
        logging.getLogger("absl").setLevel(logging.ERROR)


def quieten_tensorflow() -> None:
    """Whenever it is imported, if ever."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if not any(isinstance(finder, _QuietImport) for finder in sys.meta_path):
        sys.meta_path.insert(0, _QuietImport())


def import_tensorflow_quietly() -> None:
    quieten_tensorflow()
    importlib.import_module("tensorflow")


def expect_keras_2() -> None:
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    os.environ.setdefault("MPLBACKEND", "agg")
    faulthandler.enable(2, all_threads=False)  # a segfault then shows the line that caused it
    quieten_tensorflow()


@functools.lru_cache(maxsize=None)
def start_tensorflow() -> None:
    expect_keras_2()
    import_tensorflow_quietly()


def seed_everything(seed: int) -> None:
    import numpy as np

    random.seed(seed)
    np.random.seed(seed)
    if "tensorflow" in sys.modules:
        sys.modules["tensorflow"].random.set_seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


@contextlib.contextmanager
def without_tf32() -> Iterator[None]:
    """On recent GPUs, TensorFlow multiplies float32 with 10 bits of mantissa unless it is told not to."""
    import tensorflow as tf

    config = tf.config.experimental
    with contextlib.ExitStack() as stack:
        if hasattr(config, "enable_tensor_float_32_execution"):  # it came, with TF32, in TensorFlow 2.4
            stack.callback(config.enable_tensor_float_32_execution, config.tensor_float_32_execution_enabled())
            config.enable_tensor_float_32_execution(False)
        yield


def describe_tensorflow() -> "dict[str, object]":
    import numpy as np
    import tensorflow as tf

    return {"tensorflow": tf.__version__, "numpy": np.__version__, "gpus": len(tf.config.get_visible_devices("GPU"))}


TENSORFLOW = Framework(import_tensorflow_quietly, without_tf32, describe_tensorflow)
TENSORFLOW_WITH_KERAS_2 = TENSORFLOW._replace(start=start_tensorflow)
