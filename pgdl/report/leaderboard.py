"""Shows a comparison: as a table, as CSV and as a page."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pgdl.data.known import ONLY_TASK
from pgdl.stats.intervals import Interval
from pgdl_scoring import page
from pgdl_scoring.files import write_text
from pgdl_scoring.page import tag
from pgdl_scoring.scores import TaskScore

from . import charts
from .ranking import Ranking
from .run_page import task_section
from .tables import VALUES, Value, write_csv

LEADERBOARD_FILES = ("leaderboard.csv", VALUES, "report.html")
TITLES = {
    "kendall_tau": "Tau",
    "granulated_tau": "Granulated",
    "sign_error": "Sign error",
    "worst_sign_error": "Worst",
    "added_r2": "Adds R2",
}
MOST_POINTS = 40_000  # in all of a page's plots, which keeps it under 10 MB
STATISTICS = (
    "Tau is Kendall's, between the measure and the gap. Granulated tau and the sign error, mean and worst, compare"
    " models that differ in one hyperparameter. Adds R2 is what the measure explains beyond the hyperparameters and the"
    " training accuracy, out of sample."
)
EXPLANATION = (
    "The interval is for the mean score that these grids would give on average if they were trained again; it says"
    " nothing of other tasks. A small p means that the measure is worse than the best on these grids."
)


class Entry(NamedTuple):
    """Scores are from 0 to 1, and NaN where there is none."""

    name: str
    tasks: dict[str, list[TaskScore]]  # one for each seed
    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan
    seed_deviation: float = math.nan
    p_against_best: float = math.nan
    statistics: Mapping[str, Interval] = {}

    @property
    def strength(self) -> float:
        """Orders the measures that have no score. As with the score, the direction does not count."""
        tau = self.statistics.get("kendall_tau", Interval()).value
        return -1 if math.isnan(tau) else abs(tau)

    def on(self, task: str) -> float:
        return float(np.mean([run.score for run in self.tasks[task]])) if task in self.tasks else math.nan


class Leaderboard(NamedTuple):
    tasks: list[str]
    entries: list[Entry]

    def statistics(self) -> list[str]:
        """Those that every leaderboard has, then those of single hyperparameters."""
        return list(dict.fromkeys([*TITLES, *(name for entry in self.entries for name in entry.statistics)]))

    def columns(self) -> list[str]:
        statistics = [name + end for name in self.statistics() for end in ("", "_low", "_high")]
        return ["measure", *self.tasks, "mean", "low", "high", "seed_sd", "p_against_best", *statistics]

    def numbers(self) -> list[list[float]]:
        """A row for each entry, with scores from 0 to 100."""
        rows, names = [], self.statistics()
        for entry in self.entries:
            scores = *map(entry.on, self.tasks), entry.mean, entry.low, entry.high, entry.seed_deviation
            statistics = [number for name in names for number in entry.statistics.get(name, Interval())]
            rows.append([*(100 * score for score in scores), entry.p_against_best, *statistics])
        return rows

    def table(self) -> list[list[str]]:
        rows = [["Measure", *self.tasks, "Mean", "95% interval", "Seed SD", "p vs best", *TITLES.values()]]
        chance = {task: runs[0].chance for entry in self.entries for task, runs in entry.tasks.items()}
        for entry in self.entries:
            scores = [shown(100 * score) or "-" * bool(chance) for score in (*map(entry.on, self.tasks), entry.mean)]
            interval = "" if math.isnan(entry.low) else f"{100 * entry.low:.1f} to {100 * entry.high:.1f}"
            p = "<0.001" if entry.p_against_best < 0.001 else shown(entry.p_against_best, 3)
            statistics = [shown(entry.statistics.get(name, Interval()).value) for name in TITLES]
            rows.append([entry.name, *scores, interval, shown(100 * entry.seed_deviation), p, *statistics])
        if chance:
            levels = [100 * chance.get(task, math.nan) for task in self.tasks]
            rows.append(["(chance)", *map(shown, [*levels, float(np.mean(levels))]), *[""] * (3 + len(TITLES))])
        used = [index for index in range(len(rows[0])) if any(row[index] for row in rows[1:])]
        repeated = len(self.tasks) + 1 if self.tasks == [ONLY_TASK] else None  # a mean of one
        return [[row[index] for index in used if index != repeated] for row in rows]

    def intervals(self, names: Mapping[str, str]) -> list[list[str]]:
        """A table of some statistics, given with their titles."""
        rows = [["Measure", *names.values()]]
        for entry in self.entries:
            found = (entry.statistics.get(name, Interval()) for name in names)
            rows.append(
                [
                    entry.name,
                    *("-" if math.isnan(one.value) else "{:z.2f} ({:z.2f} to {:z.2f})".format(*one) for one in found),
                ]
            )
        return rows

    @property
    def has_results(self) -> bool:
        return any(entry.tasks or entry.statistics for entry in self.entries)


def shown(number: float, decimals: int = 2) -> str:
    return "" if math.isnan(number) else f"{number:z.{decimals}f}"


def scored_values(name: str, tasks: Mapping[str, Sequence[TaskScore]]) -> Iterator[Value]:
    """For a measure that was not run here. Each task has a score for each seed."""
    for task, seeds in tasks.items():
        for repeat, run in enumerate(seeds):
            if run.values is not None:
                yield from (
                    Value(name, repeat, task, *item) for item in zip(run.grid.ids, run.values.tolist(), strict=True)
                )


def write_leaderboard(board: Leaderboard, out: Path, notes: Sequence[str], ranking: Ranking | None = None) -> None:
    rows = [[entry.name, *numbers] for entry, numbers in zip(board.entries, board.numbers(), strict=True)]
    write_csv(out / "leaderboard.csv", [board.columns(), *rows])
    write_text(out / "report.html", _page(board, notes, ranking))


def _page(board: Leaderboard, notes: Sequence[str], ranking: Ranking | None) -> str:
    body = [charts.library(), *(tag("pre", note) for note in notes)]
    if board.has_results:
        body.append(page.table(board.table()))
    if ranked := [entry for entry in board.entries if not math.isnan(entry.low)]:
        means, lows, highs = 100 * np.array([(entry.mean, entry.low, entry.high) for entry in ranked]).T
        body += [tag("p", EXPLANATION), charts.intervals([entry.name for entry in ranked], means, lows, highs)]
    if any(entry.statistics for entry in board.entries):
        body += [tag("h2", "Statistics, with 95% intervals"), tag("p", STATISTICS), page.table(board.intervals(TITLES))]
    if along := {name: name.partition(":")[2] for name in board.statistics() if name not in TITLES}:
        body += [tag("h3", "Granulated tau, by hyperparameter"), page.table(board.intervals(along))]
    if ranking:
        body += ranking.section([entry.name for entry in board.entries if not entry.tasks])
    points = 0
    for entry in board.entries:
        points += sum(runs[0].grid.codes.size for runs in entry.tasks.values())
        if points > MOST_POINTS:
            body.append(tag("p", f"To keep this page small, there are no plots from {entry.name} down. See {VALUES}."))
            break
        for task, runs in entry.tasks.items():
            seed = " (first seed)" if len(runs) > 1 else ""
            body += [
                tag("h2", entry.name if task == ONLY_TASK else f"{entry.name} on {task}{seed}"),
                *task_section(runs[0]),
            ]
    return page.document("pgdl: leaderboard", body)
