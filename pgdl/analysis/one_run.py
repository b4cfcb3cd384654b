"""Runs one measure over tasks, and writes the competition's files and the report."""

from typing import NamedTuple

from pgdl.report.comparison_page import Comparison
from pgdl.report.estimates import estimates_in, verdicts
from pgdl.report.figure_files import scatter_files
from pgdl.report.latex import LATEX
from pgdl.report.ranking import TAU, Ranking
from pgdl.report.run_page import RunReport
from pgdl.report.tables import VALUES, write_values
from pgdl.runs import sources
from pgdl.runs.rankings import Measured, ranking_of, values_in
from pgdl.runs.running import ScoredRun, score_runs, time_notes
from pgdl.runs.settings import Settings
from pgdl.runs.sources import Source
from pgdl.runs.tasks import Tasks, open_tasks
from pgdl.runs.workspaces import workspace
from pgdl_ingestion.files import InputError
from pgdl_ingestion.runner.results import result_names, write_results
from pgdl_scoring.scores import write_scores

from .comparison import publish_comparison


class OneRun(NamedTuple):
    scored: ScoredRun
    ranking: Ranking | None  # of a sweep's models
    notes: list[str]

    @property
    def problems(self) -> list[str]:
        return self.scored.problems


def run_one(source: Source, settings: Settings) -> tuple[OneRun | Comparison, Measured, Tasks]:
    """A measure that returns several numbers is reported as a comparison of them."""
    tasks, name = open_tasks(settings, any_grid=True), sources.label(source)
    writes = [*result_names(tasks.sets), "scores.txt", "scores.json", "report.html", VALUES, LATEX]
    writes += scatter_files([name], tasks.known)
    with workspace(settings, writes, [source, settings.data]) as space:
        measured = space.run(space.measures({name: source}), tasks.sets)
        if name not in measured:
            return publish_comparison(space, tasks, measured, {}, []), measured, tasks
        (runs,) = measured[name]
        if abandoned := runs[0].abandoned:
            raise InputError(abandoned)
        scored = score_runs(runs, tasks)
        ranking = ranking_of(measured, *tasks.known.values()) if tasks.table else None
        if ranking:
            notes = [*scored.notes, *(f"Tau with the gap: {tau:+.2f}. {TAU}" for tau in ranking.taus().values())]
        else:
            notes = scored.notes + time_notes(runs)
            for run in runs:
                notes += verdicts(run.task.name, estimates_in([run]), tasks.known[run.task.name].gaps)
        with space.output.publishing() as draft:
            write_results(runs, settings.seed, draft)
            if scored.scores.tasks:
                write_scores(scored.scores, draft)
            write_values(draft, values_in(measured), tasks.known)
            report = RunReport(
                runs, settings.seed, scored.scores, scored.problems, notes, tasks.scorers, tasks.known, ranking
            )
            report.write(draft, space.figure_cache)
    return OneRun(scored, ranking, notes), measured, tasks
