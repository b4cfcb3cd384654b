"""What the zoo keeps beside a grid's models: its recipe, each model's accuracies, and the reference file."""

import itertools
import json
import os
import shutil
from pathlib import Path

import msgspec

from pgdl_ingestion.files import InputError, read_json, replacing, write_json
from pgdl_ingestion.outputs import Ledger, require_replaceable

from .recipes import FORMAT, Recipe
from .spec import Spec


class Metrics(msgspec.Struct):
    train_acc: float
    test_acc: float
    epochs: int


class Records:
    def __init__(self, spec: Spec, out: Path) -> None:
        self.task_folder = (out / "input_data" / spec.name).absolute()
        self.folder = out / ".zoo" / spec.name  # away from input_data, which submissions can read
        self._spec = spec
        self._reference = out / "reference_data" / spec.name / "model_configs.json"
        self._recipe = self.folder / "recipe.json"
        self._ledger = Ledger(self.folder / "written")

    def begin(self, recipe: Recipe) -> Path | None:
        """Refuse, resume or start afresh. Return where the accuracies of a grid that has been moved now are."""
        stored = _read(self._recipe, Recipe) if self._recipe.exists() else None
        if stored and stored.format > FORMAT:
            raise InputError(f"{self._recipe} has format {stored.format}, from a newer pgdl: upgrade to read it")
        resuming = os.path.lexists(self.task_folder)
        if resuming and stored != recipe:
            raise InputError(
                f"{self.task_folder} was made from another spec or other images: rename the task in the spec, write"
                " to another folder, or move that one away"
            )
        self._require_our_reference(resuming)
        earlier = None if resuming else self._set_aside()
        write_json(self._recipe, msgspec.to_builtins(recipe))
        return earlier

    def unfinished(self, count: int) -> list[int]:
        """A model that has been deleted loses its accuracies, and is trained again."""
        for index in range(count):
            if not (self.task_folder / f"model_{index}").exists():
                self._path(index).unlink(missing_ok=True)
        return [index for index in range(count) if not self._path(index).exists()]

    def add(self, index: int, metrics: Metrics) -> None:
        write_json(self._path(index), msgspec.to_builtins(metrics))

    def metrics(self, index: int) -> Metrics:
        return _read(self._path(index), Metrics)

    def write_reference(self, all_metrics: list[Metrics]) -> None:
        self._require_our_reference(resuming=True)
        with replacing(self._reference) as partial:
            partial.write_text(self._reference_text(all_metrics))
            self._ledger.add(self._reference.name, partial)

    def _path(self, index: int | str) -> Path:
        return self.folder / f"model_{index}.json"

    def _set_aside(self) -> Path | None:
        """Test accuracies cannot be had again from a task's folder, so they outlive it."""
        accuracies = [path for path in [self._reference, *self.folder.glob("model_*.json")] if path.exists()]
        if not accuracies:
            return None
        folders = (self.folder / f"earlier_{number}" for number in itertools.count(1))
        earlier = next(folder for folder in folders if not folder.exists())
        earlier.mkdir()
        for path in accuracies:
            shutil.move(path, earlier)
        if self._recipe.exists():
            shutil.copy(self._recipe, earlier)
        return earlier

    def _reference_text(self, all_metrics: list[Metrics]) -> str:
        models = {}
        for index, (choice, metrics) in enumerate(zip(self._spec.grid(), all_metrics, strict=True)):
            hyperparameters = {
                name: {"possible_values": values, "current_value": getattr(choice, name)}
                for name, values in self._spec.axes.items()
            }
            models[str(index)] = {"hparams": hyperparameters, "metrics": msgspec.to_builtins(metrics)}
        return json.dumps(models, indent=1) + "\n"

    def _require_our_reference(self, resuming: bool) -> None:
        def recognise(path: Path) -> bool:
            """pgdl 0.1 kept no ledger, but its reference files repeat the accuracies that are recorded here."""
            try:
                listed = {key: msgspec.convert(model["metrics"], Metrics) for key, model in read_json(path).items()}
                if resuming and path.read_text() != self._reference_text(list(listed.values())):
                    return False
            except InputError, ValueError, LookupError, TypeError, AttributeError:
                return False
            recorded = {key: _read(self._path(key), Metrics) for key in listed if self._path(key).exists()}
            return self._recipe.exists() and all(listed[key] == metrics for key, metrics in recorded.items())

        require_replaceable([self._reference], [], lambda path: self._ledger.owns(path, path.name, recognise))


def _read[Content](path: Path, kind: type[Content]) -> Content:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}): restore it, or delete it and what it describes") from None
