"""report.html for one run: the scoring program's tables, with charts, times and failures."""

from collections.abc import Mapping, Sequence

import numpy as np

from pgdl.data.known import Known
from pgdl_ingestion.runner.outcomes import Outcome
from pgdl_ingestion.runner.results import runtimes
from pgdl_ingestion.runner.task_runs import TaskRun
from pgdl_scoring import page
from pgdl_scoring.page import table, tag
from pgdl_scoring.scores import Scorer, Scores, TaskScore

from . import charts, estimates
from .penalties import Effects, read_effects
from .ranking import Ranking

Outcomes = Mapping[str, Outcome]


def run_report(
    runs: Sequence[TaskRun],
    seed: int,
    scores: Scores,
    notes: Sequence[str],
    scorers: Mapping[str, Scorer],
    known: Mapping[str, Known],
    ranking: Ranking | None,
) -> str:
    body = [charts.library()] if any(task.gaps for task in known.values()) else []
    body += [page.overview(scores)] if scores.tasks else []
    body += [tag("p", note) for note in notes]
    if ranking:
        body += ranking.section([] if scores.tasks else [runs[0].name])
    for run in runs:
        name = run.task.name
        outcomes = {model: run.outcomes[model] for model in run.models if model in run.outcomes}
        body.append(tag("h2", name))
        if task := scores.tasks.get(name):
            body += task_section(task, _augmentations(task, outcomes, scorers[name]))
        if not ranking:
            body += estimates.section(estimates.estimates_in([run]), known[name].gaps)
        body += _times_and_failures(outcomes)
    machines = [", ".join(f"{key} {value}" for key, value in runtime.items()) for runtime in runtimes(runs)]
    body += [tag("h2", "Run"), *(tag("p", line) for line in [f"Seed {seed}", *machines])]
    return page.document(f"pgdl: {runs[0].measure.name}", body)


def task_section(task: TaskScore, more_tables: Sequence[str] = ()) -> list[str]:
    if task.values is None:
        return [page.verdict(task)]
    tables = [*page.task_tables(task), *more_tables]
    return [page.verdict(task), charts.scatter(task.grid, task.values), page.columns(tables)]


def _augmentations(task: TaskScore, outcomes: Outcomes, scorer: Scorer) -> list[str]:
    if task.values is None or not (effects := read_effects([outcomes[model].details for model in task.grid.ids])):
        return []
    return [tag("h3", "Augmentations") + table(_augmentation_rows(effects, scorer))]


def _augmentation_rows(effects: Effects, scorer: Scorer) -> list[list[str]]:
    paid = effects.paid(effects.penalties)
    shares = paid.sum(1) / (paid.sum() or 1)
    columns = zip(effects.names, effects.penalties, shares, scorer.metric.score(-paid), strict=True)
    rows = [[name, f"{penalty:g}", f"{share:.1%}", f"{100 * alone:.2f}"] for name, penalty, share, alone in columns]
    return [["Name", "Penalty", "Share", "Score alone"], *rows]


def _times_and_failures(outcomes: Outcomes) -> list[str]:
    parts = []
    if seconds := {model: outcome.seconds for model, outcome in outcomes.items()}:
        slowest = max(seconds, key=seconds.__getitem__)
        times = f"{sum(seconds.values()):.1f} s in all; median {np.median(list(seconds.values())):.2f} s a model"
        parts.append(tag("p", f"Time: {times}; slowest {slowest}, {seconds[slowest]:.2f} s."))
    for model, outcome in outcomes.items():
        if outcome.error:
            parts += [tag("h3", f"{model} failed"), tag("pre", outcome.error)]
    return parts
