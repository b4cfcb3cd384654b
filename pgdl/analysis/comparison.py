"""Runs several measures on the same data, and ranks them."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pgdl.data.known import Known
from pgdl.report.comparison_page import Comparison, comparison_files, write_comparison
from pgdl.report.gallery import Series
from pgdl.report.leaderboard import Entry, Leaderboard
from pgdl.report.run_page import series_of
from pgdl.report.tables import Value, write_values
from pgdl.runs.rankings import Measured, direction, ranking_of, values_in
from pgdl.runs.running import score_runs, time_notes
from pgdl.runs.settings import Settings
from pgdl.runs.sources import Source
from pgdl.runs.tasks import Tasks, open_tasks
from pgdl.runs.workspaces import Workspace, workspace
from pgdl.stats.intervals import Interval
from pgdl.stats.replicates import Settings as Replicates
from pgdl_ingestion.files import InputError
from pgdl_ingestion.runner.results import reuse_notes
from pgdl_scoring.files import some
from pgdl_scoring.scores import TaskScore

from .finished_runs import FinishedRun, is_finished_run, read_finished_run


def compare(named: Mapping[str, Source], seeds: int, settings: Settings) -> Comparison:
    paths = {name: Path(source) for name, source in named.items() if not callable(source)}
    folders = {name: path for name, path in paths.items() if is_finished_run(path)}
    if settings.out.resolve() in [folder.resolve() for folder in folders.values()]:
        raise InputError(f"{settings.out} holds a run to compare, so write the comparison to another folder")
    tasks = open_tasks(settings)
    if folders or not tasks.table:
        tasks.require_scores()
    finished, notes = {}, []
    with workspace(settings, comparison_files(named, tasks.known), [*named.values(), settings.data]) as space:
        for name, folder in folders.items():
            finished[name] = read_finished_run(folder, tasks, space.store)
            if finished[name].is_unchecked:
                notes.append(f"{name} does not record which models it measured, so only their names were checked.")
        measures = space.measures({name: source for name, source in named.items() if name not in folders})
        return publish_comparison(space, tasks, space.run(measures, tasks.sets, seeds), finished, notes)


def publish_comparison(
    space: Workspace, tasks: Tasks, measured: Measured, finished: Mapping[str, FinishedRun], notes: list[str]
) -> Comparison:
    results = {name: [run.scores] for name, run in finished.items()}
    sufferers: dict[str, list[str]] = {}
    for name, by_seed in measured.items():
        scored = [score_runs(runs, tasks) for runs in by_seed]
        results[name] = [run.scores.tasks for run in scored]
        for problem in next((run.problems for run in scored if run.problems), []):
            sufferers.setdefault(problem, []).append(name)
        if tasks.table or tasks.unscored or space.settings.limit:
            notes = notes + scored[0].notes
        if not tasks.table:
            notes = notes + [f"{name}: {note}" for note in time_notes(by_seed[0], only_slow=True)]
        notes = notes + reuse_notes(by_seed[0])
    problems, notes = (
        [f"{', '.join(names)}: {problem}" for problem, names in sufferers.items()],
        list(dict.fromkeys(notes)),
    )
    leaderboard = rank(results, [task.name for task in tasks.sets])
    ranking = ranking_of(measured, *tasks.known.values()) if tasks.table and measured else None
    values = list(values_in(measured))
    series = [series_of(run)._replace(measure=name) for name, (runs, *_) in measured.items() for run in runs]
    for name, earlier in finished.items():
        for task, score in earlier.scores.items():
            if score.values is not None:
                series.append(Series(name, task, dict(zip(score.grid.ids, score.values.tolist(), strict=True))))
                values += series[-1].rows()
    turned = {name for name, (runs, *_) in measured.items() if direction(runs[0])[0]}
    turned |= {name for name, run in finished.items() if run.larger_is_better}
    leaderboard = _with_statistics(leaderboard, values, tasks.known, turned)
    if turned and leaderboard.has_results:
        notes.append(f"Negated for tau and the sign error, as larger means a smaller gap: {', '.join(sorted(turned))}.")
    comparison = Comparison(leaderboard, ranking, problems, notes)
    with space.output.publishing() as draft:
        title = f"measures compared on {some(list(tasks.known))}"
        write_comparison(title, comparison, series, tasks.known, draft, space.figure_cache)
        write_values(draft, values, tasks.known)
    return comparison


def _with_statistics(
    board: Leaderboard, values: Sequence[Value], known: Mapping[str, Known], turned: set[str]
) -> Leaderboard:
    """Tau orders the measures that have no score."""
    from pgdl.stats.summary import Summariser, averaged  # whose SciPy would slow every plain run

    summarisers = {task: Summariser(one.runs()) for task, one in known.items() if one.gaps}
    series: dict[tuple[str, str], dict[int, dict[str, float]]] = {}
    for name, repeat, task, model, value in values:
        series.setdefault((name, task), {}).setdefault(repeat, {})[model] = -value if name in turned else value

    def on(name: str, task: str) -> Mapping[str, Interval]:
        seeds = (
            [seed.get(model, math.nan) for model in known[task].gaps] for seed in series.get((name, task), {}).values()
        )
        return averaged([summarisers[task](np.array(seed)) for seed in seeds], independent=False)

    entries = []
    for entry in board.entries:
        each = [on(entry.name, task) for task in summarisers]
        entries.append(entry._replace(statistics=averaged(each, independent=True) if all(each) else {}))
    entries.sort(key=lambda entry: -entry.strength if math.isnan(entry.mean) else -math.inf)
    return Leaderboard(board.tasks, entries)


def rank(results: Mapping[str, Sequence[Mapping[str, TaskScore]]], tasks: Sequence[str]) -> Leaderboard:
    """`results` holds each measure's task scores for each seed."""
    in_time, out_of_time, incomplete = [], [], []
    for name, seeds in results.items():
        scored = {task: [seed[task] for seed in seeds] for task in tasks if all(task in seed for seed in seeds)}
        if len(scored) < len(tasks):
            incomplete.append(Entry(name, scored))
        elif any(run.values is None for runs in scored.values() for run in runs):
            out_of_time.append(Entry(name, scored, mean=0.0))
        else:
            by_seed = np.mean([[run.score for run in runs] for runs in scored.values()], 0)
            deviation = by_seed.std(ddof=1) if len(seeds) > 1 else math.nan
            in_time.append(Entry(name, scored, mean=by_seed.mean(), seed_deviation=deviation))
    ranked = with_spread(sorted(in_time, key=lambda entry: -entry.mean)) if in_time else []
    return Leaderboard(list(tasks), ranked + out_of_time + incomplete)


def with_spread(entries: list[Entry]) -> list[Entry]:
    from .uncertainty import spread  # whose SciPy would slow every plain run

    tasks = []
    for task, (first, *_) in entries[0].tasks.items():
        # A finished run has one seed, which stands for all.
        values = np.broadcast_arrays(*(np.array([run.values for run in entry.tasks[task]]) for entry in entries))
        replicates = Replicates(first.grid)
        tasks.append((replicates.grid, np.apply_along_axis(replicates.means, -1, np.array(values))))
    spreads = zip(entries, *spread(tasks, np.array([entry.mean for entry in entries])), strict=True)
    return [entry._replace(low=low, high=high, p_against_best=p) for entry, low, high, p in spreads]
