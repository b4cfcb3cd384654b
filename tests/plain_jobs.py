"""Measures and models that need no TensorFlow, so that the runner can be tested in real workers, quickly."""

import contextlib
import os
from pathlib import Path

from pgdl_ingestion.runner.calls import checked_call
from pgdl_ingestion.runner.jobs import HarmlessMeasure, Identity, Loaded, ModelReference, ModelSet, latest_kept
from pgdl_ingestion.runner.loop import Order, run_models
from pgdl_ingestion.runner.machines import Framework
from pgdl_ingestion.runner.pools import ProcessPool
from pgdl_ingestion.runner.processes import Worker
from pgdl_ingestion.runner.read_watch import WATCH
from pgdl_ingestion.runner.store import open_store, store_path


def start():
    pass


def describe():
    return {"gpus": int(os.environ.get("PRETEND_GPUS", 0))}


class Number(ModelReference):
    framework = Framework(start, contextlib.nullcontext, describe)

    def __init__(self, number, files=()):
        self.number, self.files = number, files

    def identity(self):
        return Identity(self.number, self.files)

    def shared(self):
        return Loaded(self.number, None)

    def fresh(self, function):
        return self.shared()


class Script(HarmlessMeasure):
    """A file that defines `measure(n)`. It is watched as a submission is, but may share a worker."""

    def __init__(self, path):
        self.path, self.name = path, path.stem

    def identity(self):
        return Identity(str(self.path), [self.path])

    def function(self, model):
        return _load(self.path)

    def call(self, function, model, seed):
        with WATCH.running({}):
            return checked_call(lambda number, _: function(number), model.number, None)


@latest_kept
def _load(path):
    code, names = compile(path.read_text(), path, "exec"), {"HERE": path.parent}
    with WATCH.running({}):
        exec(code, names)
    return names["measure"]


def numbers(count=3, files=()):
    return ModelSet("task", {f"model_{n}": Number(n, files) for n in range(count)})


def workers(count=1, **environment):
    return ProcessPool([Worker(start, {"PYTHONPATH": str(Path(__file__).parent), **environment}) for _ in range(count)])


def run(out, *scripts, task=None, pool=None, progress=lambda *_: None, **order):
    """A run for each script."""
    store_path(out).parent.mkdir(parents=True, exist_ok=True)
    with open_store(out) as store:
        order = Order([Script(path) for path in scripts], [task or numbers()], **order)
        return run_models(order, store, pool or workers(), progress)
