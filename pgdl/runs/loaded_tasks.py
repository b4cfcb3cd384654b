"""A task or a sweep, for looking at its models and data in this process."""

import contextlib
import functools

import pandas as pd

from pgdl_ingestion.files import InputError
from pgdl_ingestion.runner.jobs import LEFTOVERS
from pgdl_scoring.files import model_id

from .settings import Settings
from .tasks import open_tasks


class Task:
    def __init__(self, settings: Settings) -> None:
        found = open_tasks(settings, any_grid=True)
        if len(found.sets) > 1:
            raise InputError(f"name one of the tasks {', '.join(task.name for task in found.sets)}")
        ((self.name, self._models),) = found.sets
        self.models = list(self._models)
        gaps, columns, *_ = found.known[self.name]
        self.table = pd.DataFrame(dict(columns), pd.Index(self.models, name="model"))
        for name in self.table:
            with contextlib.suppress(ValueError):
                self.table[name] = pd.to_numeric(self.table[name])
        if gaps:
            self.table["gap"] = pd.Series(gaps)

    @functools.cached_property
    def dataset(self) -> object:
        """A task's tf.data.Dataset, or the path of a sweep's images."""
        return self._models[self.models[0]].own_dataset()

    def load_model(self, model: str | int) -> object:
        name = str(model) if model in self._models else model_id(str(model))
        if name not in self._models:
            raise InputError(f"{self.name} has no model {model}")
        with LEFTOVERS:
            return self._models[name].own_model()
