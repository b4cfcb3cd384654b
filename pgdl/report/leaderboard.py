"""A comparison's results, and their tables."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pgdl.data.known import ONLY_TASK
from pgdl.stats.intervals import Interval
from pgdl_scoring.scores import TaskScore

TITLES = {
    "kendall_tau": "Tau",
    "granulated_tau": "Granulated",
    "sign_error": "Sign error",
    "worst_sign_error": "Worst",
    "added_r2": "Adds R2",
}
STATISTICS = (
    "Tau is Kendall's, between the measure and the gap. Granulated tau and the sign error, mean and worst, compare"
    " models that differ in one hyperparameter. Adds R2 is what the measure explains beyond the hyperparameters and the"
    " training accuracy, out of sample."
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
    def is_ranked(self) -> bool:
        """Whether it has a score on every task, and in time."""
        return not math.isnan(self.mean) and all(run.values is not None for runs in self.tasks.values() for run in runs)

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

    def table(self, titles: Mapping[str, str] = TITLES) -> list[list[str]]:
        rows = [["Measure", *self.tasks, "Mean", "95% interval", "Seed SD", "p vs best", *titles.values()]]
        chance = {task: runs[0].chance for entry in self.entries for task, runs in entry.tasks.items()}
        for entry in self.entries:
            scores = [shown(100 * score) or "-" * bool(chance) for score in (*map(entry.on, self.tasks), entry.mean)]
            interval = "" if math.isnan(entry.low) else f"{100 * entry.low:.1f} to {100 * entry.high:.1f}"
            p = "<0.001" if entry.p_against_best < 0.001 else shown(entry.p_against_best, 3)
            statistics = [shown(entry.statistics.get(name, Interval()).value) for name in titles]
            rows.append([entry.name, *scores, interval, shown(100 * entry.seed_deviation), p, *statistics])
        if chance:
            levels = [100 * chance.get(task, math.nan) for task in self.tasks]
            rows.append(["(chance)", *map(shown, [*levels, float(np.mean(levels))]), *[""] * (3 + len(titles))])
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
