"""From runs to what the reports show of each model."""

import statistics
from collections.abc import Iterator, Mapping, Sequence

from pgdl.data.known import Known
from pgdl.report.estimates import estimates_in
from pgdl.report.penalties import read_effects
from pgdl.report.ranking import Column, Ranking
from pgdl.report.tables import Value
from pgdl_ingestion.runner.task_runs import TaskRun
from pgdl_measures.catalogue import LARGER_IS_BETTER

from .built_ins import BuiltIn

Measured = Mapping[str, Sequence[Sequence[TaskRun]]]  # by measure, then seed, then task


def values_in(measured: Measured) -> Iterator[Value]:
    for name, seeds in measured.items():
        for repeat, runs in enumerate(seeds):
            yield from (Value(name, repeat, run.task.name, *item) for run in runs for item in run.values.items())


def ranking_of(measured: Measured, known: Known) -> Ranking:
    """For runs on one task. A model's value is the mean over the seeds."""
    columns = []
    about: dict[str, dict[str, object]] = {}
    for name, seeds in measured.items():
        (first,), all_values = seeds[0], [run.values for (run,) in seeds]
        models = [model for model in first.values if all(model in values for values in all_values)]
        means = {model: statistics.fmean(values[model] for values in all_values) for model in models}
        columns.append(Column(name, means, *direction(first), estimates_in([run for (run,) in seeds])))
        about |= {model: first.outcomes[model].about or {} for model in models}
    return Ranking(columns, about, known)


def direction(run: TaskRun) -> tuple[bool, bool]:
    """Whether larger values mean smaller gaps, and whether that is known."""
    if isinstance(run.measure, BuiltIn):
        return run.measure.choice.name in LARGER_IS_BETTER, True
    if estimates_in([run]):
        return False, True
    is_robustness = read_effects([run.outcomes[model].details for model in run.values]) is not None
    return is_robustness, is_robustness
