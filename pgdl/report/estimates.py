"""Shows estimates of the gap with their intervals, and how they fare where the true gaps are known."""

import statistics
from collections.abc import Mapping, Sequence

from pgdl_ingestion.runner.task_runs import TaskRun
from pgdl_measures.gap.result import COVERAGE, GapEstimate, read_estimate

from .text import long_table

Estimates = Mapping[str, GapEstimate]  # by model

TITLES = [f"{COVERAGE:.0%} interval", "Est. test accuracy"]


def estimates_in(runs: Sequence[TaskRun]) -> dict[str, GapEstimate]:
    """The mean of one task's runs, for each model that all of them estimated."""
    found = [{model: read_estimate(run.outcomes[model].details) for model in run.values} for run in runs]
    complete = {model: [one[model] for one in found] for model in found[0] if all(one.get(model) for one in found)}
    return {model: GapEstimate(*map(statistics.fmean, zip(*each, strict=True))) for model, each in complete.items()}


def cells(estimate: GapEstimate | None) -> list[str]:
    return [f"{estimate.low:.1f} to {estimate.high:.1f}", f"{estimate.test_accuracy:.1f}%"] if estimate else ["-", "-"]


def verdicts(name: str, estimates: Estimates, gaps: Mapping[str, float]) -> list[str]:
    """A sentence, if there is anything to compare."""
    pairs = [(estimate, 100 * gaps[model]) for model, estimate in estimates.items() if model in gaps]
    if not pairs:
        return []
    error = statistics.fmean(abs(estimate.gap - gap) for estimate, gap in pairs)
    width = statistics.median(estimate.high - estimate.low for estimate, _ in pairs)
    held = sum(estimate.low <= gap <= estimate.high for estimate, gap in pairs)
    return [
        f"{name}: the estimates are {error:.1f} points off on average. Their {COVERAGE:.0%} intervals, typically"
        f" {width:.1f} wide, hold {held} of {len(pairs)} gaps."
    ]


def section(estimates: Estimates, gaps: Mapping[str, float]) -> list[str]:
    rows = [["Model", "Estimated gap", *TITLES, "Gap"]]
    for model, estimate in estimates.items():
        truth = f"{100 * gaps[model]:.1f}" if model in gaps else "-"
        rows.append([model, f"{estimate.gap:.1f}", *cells(estimate), truth])
    return [long_table(rows)] if estimates else []
