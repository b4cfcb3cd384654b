"""Watches a user's code, with the functions of libraries that read files without Python's knowing."""

import contextlib
import sys
from pathlib import Path
from types import ModuleType
from typing import ContextManager, Sequence

from pgdl_ingestion.runner.facts import CONTENT
from pgdl_ingestion.runner.read_watch import WATCH, Readers, Wrap


def watched(known: Sequence[Path] = ()) -> ContextManager[None]:
    if sys.version_info < (3, 8):
        WATCH.cannot_follow("runs on a Python older than 3.8")  # which has no audit events
        return contextlib.ExitStack()
    return WATCH.running(NATIVE_READERS, known)


def _of_tensorflow(_: ModuleType) -> "list[Wrap]":
    from .tensorflow_readers import tensorflow_readers

    return tensorflow_readers()


def _of_torch(torch: ModuleType) -> "list[Wrap]":
    # safetensors reads through from_file.
    wraps = [Wrap(torch.UntypedStorage, "from_file", _first), Wrap(torch.export, "load", _first)]
    return wraps + ([Wrap(torch.jit, "load", _first)] if hasattr(torch.jit, "load") else [])  # gone in torch 2.16


NATIVE_READERS: "dict[str, Readers]" = {
    "h5py": lambda h5py: [Wrap(h5py.File, "__init__", _hdf5)],
    "onnxruntime": lambda runtime: [Wrap(runtime.InferenceSession, "__init__", _second)],
    "tensorflow": _of_tensorflow,
    "torch": _of_torch,
}


def _hdf5(file: object, name: object, mode: str = "r", *_: object, **__: object) -> None:
    WATCH.open(name, "r+" if mode == "a" else mode)


def _first(path: object, *_: object, **__: object) -> None:
    WATCH.look(CONTENT, path)


def _second(session: object, path: object, *_: object, **__: object) -> None:
    if not isinstance(path, bytes):  # which are the model itself
        WATCH.look(CONTENT, path)
