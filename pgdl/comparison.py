"""Runs several measures on the same data, and ranks them."""

import collections
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pgdl_ingestion.files import InputError
from pgdl_scoring.predictions import read_predictions
from pgdl_scoring.scores import TaskScore

from . import sources
from .data import Data
from .leaderboard import Leaderboard, Standing, write_leaderboard
from .running import Settings, workspace
from .sources import Source
from .uncertainty import spread


class Comparison(NamedTuple):
    leaderboard: Leaderboard
    problems: list[str]


def compare(named: Mapping[str, Source], seeds: Sequence[int], settings: Settings) -> Comparison:
    finished = {
        name: Path(source) for name, source in named.items() if not callable(source) and _is_finished_run(Path(source))
    }
    if settings.out.resolve() in [folder.resolve() for folder in finished.values()]:
        raise InputError(f"{settings.out} holds a run to compare, so write the comparison to another folder")
    with workspace(settings) as space:
        space.data.require_references()
        results = {name: [_read_run(folder, space.data)] for name, folder in finished.items()}
        to_run = {name: source for name, source in named.items() if name not in finished}
        problems = []
        for name, runs in zip(to_run, space.run(list(to_run.values()), seeds), strict=True):
            results[name] = [run.scores.tasks for run in runs]
            problems += [f"{name}: {problem}" for problem in next((run.problems for run in runs if run.problems), [])]
        leaderboard = rank({name: results[name] for name in named}, list(space.data.scorers))
        write_leaderboard(leaderboard, settings.out, problems)
    return Comparison(leaderboard, problems)


def with_names(submissions: Sequence[Source]) -> dict[str, Source]:
    """Each one's short name, or a longer one where two would be the same."""
    labels = [sources.label(source) for source in submissions]
    counts = collections.Counter(labels)
    return {
        label if counts[label] == 1 else f"{label} {index + 1}" if callable(source) else str(source): source
        for index, (label, source) in enumerate(zip(labels, submissions, strict=True))
    }


def rank(results: Mapping[str, Sequence[Mapping[str, TaskScore]]], tasks: Sequence[str]) -> Leaderboard:
    """`results` holds each measure's task scores for each seed."""
    standings = []
    for name, seeds in results.items():
        scored = {task: [seed[task] for seed in seeds] for task in tasks if all(task in seed for seed in seeds)}
        standings.append(Standing(name, scored))
    in_time = [
        s
        for s in standings
        if len(s.tasks) == len(tasks) and all(r.values is not None for runs in s.tasks.values() for r in runs)
    ]
    ranked = {
        s.name: s._replace(mean=0.0) for s in standings if len(s.tasks) == len(tasks)
    }  # out of time, unless replaced
    if in_time:
        by_seed = [np.mean([[run.score for run in runs] for runs in s.tasks.values()], 0) for s in in_time]
        seeds = max(map(len, by_seed))
        values = [
            (
                in_time[0].tasks[task][0].grid,
                np.array([[run.values for run in s.tasks[task]] * (seeds // len(s.tasks[task])) for s in in_time]),
            )
            for task in tasks
        ]
        means = np.array([scores.mean() for scores in by_seed])
        for standing, scores, low, high, p in zip(in_time, by_seed, *spread(values, means), strict=True):
            deviation = scores.std(ddof=1) if len(scores) > 1 else math.nan
            ranked[standing.name] = Standing(standing.name, standing.tasks, scores.mean(), low, high, deviation, p)
    unranked = [standing for standing in standings if standing.name not in ranked]
    return Leaderboard(list(tasks), sorted(ranked.values(), key=lambda standing: -standing.mean) + unranked)


def _is_finished_run(path: Path) -> bool:
    return path.is_dir() and not (path / "complexity.py").exists() and any(path.glob("*.predict"))


def _read_run(folder: Path, data: Data) -> dict[str, TaskScore]:
    return {
        name: scorer(read_predictions(folder / f"{name}.predict", scorer.grid)) for name, scorer in data.scorers.items()
    }
