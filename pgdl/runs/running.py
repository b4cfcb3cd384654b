"""Scores what is complete of one measure's runs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pgdl_ingestion.runner.results import describe_failures
from pgdl_ingestion.runner.task_runs import SECONDS_PER_MODEL, TaskRun
from pgdl_scoring.predictions import in_grid_order
from pgdl_scoring.scores import Scores

from .tasks import Tasks


class ScoredRun(NamedTuple):
    """One measure with one seed."""

    tasks: Sequence[TaskRun]
    scores: Scores
    notes: list[str]  # why a task or the average has no score

    @property
    def problems(self) -> list[str]:
        late = [
            f"{run.task.name} ran out of its time budget, so it and the average score 0."
            " Finished models are saved: leave out the time limit to go on."
            for run in self.tasks
            if run.exceeded
        ]
        return describe_failures(self.tasks) + late


def score_runs(runs: Sequence[TaskRun], data: Tasks) -> ScoredRun:
    tasks, notes = {}, []
    for run in runs:
        name, predictions = run.task.name, run.predictions()
        if run.abandoned:
            notes.append(f"{name} has no score: {run.abandoned}.")
        elif predictions is None:
            untried = len(run.models) - len(run.outcomes)
            rest = f", and {untried} were not tried" if untried else ""
            notes.append(f"{name} has no score: {len(run.failures)} of its {len(run.models)} models failed{rest}.")
        elif name in data.unscored:
            notes.append(f"{name} has no score: {data.unscored[name]}.")
        elif len(run.models) < len(run.task.models):
            notes.append(f"{name} has no score: the limit left out some of its {len(run.task.models)} models.")
        else:
            scorer = data.scorers[name]
            tasks[name] = scorer(in_grid_order(scorer.grid, predictions, name))
    unscored = [name for name in data.averaged if name not in tasks]
    if tasks and unscored:
        notes.append(f"There is no average without {', '.join(unscored)}.")
    scores = Scores(tasks, bool(tasks) and not unscored, math.fsum(run.seconds for run in runs))
    return ScoredRun(runs, scores, notes)


def time_notes(runs: Sequence[TaskRun], only_slow: bool = False) -> list[str]:
    """How each task's time compares with the competition's budget."""
    notes = []
    for run in runs:
        seconds = [outcome.seconds for outcome in run.outcomes.values() if outcome.value is not None]
        if not seconds or run.exceeded:
            continue
        mean = sum(seconds) / len(seconds)
        share = f"{mean / SECONDS_PER_MODEL:.1%} of the competition's budget of {SECONDS_PER_MODEL:.0f} s"
        note = f"{run.task.name} took {mean:.1f} s a model, {share}."
        if mean >= SECONDS_PER_MODEL:
            notes.append(f"{note} At this speed it would score 0 on the platform, where a large model has every core.")
        elif not only_slow:
            notes.append(note)
    return notes
