"""Finds and reads the tasks' model_configs.json."""

import re
from pathlib import Path
from typing import Iterator, NamedTuple

import numpy as np

from .files import ScoringError, finite_number, read_models
from .grid import Grid, make_grid

FILE_NAME = "model_configs.json"
SEARCH_DEPTH = 4


def find_references(root: Path) -> "dict[str, Path]":
    """Each task's file, from a task's folder, an archive, or a folder of archives."""
    if not root.exists():
        raise ScoringError(f"{root} does not exist")
    root = root.resolve() if root.name in ("", "..", FILE_NAME) else root
    found: "dict[str, Path]" = {}
    for path in [root] if root.is_file() else _search(root, SEARCH_DEPTH):
        task = path.parent.name
        if task in found:
            raise ScoringError(f"two tasks are named {task}: {found[task]} and {path}")
        if re.search(r"[:\n]", task):
            raise ScoringError(f"{path.parent}: scores.txt cannot hold a task whose name has a colon")
        found[task] = path
    return found


def _search(folder: Path, depth: int) -> Iterator[Path]:
    if (folder / FILE_NAME).exists():
        yield folder / FILE_NAME
    elif depth and not (folder / "dataset_1").is_dir():
        children = [p for p in sorted(folder.iterdir()) if p.is_dir() and not p.name.startswith((".", "__MACOSX"))]
        below = {child: list(_search(child, depth - 1)) for child in children}
        beside_tasks = any(child / FILE_NAME in paths for child, paths in below.items())
        for child, paths in below.items():
            # A task that has lost its file must be an error, never one task fewer in the average.
            is_task = folder.name in ("reference_data", "ref") or (child / "dataset_1").is_dir()
            yield from paths or ([child / FILE_NAME] if beside_tasks and is_task else [])


class _Content(NamedTuple):
    gaps: "dict[str, float]"
    possible: "dict[str, list[object]]"
    current: "dict[str, list[object]]"  # each hyperparameter's value for each model of `gaps`
    train_accuracies: "list[float]"


def read_reference(path: Path) -> Grid:
    gaps, possible, current, train_accuracies = _read(path)
    grid = make_grid(str(path), gaps, possible, current)._replace(train_accuracies=np.array(train_accuracies))
    defect = grid.defect()
    if defect:
        raise ScoringError(f"{path}: {defect}")
    return grid


def read_gaps(path: Path) -> "dict[str, float]":
    """Whether or not the models make a grid."""
    return _read(path).gaps


def require_agreement(first: Path, second: Path) -> None:
    """Two files for one task must say the same, since nothing tells which is right."""
    if first != second and read_models(first) != read_models(second):
        raise ScoringError(f"{first} and {second} describe the same task, and disagree: remove the wrong one")


def _read(path: Path) -> _Content:
    gaps: "dict[str, float]" = {}
    possible: "dict[str, list[object]]" = {}
    current: "dict[str, list[object]]" = {}
    train_accuracies = []
    for model, entry in read_models(path).items():
        try:
            train, test = (
                finite_number(entry["metrics"][key], f"{path}: {key} of {model}") for key in ("train_acc", "test_acc")
            )
            if not gaps:
                possible = {name: list(axis["possible_values"]) for name, axis in entry["hparams"].items()}
            if set(entry["hparams"]) != set(possible):
                raise ScoringError(f"{path}: {model} and {next(iter(gaps))} have different hyperparameters")
            for name, axis in entry["hparams"].items():
                current.setdefault(name, []).append(axis["current_value"])
        except KeyError as error:
            raise ScoringError(f"{path}: {model} lacks {error}") from None
        except (TypeError, AttributeError):
            raise ScoringError(f'{path}: {model} must hold the objects "hparams" and "metrics"') from None
        gaps[model] = train - test
        train_accuracies.append(train)
    return _Content(gaps, possible, current, train_accuracies)
