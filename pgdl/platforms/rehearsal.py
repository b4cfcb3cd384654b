"""Rehearses the platform: runs a zip twice through the ingestion program, away from the checkout."""

import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from pgdl.archives import unzip, write_folder
from pgdl_ingestion.contract.submissions import MAX_BYTES, MAX_FILES
from pgdl_ingestion.files import InputError, read_json
from pgdl_ingestion.runner.results import RECORD
from pgdl_ingestion.runner.task_runs import SECONDS_PER_MODEL
from pgdl_ingestion.task.checks import check_tasks
from pgdl_ingestion.task.folders import Task, find_tasks

from .images import IN_THE_BUNDLE, Image
from .layout import check_archive, check_layout
from .packing import program_contents
from .rules import check_code


class Measured(TypedDict):
    value: float
    seconds: float


class Record(TypedDict):
    """The part of run.json that is needed here."""

    runtimes: list[dict[str, object]]
    tasks: dict[str, dict[str, Measured]]


def check(archive: Path, data: Path, python: str | None, image: Image) -> Iterator[str]:
    """Yield a line for each test that passes, and raise at the first that does not."""
    check_archive(archive)
    interpreter = shutil.which(python or sys.executable)
    if not interpreter:
        raise InputError(f"{python} is not a Python interpreter")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary).resolve()
        unzip(archive, scratch / "submission", MAX_BYTES, MAX_FILES)
        check_layout(scratch / "submission", archive.name)
        yield "complexity.py and valid metadata are at the root"
        is_judged = image.is_known and not (python and image == Image())  # an interpreter alone speaks for itself
        packages = check_code(scratch / "submission", archive.name, image if is_judged else None)
        if is_judged:
            added = ", ".join(sorted(packages & IN_THE_BUNDLE))
            remark = f", once pgdl's bundle has added {added}. Another host may not" if added else ""
            yield f"its syntax and imports suit the 2020 runtime in {image.name}{remark}"
        elif not python:
            yield f"what {image.name} holds is not known, so only this machine's Python judges syntax and imports"
        tasks = [_few_models(task) for task in find_tasks(data)]
        check_tasks(tasks)
        for task in tasks:
            _link(task, scratch / "input" / task.name)
        write_folder(scratch / "ingestion", program_contents("ingestion_program"))
        first = _ingest(os.path.abspath(interpreter), scratch, "first")
        runtime = first["runtimes"][0]
        count = sum(len(task.models) for task in tasks)
        versions = f"Python {runtime['python']} with TensorFlow {runtime['tensorflow']}"
        yield f"{count} models gave finite values, on {versions}"
        _require_same(first, _ingest(os.path.abspath(interpreter), scratch, "second"))
        yield "a second run gave the same values"
        for name, models in first["tasks"].items():
            seconds = statistics.mean(outcome["seconds"] for outcome in models.values())
            share = f"{seconds / SECONDS_PER_MODEL:.1%} of the {SECONDS_PER_MODEL:.0f} s budget"
            yield f"{name}: {seconds:.1f} s a model here, {share}"


def _few_models(task: Task) -> Task:
    """The first, middle and last, since grids are usually ordered by size."""
    chosen = {0, len(task.models) // 2, len(task.models) - 1}
    return task._replace(models=[model for index, model in enumerate(task.models) if index in chosen])


def _link(task: Task, folder: Path) -> None:
    (folder / "dataset_1").mkdir(parents=True)
    for name in ["dataset_1/train", *task.models]:
        (folder / name).symlink_to(task.folder / name)


def _ingest(python: str, scratch: Path, out: str) -> Record:
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    command = [python, "ingestion/ingestion.py", "input", out, "ingestion", "submission"]
    done = subprocess.run(
        command,
        cwd=scratch,
        env=environment | {"PYTHONNOUSERSITE": "1"},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise InputError("the submission failed:\n" + done.stderr.replace(f"{scratch}/submission/", "").strip())
    for path in (scratch / out).glob("*.predict"):
        if "EXCEEDED" in read_json(path).values():
            raise InputError(
                f"{path.stem}: the submission needs more than the budget of {SECONDS_PER_MODEL:.0f} s a model"
            )
    record: Record = read_json(scratch / out / RECORD)
    return record


def _require_same(first: Record, second: Record) -> None:
    for task, models in first["tasks"].items():
        for model, outcome in models.items():
            values = outcome["value"], second["tasks"][task][model]["value"]
            if not math.isclose(*values, rel_tol=1e-5):
                raise InputError(
                    f"the values are not repeatable: {task}/{model} gave {values[0]}, then {values[1]}."
                    " Seed any generator that the submission makes"
                )
