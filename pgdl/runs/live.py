"""Measures a model in this process."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from pgdl.backends.model_files import load_model_file
from pgdl.backends.own_models import Prepared, prepare
from pgdl.backends.reading import Reading
from pgdl.data.own_data import OwnData
from pgdl.data.random_states import random_state_kept
from pgdl_ingestion.contract.user_code import import_complexity
from pgdl_ingestion.files import InputError
from pgdl_ingestion.runner.calls import Function, checked_call
from pgdl_ingestion.runner.jobs import LEFTOVERS
from pgdl_ingestion.runner.outcomes import Outcome
from pgdl_measures import Unsuitable

from . import measure_names, sources
from .built_ins import imported
from .frameworks import full_precision
from .own_measures import OwnMeasure
from .settings import from_keywords
from .sources import Source

Value = float | dict[str, float]


class UnsuitableInput(InputError, Unsuitable):
    """Can be caught as either."""


@contextlib.contextmanager
def opened(source: Source, options: Mapping[str, object]) -> Iterator[Function]:
    """The measure, as a function of a model and a dataset."""
    if callable(source):
        yield functools.partial(source, **options)
        return
    others = {name: value for name, value in options.items() if name != "seed"}
    seed = from_keywords({"seed": options.get("seed")}).seed
    if sources.is_builtin(source):
        yield functools.partial(imported(measure_names.choose(str(source), others)), seed=seed)
        return
    with tempfile.TemporaryDirectory() as scratch, LEFTOVERS:
        measure = sources.to_measure(source, sources.label(source), Path(scratch))
        assert isinstance(measure, OwnMeasure)
        function = import_complexity(measure.folder)
        yield functools.partial(function, **(measure.keywords(function, seed) | others))


def prepare_live(model: object, data: OwnData, reading: Reading) -> Prepared:
    is_file = isinstance(model, str | os.PathLike)
    model = load_model_file(Path(model)) if isinstance(model, str | os.PathLike) else model
    with _undisturbed():
        return prepare(model, data, reading, is_ours=is_file)


def outcome_of(function: Function, prepared: Prepared) -> Outcome:
    with _undisturbed():
        return checked_call(function, *prepared.arguments_for(function))


def value_of(outcome: Outcome) -> Value:
    assert outcome.value is not None
    return outcome.parts or outcome.value


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    try:
        with random_state_kept(), full_precision():
            yield
    except Unsuitable as error:
        raise UnsuitableInput(str(error)) from None
