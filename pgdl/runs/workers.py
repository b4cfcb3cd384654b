"""Decides how many workers to run, and where."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

from pgdl_ingestion.contract.runtime import start_tensorflow, thread_environment
from pgdl_ingestion.runner.pools import InProcessPool, Pool, ProcessPool
from pgdl_ingestion.runner.processes import Worker

from . import gpus, memory
from .watching import GIB, WatchedWorker

MEMORY_PER_WORKER = 3 * GIB


class Resources(NamedTuple):
    jobs: int | None = None
    threads: int = 1
    memory: float = math.inf  # GiB for each worker
    scheduler: str | None = None
    in_process: bool = False
    prepare: Callable[[], object] = start_tensorflow  # runs first in each worker

    def worker(self, environment: dict[str, str]) -> Worker:
        environment = thread_environment(self.threads) | {"NVIDIA_TF32_OVERRIDE": "0"} | environment
        return WatchedWorker(self.prepare, environment, self.memory * GIB)

    def pool(self) -> Pool:
        if self.in_process:
            return InProcessPool(self.prepare)
        if self.scheduler:
            from .cluster import ClusterPool

            return ClusterPool(self.scheduler, self.jobs, functools.partial(self.worker, {}))
        candidates = gpus.candidate_gpus()
        if usable := gpus.usable_gpus(candidates, self.prepare):
            turns = itertools.islice(itertools.cycle(usable), self.jobs or len(usable))
            return ProcessPool([self.worker(gpus.gpu_environment(gpu)) for gpu in turns])
        # A framework would still try a card that has just failed its trial, unless it is hidden.
        environment = {"CUDA_VISIBLE_DEVICES": ""} if candidates else {}
        return ProcessPool([self.worker(environment) for _ in range(self.jobs or default_jobs(self.threads))])


def default_jobs(threads: int) -> int:
    from joblib import cpu_count  # which knows of containers' and schedulers' quotas

    return max(1, min(int(cpu_count()) // threads, memory.available() // MEMORY_PER_WORKER))
