"""Places to run calls: child processes, or this process."""

import abc
import math
import os
import queue
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Callable, Sequence, TypeVar

from .jobs import LEFTOVERS
from .machines import Framework, Machine, describe_machine, may_have_gpu, this_machine
from .processes import OutOfMemory, Worker

Argument = TypeVar("Argument")
Result = TypeVar("Result")


class Pool(abc.ABC):
    """Runs `size` calls at a time. A future raises `WorkerLost` if its call crashed or overran."""

    size = 1
    catches_errors = True

    @abc.abstractmethod
    def submit(
        self, function: Callable[[Argument], Result], argument: Argument, timeout: float
    ) -> "Future[Result]": ...

    def machine(self, framework: Framework) -> Machine:
        """Where the calls will be computed."""
        return self.submit(this_machine, framework, math.inf).result()

    def close(self) -> None:  # noqa: B027
        """Abandon the calls that are under way."""


class ProcessPool(Pool):
    def __init__(self, workers: Sequence[Worker]) -> None:
        self.size = len(workers)
        self._workers = workers
        self._threads = ThreadPoolExecutor(self.size)
        self._turnstile = threading.Lock()
        self._idle: "queue.LifoQueue[Worker]" = queue.LifoQueue()
        for worker in workers:
            self._idle.put(worker)

    def submit(self, function: Callable[[Argument], Result], argument: Argument, timeout: float) -> "Future[Result]":
        def call_holding(count: int) -> Result:
            with self._turnstile:
                held = [self._idle.get() for _ in range(count)]
            try:
                for worker in held[1:]:
                    worker.stop()
                result: Result = held[0].call(function, argument, timeout=timeout)
                return result
            finally:
                for worker in held:
                    self._idle.put(worker)

        def call() -> Result:
            try:
                return call_holding(1)
            except OutOfMemory:
                if self.size == 1:
                    raise
                return call_holding(self.size)  # it may fit with the machine to itself

        return self._threads.submit(call)

    def machine(self, framework: Framework) -> Machine:
        """Only a worker can tell whether it uses a GPU. Otherwise none need start, and a finished run stays quick."""
        if may_have_gpu():
            return super().machine(framework)
        return describe_machine({**os.environ, **self._workers[0].environment}, "cpu")

    def close(self) -> None:
        for worker in self._workers:
            worker.retire()
        self._threads.shutdown()


class InProcessPool(Pool):
    """For debuggers. It cannot interrupt a call, so the timeout is not applied."""

    catches_errors = False

    def __init__(self, prepare: Callable[[], object]) -> None:
        self._environment, self._prepare = dict(os.environ), prepare

    def submit(self, function: Callable[[Argument], Result], argument: Argument, timeout: float) -> "Future[Result]":
        self._prepare()
        future: "Future[Result]" = Future()
        future.set_result(function(argument))
        return future

    def close(self) -> None:
        LEFTOVERS.close()
        for name in os.environ.keys() - self._environment.keys():
            del os.environ[name]
        os.environ.update(self._environment)
