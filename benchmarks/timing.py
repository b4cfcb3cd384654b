"""Times whole processes, with their children's peak memory."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

Command = Callable[[Path], Sequence[object]]  # of a new output folder
PGDL = [sys.executable, "-m", "pgdl"]


class Cost(NamedTuple):
    seconds: float
    gib: float

    def __str__(self) -> str:
        return f"{self.seconds:8.2f} s {self.gib:5.2f} GiB"


def cost(command: Command) -> Cost:
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile() as log:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, command(Path(out)))), stdout=log, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                parent = psutil.Process(process.pid)
                peak = max(peak, sum(one.memory_info().rss for one in [parent, *parent.children(recursive=True)]))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read().decode(errors="replace"))
        return Cost(time.perf_counter() - start, peak / 2**30)


def median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def race(title: str, ours: Command, peer: Command | None, rounds: int) -> None:
    costs = [[cost(command) for command in (ours, peer) if command] for _ in range(rounds)]
    medians = [median(side) for side in zip(*costs, strict=True)]
    ratio = f"{medians[1].seconds / medians[0].seconds:6.1f}x" if peer else ""
    print(f"{title:44}", *medians, ratio, flush=True)
