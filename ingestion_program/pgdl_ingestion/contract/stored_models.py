"""A competition task's models, as references that the runner can send to a worker."""

from pathlib import Path
from typing import Sequence

from pgdl_ingestion.runner.calls import Function
from pgdl_ingestion.runner.jobs import Identity, Loaded, ModelReference, ModelSet, latest_kept
from pgdl_ingestion.task.folders import Task

from .runtime import TENSORFLOW_WITH_KERAS_2


class StoredModel(ModelReference):
    framework = TENSORFLOW_WITH_KERAS_2

    def __init__(self, files: Sequence[Path], shards: "tuple[Path, ...]") -> None:
        self._files, self._shards = files, shards

    def identity(self) -> Identity:
        return Identity([path.name for path in self._files], [*self._files, *self._shards])

    def shared(self) -> Loaded:
        return Loaded(_shared_model(self._files[0].parent), _dataset(self._shards))

    def fresh(self, function: Function) -> Loaded:
        from pgdl_ingestion.task.models import keras

        keras.backend.clear_session()
        return Loaded(self.own_model(), _dataset(self._shards))

    def own_model(self) -> object:
        from pgdl_ingestion.task.models import load_model

        return load_model(self._files[0].parent)

    def own_dataset(self) -> object:
        from pgdl_ingestion.task.datasets import load_dataset

        return load_dataset(self._shards)

    def prepare_for_user_code(self) -> None:
        from . import legacy

        legacy.adapt()


def model_set(task: Task, kind: "type[StoredModel]" = StoredModel) -> ModelSet:
    return ModelSet(task.name, {model: kind(task.model_files(model), task.shards) for model in task.models})


@latest_kept
def _shared_model(folder: Path) -> object:
    from pgdl_ingestion.task.models import load_model

    return load_model(folder, fresh=False)


@latest_kept
def _dataset(shards: "tuple[Path, ...]") -> object:
    """One object for all of a task's calls, so that a submission can key its caches on it."""
    from pgdl_ingestion.task.datasets import load_dataset

    return load_dataset(shards)
