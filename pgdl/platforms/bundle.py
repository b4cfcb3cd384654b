"""Writes a Codabench competition bundle."""

import datetime
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import PIL.Image
import PIL.ImageDraw
import yaml

from pgdl.archives import NestedContents, output_zip, require_space, size_of, write_zip
from pgdl.data.tasks import Data, open_data
from pgdl.locations import SAMPLE_SUBMISSION
from pgdl_ingestion.files import InputError
from pgdl_ingestion.program import WHEELS
from pgdl_ingestion.runner.task_runs import SECONDS_PER_MODEL
from pgdl_scoring.scores import score_key

from .images import Image, fetch_wheels
from .packing import program_contents, write_submission

STARTUP_SECONDS = 600
DEFAULT_QUOTA = 15e9  # bytes for each user
LONGEST_KEY = 36  # of a leaderboard's column
PARTS = ("ingestion_program", "scoring_program", "input_data", "reference_data")
# pgdl submit looks for this sentence on a competition's pages.
PACKAGES_SENTENCE = "Besides TensorFlow 2.2, NumPy and SciPy, the packages of pgdl's bundle can be imported"
OVERVIEW = f"""\
# Predicting Generalization in Deep Learning

Submit a zip with `complexity.py` and `metadata` at its root. `complexity(model, dataset)` gets a trained Keras
model and its training set, and returns a number that should rank models by their generalization gap.

A task's score is the conditional mutual information between the two rankings, from 0 to 1. The leaderboard is
ordered by the mean over tasks, times 100. You have {SECONDS_PER_MODEL:.0f} seconds a model, pooled over each
task; past that, the mean is 0. The starting kit is a submission that works.
"""
TERMS = "A measure may use only the model and the training set that it is given.\n"


def write_bundle(root: Path, tasks: Sequence[str], out: Path, image: Image, vet: Callable[[int], None]) -> Data:
    """`vet` gets the size before anything is written."""
    with (
        output_zip(out, {"competition.yaml", "starting_kit.zip", "input_data.zip"}) as partial,
        tempfile.TemporaryDirectory() as scratch,
    ):
        data = open_data(root, tasks)
        data.require_references()
        _require_short_names(data)
        contents = _contents(data, image, Path(scratch))
        size = size_of(contents)
        vet(size)
        require_space(partial.parent, size)
        write_zip(partial, contents)
    return data


def over_quota(size: int, room: float = DEFAULT_QUOTA) -> str | None:
    """What to do, if a bundle does not fit. The server keeps it, and its unpacked parts too."""
    if 2 * size <= room:
        return None
    return (
        f"Codabench needs {2 * size / 1e9:.1f} GB of storage for this bundle, and has {room / 1e9:.1f} GB for you:"
        " choose fewer tasks with --task, or ask the server's administrators for a larger quota"
    )


def _require_short_names(data: Data) -> None:
    most = LONGEST_KEY - len(score_key(""))
    for task in data.tasks:
        if len(task.name) > most or task.name == "average":
            raise InputError(
                f"Codabench's leaderboard cannot have a column for {task.name}: give the task's folders another name,"
                f" of at most {most} characters"
            )


def _contents(data: Data, image: Image, scratch: Path) -> NestedContents:
    # Only these files, so that test shards and reference files stay out of a submission's reach.
    inputs = {
        f"{task.name}/{path.relative_to(task.folder)}": path
        for task in data.tasks
        for path in [*task.shards, *(path for model in task.models for path in task.model_files(model))]
    }
    wheels = {f"{WHEELS}/{path.name}": path for path in (fetch_wheels(scratch) if image.with_packages else [])}
    packages = f"\n{PACKAGES_SENTENCE}: matplotlib, pandas, Pillow, psutil, PyYAML and scikit-learn.\n"
    write_submission(SAMPLE_SUBMISSION, scratch / "starting_kit.zip")
    logo = PIL.Image.new("RGB", (256, 256), "#0072b2")
    PIL.ImageDraw.Draw(logo).text((128, 128), "PGDL", anchor="mm", font_size=84)
    logo.save(scratch / "logo.png")
    return {
        "ingestion_program.zip": {**program_contents("ingestion_program"), **wheels},
        "scoring_program.zip": program_contents("scoring_program"),
        "input_data.zip": inputs,
        "reference_data.zip": {f"{name}/model_configs.json": data.references[name] for name in data.scorers},
        "starting_kit.zip": scratch / "starting_kit.zip",
        "logo.png": scratch / "logo.png",
        "competition.yaml": yaml.safe_dump(_competition(data, image.name), sort_keys=False),
        "overview.md": OVERVIEW + (packages if wheels else ""),
        "terms.md": TERMS,
    }


def _competition(data: Data, docker_image: str) -> dict[str, object]:
    titles = {"average": "Average"} | {task.name: task.name for task in data.tasks}
    columns = [
        {
            "title": title,
            "key": score_key(name),
            "index": index,
            "sorting": "desc",
            "precision": 4 if index else 2,
        }
        for index, (name, title) in enumerate(titles.items())
    ]
    models = sum(len(task.models) for task in data.tasks)
    zips = {part: f"{part}.zip" for part in PARTS}
    phase = {
        "index": 0,
        "name": "Open",
        "description": "Every submission runs on every task.",
        "start": datetime.date(2020, 7, 15),
        "tasks": [0],
        "execution_time_limit": int(models * SECONDS_PER_MODEL) + STARTUP_SECONDS,
        "starting_kit": "starting_kit.zip",
    }
    return {
        "version": 2,
        "title": "Predicting Generalization in Deep Learning",
        "description": "Rank trained networks by their generalization gap, without test data.",
        "image": "logo.png",
        "terms": "terms.md",
        "docker_image": docker_image,
        "enable_detailed_results": True,
        "pages": [{"title": "Overview", "file": "overview.md"}],
        "tasks": [{"index": 0, "name": "PGDL", "description": f"{models} models", **zips}],
        "phases": [phase],
        "leaderboards": [{"title": "Results", "key": "results", "submission_rule": "Force_Best", "columns": columns}],
    }
