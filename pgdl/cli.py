"""The `pgdl` command's arguments. What each command does is in commands.py."""

import argparse
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from pgdl_ingestion.files import InputError
from pgdl_measures import Unsuitable
from pgdl_scoring.files import ScoringError

from . import commands
from .locations import SAMPLE_DATA, SAMPLE_SUBMISSION

SUBMISSION_HELP = "a folder with complexity.py, a zip, or a measure such as vpm:graphs=80"


def main(arguments: Sequence[str] | None = None) -> None:
    options = parser().parse_args(arguments)
    try:
        options.command(options)
    except (InputError, ScoringError, Unsuitable, OSError) as error:
        if getattr(options, "in_process", False):
            raise
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("\nInterrupted. Finished work is saved: the same command resumes.", file=sys.stderr)
        sys.exit(130)


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser("pgdl", description="Develop, score and submit measures of generalization.")
    subparsers = root.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(function.__name__, help=function.__doc__, description=function.__doc__)
        sub.set_defaults(command=function)
        return sub

    sub = command(commands.run)
    sub.add_argument(
        "submission", nargs="?", default=SAMPLE_SUBMISSION, help=f"{SUBMISSION_HELP} (default: the sample)"
    )
    _add_run_options(sub, "results")
    sub.add_argument("--limit", type=_whole(1), metavar="N", help="measure only each task's first N models")
    sub.add_argument(
        "--in-process", action="store_true", help="run in this process and let errors through, for a debugger"
    )

    sub = command(commands.score)
    sub.add_argument(
        "reference", type=Path, help="a folder with the tasks' model_configs.json, or a CSV of your own sweep"
    )
    sub.add_argument("predictions", type=Path, nargs="?", help="a folder of .predict files")
    sub.add_argument("--out", type=Path, metavar="DIR", help="also write the scores and a page here")
    sub.add_argument(
        "--hyperparameters", type=_names, default=[], metavar="A,B,C", help="the CSV's hyperparameter columns"
    )
    sub.add_argument("--measures", type=_names, default=[], metavar="A,B", help="the CSV's measure columns")
    sub.add_argument("--incomplete", action="store_true", help="score a CSV that is not a complete grid")

    sub = command(commands.compare)
    sub.add_argument("submissions", nargs="+", help=f"each {SUBMISSION_HELP}, or a finished run's folder")
    _add_run_options(sub, "results/compare")
    sub.add_argument("--seeds", type=_whole(1, 100), default=1, metavar="N", help="average over N seeds")

    _add_run_options(command(commands.reproduce), "results/reproduce", time_limit=math.inf)

    sub = command(commands.tune)
    _add_run_options(sub, "results/tune")
    sub.add_argument("--augmentations", type=_names, default=[], metavar="A,B+C", help="default: the paper's eight")

    command(commands.measures)

    sub = command(commands.measure)
    sub.add_argument("models", type=Path, nargs="+", metavar="MODEL", help="a .keras or .h5 file")
    sub.add_argument("--images", type=Path, required=True, metavar="FILE.npz", help="holds x_train and y_train")
    sub.add_argument("--measure", default="gap_estimate", metavar="NAME", help="default: %(default)s")
    _add_seed(sub)

    command(commands.init).add_argument("folder", type=Path)

    sub = command(commands.pack)
    sub.add_argument("submission", nargs="?", default=SAMPLE_SUBMISSION, help=SUBMISSION_HELP)
    sub.add_argument(
        "--out", type=Path, default=Path("submission.zip"), metavar="FILE.zip", help="default: %(default)s"
    )

    sub = command(commands.check)
    sub.add_argument("zip", type=Path)
    _add_data(sub)
    sub.add_argument("--python", metavar="PATH", help="the interpreter of the platform's runtime")

    sub = command(commands.bundle)
    _add_data(sub)
    sub.add_argument("--out", type=Path, default=Path("bundle.zip"), metavar="FILE.zip", help="default: %(default)s")
    sub.add_argument("--docker-image", metavar="NAME", help="default: TensorFlow's image of version 2.2")

    sub = command(commands.download)
    sub.add_argument("archive", choices=["public", "phase_one", "phase_two"])
    sub.add_argument("--out", type=Path, default=Path("data"), metavar="DIR", help="default: %(default)s")
    sub.add_argument("--mirror", metavar="URL", help="where the zips are, in place of Google's storage")

    sub = command(commands.validate)
    sub.add_argument("data", type=Path, nargs="?", default=SAMPLE_DATA)
    _add_jobs(sub)

    sub = command(commands.zoo)
    sub.add_argument("spec", help="a TOML file, or the name of a shipped one")
    sub.add_argument(
        "--images",
        type=Path,
        required=True,
        metavar="FILE.npz",
        help="holds x_train, y_train, x_test and y_test",
    )
    sub.add_argument("--out", type=Path, required=True, metavar="DIR")
    _add_jobs(sub)

    sub = command(commands.augmentations)
    _add_data(sub)
    sub.add_argument("--task", metavar="T", help="default: the first")
    sub.add_argument("--image", type=Path, metavar="FILE", help="a picture of your own, in place of the task's")
    sub.add_argument("--out", type=Path, default=Path("augmentations.png"), metavar="FILE", help="default: %(default)s")
    _add_seed(sub)
    return root


def _add_data(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "--data",
        type=Path,
        default=SAMPLE_DATA,
        metavar="DIR",
        help="a task, an archive or a folder of them (default: the sample data)",
    )


def _add_seed(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("--seed", type=_whole(0, 2**31 - 1), default=0, metavar="N", help="default: 0")


def _add_jobs(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "--jobs",
        type=_whole(1, 4096),
        metavar="N",
        help="workers (default: one a GPU, or one a core as memory allows)",
    )


def _add_run_options(sub: argparse.ArgumentParser, out: str, time_limit: float = 300) -> None:
    _add_data(sub)
    sub.add_argument("--out", type=Path, default=Path(out), metavar="DIR", help="default: %(default)s")
    sub.add_argument("--task", action="append", default=[], metavar="T", help="only this task; may be repeated")
    _add_seed(sub)
    _add_jobs(sub)
    sub.add_argument("--threads", type=_whole(1, 4096), default=1, metavar="N", help="for each worker (default: 1)")
    sub.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    sub.add_argument(
        "--time-limit",
        type=_limit,
        default=time_limit,
        metavar="S",
        help="seconds a model, pooled over a task, or none (default: %(default)s)",
    )
    sub.add_argument(
        "--timeout",
        type=_limit,
        metavar="S",
        help="seconds after which one model has hung (default: 10 time limits)",
    )
    sub.add_argument(
        "--memory",
        type=_limit,
        default=math.inf,
        metavar="GIB",
        help="for each worker (default: what the machine has)",
    )
    sub.set_defaults(limit=None, in_process=False)


def _whole(least: int, most: int = 10**9) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return int(text)

    return number


def _limit(text: str) -> float:
    try:
        if (limit := math.inf if text.lower() == "none" else float(text)) > 0:
            return limit
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("must be a positive number, or none")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
