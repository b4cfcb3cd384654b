"""The tasks that a run is about: those of a folder, or a user's sweep."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pgdl.data.checkpoints import read_checkpoints
from pgdl.data.known import Known, known_from
from pgdl.data.tasks import open_data
from pgdl_ingestion.contract.stored_models import model_set
from pgdl_ingestion.files import InputError
from pgdl_ingestion.runner.jobs import ModelSet
from pgdl_scoring.scores import Scorer

from .own_models import ModelFile, common_to
from .settings import FOR_OWN_MODELS, Settings
from .task_models import TaskModel

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


class Tasks(NamedTuple):
    sets: list[ModelSet]
    known: dict[str, Known]
    scorers: dict[str, Scorer]
    unscored: dict[str, str]  # why each of the other tasks has no score
    averaged: Sequence[str]  # the tasks that the average needs, chosen or not
    table: Path | None = None  # of a sweep

    def require_scores(self) -> None:
        for name, reason in self.unscored.items():
            raise InputError(f"{name} cannot be scored: {reason}")


def is_sweep(data: Path) -> bool:
    return data.suffix.lower() in TABLE_SUFFIXES and not data.is_dir()


def open_tasks(settings: Settings, any_grid: bool = False) -> Tasks:
    """With `any_grid`, a task's flawed grid only loses its score. A sweep's always does."""
    if is_sweep(settings.data):
        return _open_sweep(settings)
    if given := [name for name in FOR_OWN_MODELS if getattr(settings, name) not in (None, ())]:
        raise InputError(f"--{given[0]} is for a sweep: name its CSV with --data")
    data = open_data(settings.data, settings.tasks, any_grid)
    known = {
        task.name: known_from(data.scorers[task.name].grid)
        if task.name in data.scorers
        else Known(data.gaps(task.name))
        for task in data.tasks
    }
    sets = [model_set(task, TaskModel) for task in data.tasks]
    return Tasks(sets, known, data.scorers, data.unscored, list(data.references))


def _open_sweep(settings: Settings) -> Tasks:
    if not settings.data.exists():
        raise InputError(f"{settings.data} does not exist")
    name, checkpoints, known, scorer, why = read_checkpoints(settings.data, settings.hyperparameters)
    if set(settings.tasks) - {name}:
        raise InputError(f"{settings.data} is one task, named {name}")
    common = common_to(settings, [checkpoint.path for checkpoint in checkpoints.values()])
    models = ModelSet(name, {model: ModelFile(common, *checkpoint) for model, checkpoint in checkpoints.items()})
    scorers, unscored = ({name: scorer}, {}) if scorer else ({}, {name: why})
    return Tasks([models], {name: known}, scorers, unscored, [name], settings.data)
