"""Searches the augmentations' penalties, and says how well the result carries over to an unseen task."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pgdl.platforms.packing import start_submission
from pgdl.report.penalties import Effects, read_effects
from pgdl.runs.built_ins import built_in_code
from pgdl.runs.running import score_runs
from pgdl.runs.settings import Settings
from pgdl.runs.tasks import open_tasks
from pgdl.runs.workspaces import workspace
from pgdl_ingestion.files import InputError
from pgdl_ingestion.runner.calls import Function
from pgdl_ingestion.runner.jobs import HarmlessMeasure, Identity, ModelReference
from pgdl_measures.catalogue import PENALTIES
from pgdl_scoring.metric import Metric

LEVELS = np.array([0, 1, 2, 3, 4, 6, 9, 12, 18, 24])
RANDOM_TRIES = 1000
CLIMBS = 5
PAPER = {name: third for name, (_, _, third) in PENALTIES.items()}
AUGMENTATIONS = [name for name in PAPER if "+" not in name] + ["style_transfer"]
TEMPLATE = """\
# Robustness to augmentations, with penalties from `pgdl tune`.

from pgdl_measures import augment
from pgdl_measures.robustness import robustness

PENALTIES = [
{rows}]


def complexity(model, dataset, *, seed=0):
    return robustness(model, dataset, PENALTIES, seed=seed)
"""

Evidence = tuple[Effects, Metric]


class Tuned(NamedTuple):
    penalties: dict[str, int]
    scores: dict[str, tuple[float, float, float | None]]  # by task: the paper's, fitted, and left out
    folder: Path


class Probe(HarmlessMeasure):
    """Robustness with every penalty at 1. Any other penalties can be scored from the details of its values."""

    name = "the augmentations"

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def identity(self) -> Identity:
        return Identity(["probe", self._names], built_in_code())

    def function(self, model: ModelReference) -> Function:
        from pgdl_measures import augment
        from pgdl_measures.robustness import robustness

        parts = [[getattr(augment, part) for part in name.split("+")] for name in self._names]
        return functools.partial(robustness, penalties=[(augment.compose(*steps), 1) for steps in parts])


def tune(names: Sequence[str], settings: Settings) -> Tuned:
    names, seed = list(dict.fromkeys(names or PAPER)), settings.seed
    if unknown := [part for name in names for part in name.split("+") if part not in AUGMENTATIONS]:
        raise InputError(f"{unknown[0]} is not one of the augmentations {', '.join(AUGMENTATIONS)}")
    data = open_tasks(settings)
    data.require_scores()
    with workspace(settings, writes=[], set_aside=False) as space:
        probe = Probe(names)
        (runs,) = space.run([probe], data.sets)[probe.name]
        if problems := score_runs(runs, data).problems:
            raise InputError("\n\n".join(problems))
        evidence = {}
        for run in runs:
            scorer = data.scorers[run.task.name]
            effects = read_effects([run.outcomes[model].details for model in scorer.grid.ids])
            assert effects
            evidence[run.task.name] = effects, scorer.metric
        paper = np.array([PAPER.get(name, 0) for name in names])
        fitted = search(list(evidence.values()), paper, seed)
        scores = {}
        for name, task in evidence.items():
            others = [other for other in evidence.values() if other is not task]
            left_out = float(mean_score([task], search(others, paper, seed))) if others else None
            scores[name] = float(mean_score([task], paper)), float(mean_score([task], fitted)), left_out
        penalties = dict(zip(names, fitted.tolist(), strict=True))
        return Tuned(penalties, scores, _write(submission_code(penalties), settings.out))


def mean_score(tasks: Sequence[Evidence], penalties: np.ndarray) -> np.ndarray:
    return np.asarray(np.mean([metric.score(effects.values(penalties)) for effects, metric in tasks], 0))


def search(tasks: Sequence[Evidence], start: np.ndarray, seed: int) -> np.ndarray:
    """Random penalties, then hill climbing from the best few. Never worse than `start`."""
    size = len(start)
    random = np.random.default_rng(seed)
    drawn = random.choice(LEVELS, (RANDOM_TRIES, size)) * (random.random((RANDOM_TRIES, size)) < 0.7)
    tries = np.vstack([start, drawn])
    tries = tries[tries.any(1)]
    summits = []
    for current in tries[np.argsort(-mean_score(tasks, tries), kind="stable")[:CLIMBS]]:
        while True:
            changed = [np.where(np.arange(size) == index, level, current) for index in range(size) for level in LEVELS]
            neighbours = np.array([current, *filter(np.any, changed)])
            best = int(mean_score(tasks, neighbours).round(12).argmax())
            if best == 0:
                break
            current = neighbours[best]
        summits.append(current)
    return np.asarray(summits[int(mean_score(tasks, np.array(summits)).argmax())])


def submission_code(penalties: dict[str, int]) -> str:
    rows = []
    for name, penalty in penalties.items():
        steps = ", ".join(f"augment.{part}" for part in name.split("+"))
        augmentation = f"augment.compose({steps})" if "+" in name else steps
        if penalty:
            rows.append(f"    ({augmentation}, {penalty}),\n")
    return TEMPLATE.format(rows="".join(rows))


def _write(code: str, out: Path) -> Path:
    """Into a new folder if the last one differs, since the user may have edited it."""
    folders = (out / ("submission" if number == 1 else f"submission_{number}") for number in itertools.count(1))
    files = (folder / "complexity.py" for folder in folders)
    file = next(file for file in files if not file.exists() or file.read_bytes() == code.encode())
    if not file.exists():
        start_submission(file.parent, code)
    return file.parent
