"""A job is the calls to make on one model. This side of it needs no TensorFlow."""

from pathlib import Path
from typing import NamedTuple

from .outcomes import Outcome
from .runtime import start_tensorflow
from .submissions import Submission


class Entry(NamedTuple):
    submission: Submission
    seed: int = 0


class Job(NamedTuple):
    entries: "list[Entry]"
    model: Path
    shards: "tuple[Path, ...]"
    catch_errors: bool = True


def carry_out(job: Job) -> "list[Outcome]":
    start_tensorflow()
    from .evaluation import evaluate

    return evaluate(job)
