"""Reads the results of an earlier run, for a comparison."""

from pathlib import Path
from typing import NamedTuple

from pgdl.report.penalties import read_effects
from pgdl.runs.tasks import Tasks
from pgdl_ingestion.files import InputError, read_json
from pgdl_ingestion.runner.keys import Fingerprints
from pgdl_ingestion.runner.results import RECORD, RECORD_FORMAT
from pgdl_ingestion.runner.store import Store, digests_in
from pgdl_measures.catalogue import LARGER_IS_BETTER
from pgdl_scoring.predictions import read_predictions
from pgdl_scoring.scores import TaskScore


class FinishedRun(NamedTuple):
    scores: dict[str, TaskScore]
    larger_is_better: bool
    is_unchecked: bool  # whether it had to be taken on trust that it measured these models


def is_finished_run(path: Path) -> bool:
    return path.is_dir() and not (path / "complexity.py").exists() and any(path.glob("*.predict"))


def read_finished_run(folder: Path, data: Tasks, store: Store) -> FinishedRun:
    scores = {
        name: scorer(read_predictions(folder / f"{name}.predict", scorer.grid)) for name, scorer in data.scorers.items()
    }
    recorded = _recorded_fingerprints(folder)
    digests = {} if recorded else digests_in(folder)
    fingerprints, unchecked = Fingerprints(store), False
    for task in data.sets:
        for model, reference in task.models.items():
            identity = reference.identity()
            if recorded:
                same = recorded.get(task.name, {}).get(model) == fingerprints.of(identity)
            else:  # a run.json may lack them, but its store still lists the files that were read
                known = {path: digests[path.parts[-3:]] for path in identity.files if path.parts[-3:] in digests}
                same = all(store.digest(path) in theirs for path, theirs in known.items())
                unchecked = unchecked or len(known) < len(identity.files)
            if not same:
                raise InputError(f"{folder} is a run of other models: {task.name}/{model} or its training set differs")
    return FinishedRun(scores, _larger_is_better(folder), unchecked)


def _larger_is_better(folder: Path) -> bool:
    """As far as its run.json shows."""
    try:
        record = read_json(folder / RECORD)
        details = [outcome["details"] for task in record["tasks"].values() for outcome in task.values()]
        return record["submission"].partition(":")[0] in LARGER_IS_BETTER or read_effects(details) is not None
    except InputError, LookupError, TypeError, AttributeError:
        return False


def _recorded_fingerprints(folder: Path) -> dict[str, dict[str, str]]:
    path = folder / RECORD
    record = read_json(path) if path.exists() else {}
    if not isinstance(record, dict) or record.get("format", RECORD_FORMAT) != RECORD_FORMAT:
        raise InputError(f"{path} is damaged, or from a newer pgdl")
    fingerprints = record.get("fingerprints", {})
    if not isinstance(fingerprints, dict) or not all(isinstance(task, dict) for task in fingerprints.values()):
        raise InputError(f"{path} is damaged: run it again")
    return fingerprints
