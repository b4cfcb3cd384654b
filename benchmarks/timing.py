"""Times whole processes, with their children's peak memory: in all, and in brackets that of the largest."""

import contextlib
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

Command = Callable[[Path], Sequence[object]]  # of a new output folder
PGDL = [sys.executable, "-m", "pgdl"]


class Cost(NamedTuple):
    seconds: float
    gib: float
    largest_gib: float  # of one process

    def __str__(self) -> str:
        return f"{self.seconds:8.2f} s {self.gib:5.2f} GiB ({self.largest_gib:4.2f})"


def cost(command: Command, most_seconds: float = math.inf) -> Cost:
    """A command that is stopped after `most_seconds` has the cost up to then."""
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile() as log:
        start, peak, largest = time.perf_counter(), 0, 0
        process = subprocess.Popen(list(map(str, command(Path(out)))), stdout=log, stderr=log)
        while process.poll() is None and time.perf_counter() - start < most_seconds:
            with contextlib.suppress(psutil.NoSuchProcess):
                parent = psutil.Process(process.pid)
                sizes = [one.memory_info().rss for one in [parent, *parent.children(recursive=True)]]
                peak, largest = max(peak, sum(sizes)), max(largest, *sizes)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read().decode(errors="replace"))
        process.kill()
        process.wait()
        return Cost(time.perf_counter() - start, peak / 2**30, largest / 2**30)


def median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def race(title: str, ours: Mapping[str, Command], peer: Command | None, rounds: int) -> None:
    """Each of `ours` gets a row, beside the same runs of the peer."""
    costs = [[cost(command) for command in (*ours.values(), peer) if command] for _ in range(rounds)]
    medians = [median(side) for side in zip(*costs, strict=True)]
    for name, own in zip(ours, medians, strict=False):
        against = f"{medians[-1]} {medians[-1].seconds / own.seconds:6.1f}x" if peer else ""
        print(f"{f'{title} {name}':56}", own, against, flush=True)
