"""Scores tasks, and writes the files that the platforms read."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .files import ScoringError, write_text
from .grid import Grid
from .metric import Metric
from .predictions import read_predictions
from .reference import FILE_NAME, find_references, read_reference
from .statistics import MIN_SHUFFLES_FOR_P, p_value, shuffled_scores


class TaskScore(NamedTuple):
    grid: Grid
    values: "np.ndarray | None"  # None if the task ran out of time
    pair_scores: "dict[tuple[str, str], float]"
    chance: float
    chance_95: float
    p_value: "float | None"
    shuffles: int

    @property
    def score(self) -> float:
        return min(self.pair_scores.values(), default=0.0)


class Scores(NamedTuple):
    tasks: "dict[str, TaskScore]"
    complete: bool = True  # whether these are all of the reference's tasks
    seconds: float = 0.0

    @property
    def average(self) -> "float | None":
        """From 0 to 100."""
        if not self.complete:
            return None
        if any(task.values is None for task in self.tasks.values()):
            return 0.0
        return 100 * sum(task.score for task in self.tasks.values()) / len(self.tasks)


class Scorer:
    """Scores any number of measures on one grid."""

    def __init__(self, grid: Grid, metric: "Metric | None" = None) -> None:
        self.grid = grid
        self.metric = metric or Metric(grid)
        self._by_chance = shuffled_scores(self.metric, np.arange(len(grid.ids)))

    def __call__(self, values: "np.ndarray | None") -> TaskScore:
        chance = float(self._by_chance.mean()), float(np.percentile(self._by_chance, 95))
        if values is None:
            return TaskScore(self.grid, None, {}, *chance, None, 0)
        pair_scores = dict(zip(self.metric.pairs, self.metric.pair_scores(values).tolist()))
        has_ties = len(set(values.tolist())) < len(values)
        shuffled = (
            shuffled_scores(self.metric, values)
            if has_ties and len(self._by_chance) >= MIN_SHUFFLES_FOR_P
            else self._by_chance
        )
        p = p_value(min(pair_scores.values()), shuffled)
        return TaskScore(self.grid, values, pair_scores, *chance, p, len(shuffled))


def score_folders(reference: Path, predictions: Path) -> Scores:
    """Score every task of the reference, or none."""
    grids = {task: read_reference(path) for task, path in find_references(reference).items()}
    if not grids:
        raise ScoringError(f"found no {FILE_NAME} in {reference}")
    if not predictions.is_dir():
        raise ScoringError(f"{predictions} is not a folder of .predict files")
    values = {task: read_predictions(predictions / f"{task}.predict", grid) for task, grid in grids.items()}
    return Scores({task: Scorer(grid)(values[task]) for task, grid in grids.items()})


def score_key(task: str) -> str:
    return f"task_{task}_score"


def write_scores(scores: Scores, out: Path) -> None:
    if "average" in scores.tasks:
        raise ScoringError(f"a task named average would share the key {score_key('average')}: rename it")
    keys = {score_key(name): task.score for name, task in scores.tasks.items()}
    if scores.average is not None:
        keys[score_key("average")] = scores.average
    keys["Duration"] = scores.seconds
    write_text(out / "scores.txt", "".join(f"{key}: {value:.12f}\n" for key, value in keys.items()))
    write_text(out / "scores.json", json.dumps({key: round(value, 12) for key, value in keys.items()}, indent=1))


def summary(scores: Scores) -> "list[list[str]]":
    """A table for people, with its header."""
    rows = [["Task", "Models", "Score", "Chance", "Chance 95%"]]
    for name, task in scores.tasks.items():
        score = "0 (out of time)" if task.values is None else f"{100 * task.score:.2f}"
        rows.append([name, str(len(task.grid.ids)), score, f"{100 * task.chance:.2f}", f"{100 * task.chance_95:.2f}"])
    if scores.average is not None:
        chance = 100 * sum(task.chance for task in scores.tasks.values()) / len(scores.tasks)
        rows.append(["Average", "", f"{scores.average:.2f}", f"{chance:.2f}", ""])
    return rows


def as_text(rows: "list[list[str]]") -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    padded = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows]
    return "\n".join("  ".join(row).rstrip() for row in padded)
