"""A user's model in a file, as the runner takes it."""

import glob
import importlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pgdl.backends.model_files import load_model_file, needs_loader, require_no_loader
from pgdl.backends.reading import Reading
from pgdl_ingestion.files import FatalInputError, InputError, is_stray
from pgdl_ingestion.runner.calls import Function
from pgdl_ingestion.runner.jobs import Identity, Loaded, ModelReference, latest_kept

from .built_ins import built_in_code
from .frameworks import ONNX, TORCH, framework_of, require_installed
from .loaders import Loader, to_loader
from .settings import Settings

if TYPE_CHECKING:
    from pgdl.backends.choosing import Way
    from pgdl.backends.own_models import Prepared
    from pgdl.data.own_data import OwnData

# An accuracy that was logged during training, under dropout and augmentation, is often too low.
BELOW_TABLE, ABOVE_TABLE = 0.01, 0.10
STANDARD_ERRORS = 4


class Common(NamedTuple):
    """What all the models of a run share."""

    images: Path
    stamp: str | None  # of the images, if they are a folder
    reading: Reading
    loader: Loader | None

    def require_unchanged(self) -> None:
        if self.stamp != _stamp(self.images):
            raise InputError(f"{self.images} changed during the run; start it again")


def common_to(settings: Settings, paths: Sequence[Path]) -> Common:
    """Makes the checks that need no worker."""
    if settings.images is None:
        raise InputError("name the training set with --images or images=: a folder for each class, or an .npz file")
    if not settings.images.exists():
        raise InputError(f"{settings.images} does not exist")
    if not settings.load and all(map(needs_loader, paths)):
        require_no_loader(paths[0])
    for framework in set(map(framework_of, paths)):
        require_installed(framework)
    images = settings.images.absolute()
    return Common(images, _stamp(images), settings.reading, to_loader(settings.load))


def _stamp(images: Path) -> str | None:
    from pgdl.data.class_folders import folder_stamp

    return folder_stamp(images) if images.is_dir() else None


class ModelFile(ModelReference):
    def __init__(
        self, common: Common, path: Path, row: Mapping[str, object], train_accuracy: float | None = None
    ) -> None:
        """`row` is for the loader."""
        self.path, self.framework = path.absolute(), framework_of(path)
        self.common, self._row, self._train_accuracy = common, row, train_accuracy
        self._files = _files_of(self.path)

    def identity(self) -> Identity:
        images, stamp, reading, loader = self.common
        loading, code = loader.identity() if loader else (None, [])
        names = [file.name for file in self._files] if loader or len(self._files) > 1 else None
        settings = [reading, stamp, self._train_accuracy, loading, self._row if loader else None, names]
        return Identity(settings, [*self._files, images, *code, *built_in_code()])

    def shared(self) -> Loaded:
        prepared = _shared(self)
        return Loaded(prepared.network, prepared.dataset, _about(prepared))

    def fresh(self, function: Function) -> Loaded:
        prepared = self.prepared()
        return Loaded(*prepared.arguments_for(function), _about(prepared))

    def own_model(self) -> object:
        if not any(map(Path.exists, self._files)):
            raise InputError(f"{self.path} does not exist")
        return self.common.loader(self.path, self._row) if self.common.loader else load_model_file(self.path)

    def own_dataset(self) -> Path:
        return self.common.images

    def prepare_for_user_code(self) -> None:
        """The adapters must find our measures' package, even if the code brings a copy of its own."""
        backend = {TORCH: "pytorch.backend", ONNX: "onnx_models"}.get(self.framework, "keras_models")
        for module in ("own_models", backend):
            importlib.import_module(f"pgdl.backends.{module}")

    def prepared(self) -> Prepared:
        from pgdl.backends.choosing import Undecided
        from pgdl.backends.own_models import prepare

        data = _training_set(self.common.images)
        try:
            prepared = prepare(self.own_model(), data, self.common.reading, is_ours=True)
        except Undecided as doubt:
            self._require_agreement(doubt.way, f" Also, {doubt}.")
            raise
        self._require_agreement(prepared.way)
        return prepared

    def _require_agreement(self, way: Way, more: str = "") -> None:
        expected = self._train_accuracy
        if expected is None:
            return
        count, share = len(way.right), min(max(expected, 0.005), 0.995)
        noise = STANDARD_ERRORS * math.sqrt(share * (1 - share) / count) if count < way.scale.data.size() else 1 / count
        if not -BELOW_TABLE - noise <= way.accuracy - expected <= ABOVE_TABLE + noise:
            raise FatalInputError(
                f"the table's train_acc for {self.path} is {expected:.1%}, but the loaded model is right on"
                f" {way.accuracy:.1%} of {count} training examples ({way.words}). So the preprocessing or the loader"
                f" is wrong: check --mean, --std, --images and --load.{more}"
            )


def _files_of(path: Path) -> list[Path]:
    """A checkpoint is a file, a folder, or the start of several files' names, as TensorFlow's is."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file() and not is_stray(file.name)) or [path]
    return [path] if path.exists() else sorted(path.parent.glob(f"{glob.escape(path.name)}.*")) or [path]


_shared = latest_kept(ModelFile.prepared)


@latest_kept
def _training_set(path: Path) -> OwnData:
    from pgdl.data.own_data import open_own_data

    try:
        return open_own_data(path)
    except InputError as error:
        raise FatalInputError(str(error)) from None


def _about(prepared: Prepared) -> dict[str, object]:
    return {"accuracy": prepared.way.accuracy, "note": prepared.note}
