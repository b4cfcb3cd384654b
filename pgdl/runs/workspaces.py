"""Runs any measures over any models, in an output folder."""

import contextlib
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from pgdl.report.terminal import progress_bar
from pgdl_ingestion.contract.runtime import start_tensorflow
from pgdl_ingestion.outputs import OutputFolder, output_folder
from pgdl_ingestion.runner.jobs import HarmlessMeasure, Measure, ModelReference, ModelSet
from pgdl_ingestion.runner.loop import Order, run_models
from pgdl_ingestion.runner.store import Store, open_store
from pgdl_ingestion.runner.task_runs import Limits, TaskRun

from . import sources
from .own_measures import by_part
from .own_models import ModelFile
from .settings import Settings
from .sources import Source
from .task_models import TaskModel
from .workers import Resources

TIMEOUT_IN_BUDGETS = 10


class Workspace:
    """An output folder that is ours for now."""

    def __init__(self, settings: Settings, output: OutputFolder, store: Store, set_aside: bool) -> None:
        self.settings, self.output, self.store = settings, output, store
        self._set_aside = set_aside

    @property
    def figure_cache(self) -> Path | None:
        return None if self.settings.no_figures else self.output.private

    def measures(self, named: Mapping[str, Source]) -> list[Measure]:
        scratch = self.output.private.resolve() / "submissions"  # where a cluster's workers can see it
        shutil.rmtree(scratch, ignore_errors=True)
        return [sources.to_measure(source, name, scratch) for name, source in named.items()]

    def run(
        self, measures: Sequence[Measure], tasks: Sequence[ModelSet], seeds: int = 1
    ) -> dict[str, list[list[TaskRun]]]:
        """For each number that the measures return and each seed, a run on each task."""
        settings, first = self.settings, next(iter(tasks[0].models.values()))
        is_own = isinstance(first, ModelFile)
        timeout = settings.timeout or TIMEOUT_IN_BUDGETS * settings.time_limit
        limits = Limits(settings.time_limit, timeout, settings.limit, stop_early=not is_own)
        resources = Resources(settings.jobs, settings.threads, settings.memory, settings.scheduler, settings.in_process)
        groups: dict[object, list[Measure]] = {}
        for measure in measures:
            groups.setdefault(measure.company(), []).append(measure)
        models = sum(len(list(task.models)[: settings.limit]) for task in tasks)
        results: dict[Measure, list[list[TaskRun]]] = {measure: [] for measure in measures}
        # A bar would draw over a debugger's prompt.
        with contextlib.nullcontext(lambda *_: None) if settings.in_process else progress_bar("Measuring") as bar:

            def progress(done: int, _: int) -> None:
                bar(models * sum(map(len, results.values())) + done, models * seeds * len(measures))

            for group in groups.values():
                # One seed at a time, so that a worker keeps only one seed's images in memory.
                for seed in range(settings.seed, settings.seed + seeds):
                    pool = resources._replace(prepare=_start_for(group[0], first)).pool()
                    # Reaching a cluster is a task's last check. Only the workers can check a user's own models.
                    if self._set_aside and not is_own:
                        self.output.set_aside()
                    runs = run_models(Order(group, tasks, seed, limits, settings.fresh), self.store, pool, progress)
                    for measure in group:
                        results[measure].append([run for run in runs if run.measure is measure])
        if isinstance(first, ModelFile):
            first.common.require_unchanged()
        return {name: runs for by_seed in results.values() for name, runs in by_part(by_seed).items()}


def _start_for(measure: Measure, model: ModelReference) -> Callable[[], None]:
    """A submission always gets Keras, whose import must not count against its time."""
    is_submission = isinstance(model, TaskModel) and not isinstance(measure, HarmlessMeasure)
    return start_tensorflow if is_submission else model.framework.start


@contextlib.contextmanager
def workspace(
    settings: Settings, writes: Sequence[str], inputs: Sequence[Source] = (), set_aside: bool = True
) -> Iterator[Workspace]:
    """Refuses unless the results named in `writes` can be written without loss.

    With `set_aside`, the last results go when measuring starts, so that an interrupted run shows none.
    """
    with output_folder(settings.out, writes, sources.paths(inputs)) as output, open_store(settings.out) as store:
        yield Workspace(settings, output, store, set_aside)
