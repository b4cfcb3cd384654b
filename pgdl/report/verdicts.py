"""Says which measure is best, and whether that is more than noise."""

import math
import statistics
from collections.abc import Sequence

from pgdl.stats.intervals import Interval
from pgdl_scoring.files import some

from .leaderboard import Entry, Leaderboard

SIGNIFICANT = 0.05


def verdict(board: Leaderboard) -> str:
    """By the score where it could be tested, and otherwise by tau. Empty if there is neither."""
    scored = [entry for entry in board.entries if entry.is_ranked]
    by_tau = _by_tau(sorted((e for e in board.entries if e.strength >= 0), key=lambda entry: -entry.strength))
    if not scored:
        return by_tau
    if math.isnan(scored[0].low):
        return f"{scored[0].name} scores highest, {100 * scored[0].mean:.2f}, but that lead was not tested. {by_tau}"
    return _by_score(*scored)


def _by_score(best: Entry, *others: Entry) -> str:
    score = f"{100 * best.mean:.2f}"
    # The best of many random measures scores more than one does.
    normal = statistics.NormalDist()
    stretch = normal.inv_cdf(SIGNIFICANT / (1 + len(others))) / normal.inv_cdf(SIGNIFICANT)
    luck = statistics.fmean(run.chance + stretch * (run.chance_95 - run.chance) for run, *_ in best.tasks.values())
    if best.mean <= luck:
        return f"No score is clearly above chance: {best.name} has {score}, and would need {100 * luck:.2f}."
    if not others:
        return f"{best.name} scores {score}, above the {100 * luck:.2f} that chance seldom passes."
    if rivals := [entry.name for entry in others if entry.p_against_best >= SIGNIFICANT]:
        return f"There is no clear winner: {best.name} scores highest, {score}, but is within noise of {some(rivals)}."
    return f"{best.name} is best, at {score}, and significantly ahead of every other score (p < {SIGNIFICANT})."


def _by_tau(entries: Sequence[Entry]) -> str:
    if not entries:
        return ""
    best, *others = entries
    tau = best.statistics["kendall_tau"]
    least, _ = _size(tau)
    if not least:
        return f"No tau is clearly above chance: the strongest, {tau.value:.2f} for {best.name}, could be 0."
    if not others:
        return f"{best.name} has a tau of {tau.value:.2f}, which is significantly different from 0."
    if rivals := [entry.name for entry in others if _size(entry.statistics["kendall_tau"])[1] >= least]:
        return (
            f"There is no clear winner by tau: {best.name} has the strongest, {tau.value:.2f}, but its 95% interval"
            f" overlaps that of {some(rivals)}."
        )
    return f"{best.name} is best by tau, at {tau.value:.2f}, and significantly so: its 95% interval overlaps no other."


def _size(tau: Interval) -> tuple[float, float]:
    """The bounds without the sign."""
    return max(0, tau.low, -tau.high), max(-tau.low, tau.high)
