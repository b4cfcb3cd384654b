"""What a worker starts for each kind of model, so that it imports no framework that it does not need."""

import contextlib
import faulthandler
import functools
import gc
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

from pgdl.backends.model_files import extras_named, is_for_torch, is_onnx
from pgdl_ingestion.contract.runtime import (
    TENSORFLOW,
    describe_tensorflow,
    expect_keras_2,
    quieten_tensorflow,
    start_tensorflow,
    without_tf32,
)
from pgdl_ingestion.runner.machines import Framework, may_have_gpu


def framework_of(path: Path) -> Framework:
    return TORCH if is_for_torch(path) else ONNX if is_onnx(path) else TENSORFLOW


def require_installed(framework: Framework) -> None:
    """Without importing it."""
    with extras_named():
        for name in ["torch", "safetensors"] if framework == TORCH else []:
            if not importlib.util.find_spec(name):
                raise ModuleNotFoundError(name=name)


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """In each framework that is loaded."""
    with contextlib.ExitStack() as stack:
        if "tensorflow" in sys.modules:
            stack.enter_context(without_tf32())
        if "torch" in sys.modules:
            from pgdl.backends.pytorch import precision

            stack.enter_context(precision.full_precision())
        yield


@functools.cache
def start_torch() -> None:
    faulthandler.enable(2, all_threads=False)
    quieten_tensorflow()
    gc.disable()  # searching the new modules for garbage slows the import
    importlib.import_module("safetensors.torch")
    gc.freeze()
    gc.enable()


def start_for_stored_models() -> None:
    """On a CPU, many measures of a task's models need no TensorFlow."""
    expect_keras_2()
    if may_have_gpu():
        start_tensorflow()


def _describe_for_stored_models() -> dict[str, object]:
    if "tensorflow" in sys.modules:
        return describe_tensorflow()
    return {name: importlib.metadata.version(name) for name in ("tensorflow", "numpy")} | {"gpus": 0}


def start_onnx() -> None:
    quieten_tensorflow()
    importlib.import_module("pgdl_measures.onnx_sessions")


def _describe_torch() -> dict[str, object]:
    import numpy as np
    import torch

    return {"torch": str(torch.__version__), "numpy": np.__version__, "gpus": torch.cuda.device_count()}


def _describe_onnx() -> dict[str, object]:
    import numpy as np

    from pgdl_measures.onnx_sessions import onnxruntime

    return {"onnxruntime": onnxruntime.__version__, "numpy": np.__version__, "gpus": 0}


TENSORFLOW_IF_NEEDED = Framework(start_for_stored_models, full_precision, _describe_for_stored_models)
TORCH = Framework(start_torch, full_precision, _describe_torch)
ONNX = Framework(start_onnx, full_precision, _describe_onnx)
