"""A built-in measure as the runner takes it."""

import functools
import sys
from pathlib import Path

from pgdl.locations import MEASURES_PACKAGE
from pgdl_ingestion.contract.runtime import import_tensorflow_quietly
from pgdl_ingestion.files import InputError
from pgdl_ingestion.runner.calls import Function
from pgdl_ingestion.runner.jobs import HarmlessMeasure, Identity, ModelReference
from pgdl_ingestion.runner.outcomes import Outcome
from pgdl_measures import Unsuitable
from pgdl_measures.catalogue import NEEDS_TENSORFLOW

from .measure_names import Choice

PACKAGE = Path(__file__).parents[1]


class BuiltIn(HarmlessMeasure):
    def __init__(self, choice: Choice, name: str) -> None:
        self.choice, self.name = choice, name

    def identity(self) -> Identity:
        return Identity([self.choice.name, sorted(self.choice.options.items())], built_in_code())

    def function(self, model: ModelReference) -> Function:
        return imported(self.choice)

    def call(self, function: Function, model: ModelReference, seed: int) -> Outcome:
        try:
            return super().call(function, model, seed)
        except Unsuitable as error:  # its one sentence says all, so it needs no traceback
            raise InputError(str(error)) from None


def imported(choice: Choice) -> Function:
    if choice.name in NEEDS_TENSORFLOW and "tensorflow" not in sys.modules:
        import_tensorflow_quietly()
    return choice.function()


@functools.cache
def built_in_code() -> list[Path]:
    """The measures, and what reads models and data for them."""
    return [*code_of(PACKAGE / "backends"), *code_of(PACKAGE / "data"), *code_of(MEASURES_PACKAGE)]


def code_of(package: Path) -> list[Path]:
    return sorted(package.rglob("*.py"))
