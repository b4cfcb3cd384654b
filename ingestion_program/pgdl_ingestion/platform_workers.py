"""Chooses the workers for the platform's ingestion."""

import os
from typing import Sequence

from pgdl_ingestion.contract.runtime import start_tensorflow, thread_environment
from pgdl_ingestion.runner.machines import may_have_gpu
from pgdl_ingestion.runner.processes import Worker
from pgdl_ingestion.task.folders import Task

SMALL_BYTES = 2**22  # of a model's weights, up to which a second thread gains little
MODELS_FOR_A_WORKER = 8  # fewer would not repay its start
BYTES_FOR_A_WORKER = 3 * 2**30
MOST_WORKERS = 8


def platform_workers(tasks: Sequence[Task], environment: "dict[str, str]") -> "list[Worker]":
    """Small models share out the cores. Large ones get one process with every core, as in 2020."""
    sizes = [(task.folder / model / "weights.hdf5").stat().st_size for task in tasks for model in task.models]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    count = min(cores, MOST_WORKERS, len(sizes) // MODELS_FOR_A_WORKER, memory // BYTES_FOR_A_WORKER)
    if count < 2 or max(sizes) > SMALL_BYTES or may_have_gpu():
        return [Worker(start_tensorflow, environment)]
    return [Worker(start_tensorflow, {**thread_environment(cores // count), **environment}) for _ in range(count)]
