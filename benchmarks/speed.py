"""Times whole processes, ours and a peer's in alternation, and prints their ratios and peak memory.

PEER is a folder with the official ingestion_program/ and scoring_program/, and a folder of its authors' code for
each measure, named as ours is. They run on the Python of `make env-2020`.
"""

import argparse
import itertools
import json
import math
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from pgdl.locations import KIT, SAMPLE_DATA
from pgdl.platforms.packing import write_submission
from pgdl.runs.workers import default_jobs
from pgdl_ingestion.task.folders import Task, find_tasks

from .inputs import write_reference
from .timing import PGDL, Command, race

INGESTION = KIT / "ingestion_program/ingestion.py"


def race_measure(measure: str, task: Task, options: argparse.Namespace) -> None:
    python, program, code = sys.executable, KIT / "ingestion_program", Path(__file__).with_name("literal")
    if options.peer:
        python, program, code = options.python, options.peer / "ingestion_program", options.peer / measure
    has_peer = code.is_dir() if options.peer else measure == "augmentations_3"
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as folder:
        linked = Path(data, task.name)
        linked.mkdir()
        (linked / "dataset_1").symlink_to(task.folder / "dataset_1")
        for number, model in enumerate(task.models[:: options.every] * options.repeat):
            (linked / f"model_{number}").symlink_to(task.folder / model)
        ours: dict[str, Command] = {"": lambda out: [*PGDL, "run", measure, "--data", data, "--out", out]}
        if options.ingestion:
            write_submission(measure, packed := Path(folder, "measure.zip"))
            shutil.unpack_archive(packed, folder)
            ours["by ingestion.py"] = lambda out: [sys.executable, INGESTION, data, out, INGESTION.parent, folder]
        race(
            f"{measure} on {task.name}",
            ours,
            (lambda out: [python, program / "ingestion.py", data, out, program, code]) if has_peer else None,
            options.rounds,
        )


def race_scorer(sizes: list[int], with_peer: bool, options: argparse.Namespace) -> None:
    values = np.random.default_rng(1).random(math.prod(sizes))
    with tempfile.TemporaryDirectory() as folder:
        references, predictions = Path(folder, "ref"), Path(folder)
        write_reference(sizes, references / "task")
        (predictions / "task.predict").write_text(json.dumps({f"model_{m}": v for m, v in enumerate(values)}))

        def scorer(python: object, kit: Path) -> Command:
            return lambda out: [python, kit / "scoring_program/score.py", references, predictions, out]

        peer = scorer(options.python, options.peer) if options.peer and with_peer else None
        race(f"scoring {len(values):,} models", {"": scorer(sys.executable, KIT)}, peer, options.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--python", default=KIT / ".venv-2020/bin/python")
    parser.add_argument("--data", type=Path, default=SAMPLE_DATA)
    parser.add_argument("--measures", nargs="*", default=["augmentations_3"])
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth model")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="use each model N times")
    parser.add_argument("--rounds", type=int, default=1, help="report the median of this many")
    parser.add_argument("--ingestion", action="store_true", help="time the packed measure under ingestion.py too")
    parser.add_argument("--scoring", action="store_true", help="time the scorers too")
    options = parser.parse_args()
    if options.repeat > default_jobs(1) and any(name.startswith("augmentations") for name in options.measures):
        parser.error("a worker would reuse its passes for a repeated model: repeat at most once for each core")
    peer = "the 2020 kit with the authors' code" if options.peer else "a literal per-sample loop, NOT the 2020 kit"
    print(f"The peer is {peer}.\n{'':56} {'pgdl':>27} {'peer':>27}")
    for measure, task in itertools.product(options.measures, find_tasks(options.data)):
        race_measure(measure, task, options)
    if options.scoring:
        race_scorer([2, 2, 2, 2, 3, 4, 5], True, options)
        race_scorer([2, 2, 4, 4, 5, 5, 6], False, options)


if __name__ == "__main__":
    main()
