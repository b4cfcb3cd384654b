"""Loads the models that need no code of the user's. No code is run from a file."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from pgdl_ingestion.files import InputError

TORCH_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".tar", ".pkl", ".pt2")
EXTRAS = {"torch": "torch", "safetensors": "torch"}


def is_for_torch(path: Path) -> bool:
    return path.suffix.lower() in TORCH_SUFFIXES or (path / "config.json").is_file()


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def needs_loader(path: Path) -> bool:
    return path.suffix.lower() in TORCH_SUFFIXES and not path.is_dir()


def require_no_loader(path: Path) -> None:
    if needs_loader(path):
        raise InputError(
            f"{path} holds PyTorch weights, and only your code can build their model: name a function"
            " load(path, row) that returns it, with --load FILE.py:load or load="
        )


def load_model_file(path: Path) -> object:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    require_no_loader(path)
    with extras_named():
        if is_for_torch(path):
            from .pytorch.hubs import load_saved_folder

            return load_saved_folder(path)
        if is_onnx(path):
            from .onnx_models import load_onnx_file

            return load_onnx_file(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder, and not one that transformers or timm saved: it has no config.json")
    from .keras_files import load_keras_file

    return load_keras_file(path)


@contextlib.contextmanager
def extras_named() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"install pgdl with its `{EXTRAS[error.name]}` extra" if error.name in EXTRAS else "install it"
        raise InputError(f"this model needs {error.name}: {remedy}") from None
