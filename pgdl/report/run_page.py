"""report.html for one run, and the files that it links to."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pgdl.data.known import Known
from pgdl.stats.replicates import Settings
from pgdl_ingestion.runner.outcomes import Outcome
from pgdl_ingestion.runner.results import runtimes
from pgdl_ingestion.runner.task_runs import TaskRun
from pgdl_scoring import page
from pgdl_scoring.files import write_text
from pgdl_scoring.page import table, tag
from pgdl_scoring.scores import Scorer, Scores, TaskScore, summary

from . import estimates
from .gallery import MOST_PLOTS, Gallery, Series
from .latex import LATEX, write_latex
from .penalties import Effects, read_effects
from .ranking import Ranking
from .tables import VALUES
from .text import downloads, failures, paragraphs

Outcomes = Mapping[str, Outcome]

MOST_ESTIMATES = 4000  # in all of a page's tables


class RunReport(NamedTuple):
    runs: Sequence[TaskRun]
    seed: int
    scores: Scores
    problems: Sequence[str]
    notes: Sequence[str]
    scorers: Mapping[str, Scorer]
    known: Mapping[str, Known]
    ranking: Ranking | None

    def write(self, out: Path, figure_cache: Path | None) -> None:
        gallery = Gallery([series_of(run) for run in self.runs], self.known, figure_cache)
        write_text(out / "report.html", page.document(f"pgdl: {self.runs[0].name}", self._body(gallery)))
        gallery.write_figures(out)
        if self.scores.tasks:
            write_latex(out, summary(self.scores))

    def _body(self, gallery: Gallery) -> list[str]:
        body = [page.overview(self.scores), downloads(LATEX, VALUES)] if self.scores.tasks else [downloads(VALUES)]
        body += [*paragraphs(self.notes), *failures(self.problems)]
        if self.ranking:
            body += self.ranking.section()
        for run in self.runs[:MOST_PLOTS]:
            body += self._section(run, gallery)
        machines = [", ".join(f"{key} {value}" for key, value in runtime.items()) for runtime in runtimes(self.runs)]
        return [*body, tag("h2", "Run"), *paragraphs([f"Seed {self.seed}", *machines]), *gallery.ending()]

    def _section(self, run: TaskRun, gallery: Gallery) -> list[str]:
        name, parts = run.task.name, gallery.scatter(run.name, run.task.name)
        if task := self.scores.tasks.get(name):
            tables = [*score_tables(task), *_augmentations(task, run.outcomes, self.scorers[name])]
            parts = [page.verdict(task), *parts, page.columns(tables)]
        if not self.ranking and sum(len(one.models) for one in self.runs) <= MOST_ESTIMATES:
            parts += estimates.section(estimates.estimates_in([run]), self.known[name].gaps)
        parts += _times({model: run.outcomes[model].seconds for model in run.values})
        return [tag("h2", name), *parts] if parts else []


def series_of(run: TaskRun) -> Series:
    return Series(run.name, run.task.name, run.values, estimates.estimates_in([run]))


def score_tables(task: TaskScore) -> list[str]:
    """As for the score, replicates are averaged."""
    if task.values is None:
        return []
    settings = Settings(task.grid)
    return page.task_tables(task._replace(grid=settings.grid, values=settings.means(task.values)))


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


def _times(seconds: Mapping[str, float]) -> list[str]:
    if not seconds:
        return []
    slowest = max(seconds, key=seconds.__getitem__)
    times = f"{sum(seconds.values()):.1f} s in all; median {np.median(list(seconds.values())):.2f} s a model"
    return [tag("p", f"Time: {times}; slowest {slowest}, {seconds[slowest]:.2f} s.")]
