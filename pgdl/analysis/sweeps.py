"""Ranks the measures of a table that holds their values."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from pgdl.data.known import ONLY_TASK
from pgdl.data.sweep import Sweep, SweepTask
from pgdl.report.gallery import Series
from pgdl.report.leaderboard import Entry, Leaderboard
from pgdl.stats.axes import places
from pgdl.stats.replicates import Settings
from pgdl_scoring.files import ScoringError
from pgdl_scoring.grid import make_grid
from pgdl_scoring.scores import Scorer, TaskScore

from .comparison import with_spread

THREADS = 2  # on the largest grids each takes 0.2 GB
NO_SCORE = "There is no 2020 score"
MOST_PAIRS_FOR_SPREAD = 2_000_000  # of settings, times the measures: the score's interval takes 200 rounds of them


class Scored(NamedTuple):
    scores: dict[str, TaskScore]  # by measure
    notes: list[str]
    is_comparable: bool = True


def rank_sweep(sweep: Sweep, incomplete: bool = False, test_size: int | None = None) -> tuple[Leaderboard, list[str]]:
    """With `incomplete`, a grid with holes is scored too."""
    from pgdl.stats.summary import Summariser, averaged  # whose SciPy would slow every other use of the API

    notes, scores, statistics = list(sweep.notes), {}, {}
    for name, task in sweep.tasks.items():
        scored = _scored(task, incomplete)
        notes += [note if name == ONLY_TASK else f"{name}: {note}" for note in scored.notes]
        scores[name if scored.is_comparable else f"{name} (not comparable)"] = scored.scores
        summariser = Summariser(task.runs, test_size)
        statistics[name] = {measure: summariser(values) for measure, values in task.measures.items()}
    entries = []
    for measure in dict.fromkeys(name for task in sweep.tasks.values() for name in task.measures):
        own = {task: [found[measure]] for task, found in scores.items() if measure in found}
        mean = float(np.mean([run.score for (run,) in own.values()])) if len(own) == len(scores) else math.nan
        each = [found[measure] for found in statistics.values() if measure in found]
        entries.append(Entry(measure, own, mean, statistics=averaged(each, independent=True)))
    ranked = sorted((entry for entry in entries if not math.isnan(entry.mean)), key=lambda entry: -entry.mean)
    pairs = sum(len(run.grid.ids) ** 2 for entry in ranked for (run,) in entry.tasks.values())
    if pairs > MOST_PAIRS_FOR_SPREAD:
        notes.append("The score has no interval: on so many settings it would take too long.")
    elif ranked:
        ranked = with_spread(ranked)
    others = sorted((entry for entry in entries if math.isnan(entry.mean)), key=lambda entry: -entry.strength)
    return Leaderboard(list(scores), ranked + others), notes


def series_in(sweep: Sweep) -> Iterator[Series]:
    for name, task in sweep.tasks.items():
        for measure, values in task.measures.items():
            pairs = zip(task.runs.ids, values.tolist(), strict=True)
            yield Series(measure, name, {model: value for model, value in pairs if not math.isnan(value)})


def _scored(task: SweepTask, incomplete: bool) -> Scored:
    settings = Settings(task.runs)
    grid, notes = settings.grid, []
    if settings.counts.max() > 1:
        notes.append(f"The {len(task.runs.ids)} runs are replicates of {len(grid.ids)} settings, and are averaged.")
    if ranges := places(grid):
        notes.append(f"Runs count as alike in {', '.join(ranges)} if they fall in the same part of the range.")
    defect = grid.defect()
    if defect and not incomplete:
        why = "this is a random search" if ranges else f"{defect}. To score it all the same, add --incomplete"
        return Scored({}, [*notes, f"{NO_SCORE}: {why}."])
    gaps = dict(zip(grid.ids, grid.gaps.tolist(), strict=True))
    current = {name: [task.known.columns[name][model] for model in grid.ids] for name in grid.axes}
    try:
        scorer = Scorer(make_grid(NO_SCORE, gaps, current, current))
    except ScoringError as error:
        return Scored({}, [*notes, f"{error}."])
    if defect:
        notes.append(f"NOT COMPARABLE with scores on complete grids: {defect}.")
    means = {name: settings.means(values) for name, values in task.measures.items()}
    complete = {name: values for name, values in means.items() if not np.isnan(values).any()}
    with ThreadPoolExecutor(THREADS) as pool:
        return Scored(dict(zip(complete, pool.map(scorer, complete.values()), strict=True)), notes, not defect)
