"""The platform's ingestion step."""

import contextlib
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Iterator

from pgdl_ingestion.contract.stored_models import model_set
from pgdl_ingestion.contract.submissions import find_submission
from pgdl_ingestion.contract.user_code import UserCode
from pgdl_ingestion.runner.loop import Order, run_models
from pgdl_ingestion.runner.pools import ProcessPool
from pgdl_ingestion.runner.results import describe_failures, result_names, reuse_notes, write_results
from pgdl_ingestion.runner.store import open_store
from pgdl_ingestion.runner.task_runs import SECONDS_PER_MODEL, Limits, TaskRun
from pgdl_ingestion.task.checks import check_tasks
from pgdl_ingestion.task.folders import find_tasks

from .files import InputError
from .outputs import output_folder
from .platform_workers import platform_workers

USAGE = "usage: ingestion.py INPUT OUTPUT INGESTION_PROGRAM SUBMISSION"
WHEELS = "wheels"  # the folder in which a bundle brings the packages that its image lacks


def main(arguments: "list[str]") -> None:
    if len(arguments) != 4:
        sys.exit(USAGE)
    data, out, _, submission = map(Path, arguments)
    try:
        runs = _ingest(data, out, submission)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command resumes, on Python 3.8 and later.")
    for run in runs:
        if run.exceeded:
            print(f"{run.task.name} ran out of time, so the average will be 0", file=sys.stderr)
    for note in reuse_notes(runs):
        print(note)
    failures = describe_failures(runs)
    if failures:
        sys.exit("\n\n".join(failures))


def _ingest(data: Path, out: Path, submission: Path) -> "list[TaskRun]":
    folder = find_submission(submission).folder
    tasks = find_tasks(data)
    check_tasks(tasks)
    order = Order([UserCode(folder, folder.name)], list(map(model_set, tasks)), limits=Limits(SECONDS_PER_MODEL))
    with output_folder(out, result_names(order.tasks)) as output, open_store(out) as store, _packages() as environment:
        output.set_aside()
        pool = ProcessPool(platform_workers(tasks, environment))
        runs = run_models(order, store, pool, _print_progress)
        if any(outcome.parts for run in runs for outcome in run.outcomes.values()):
            raise InputError("on the platform a measure must return one number, but this one returned a dict")
        with output.publishing() as draft:
            write_results(runs, order.seed, draft)
    return runs


@contextlib.contextmanager
def _packages() -> "Iterator[dict[str, str]]":
    """Yield the variables with which a worker finds them. That needs neither pip nor a network."""
    wheels = list(Path(__file__).resolve().parents[1].glob(f"{WHEELS}/*.whl"))
    with tempfile.TemporaryDirectory() as folder:
        for wheel in wheels:
            with zipfile.ZipFile(str(wheel)) as archive:
                archive.extractall(folder)
        yield {"PYTHONPATH": folder} if wheels else {}


def _print_progress(done: int, total: int) -> None:
    print(f"{done} of {total} models", flush=True)
