"""A user's own measure: its options, as in `mine:sigma=0.1`, and the several numbers that it may return."""

import contextlib
import copy
import inspect
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from pgdl_ingestion.contract.runtime import import_tensorflow_quietly
from pgdl_ingestion.contract.user_code import UserCode
from pgdl_ingestion.files import FatalInputError, InputError
from pgdl_ingestion.runner.calls import Function
from pgdl_ingestion.runner.jobs import Identity, ModelReference
from pgdl_ingestion.runner.outcomes import Outcome
from pgdl_ingestion.runner.task_runs import TaskRun

from .measure_names import Option, parse_option

MAY_NEED_TENSORFLOW = re.compile(rb"(?m)^(import|from) .*tensorflow")


class OwnMeasure(UserCode):
    def __init__(self, folder: Path, name: str, options: Mapping[str, str]) -> None:
        super().__init__(folder, name)
        self._options = options

    def identity(self) -> Identity:
        settings, files = super().identity()
        return Identity([settings, sorted(self._options.items())], files)

    def function(self, model: ModelReference) -> Function:
        if "tensorflow" not in sys.modules and MAY_NEED_TENSORFLOW.search((self.folder / "complexity.py").read_bytes()):
            import_tensorflow_quietly()  # off the clock, and before its settings are noted
        return super().function(model)

    def keywords(self, function: Function, seed: int) -> dict[str, object]:
        parameters = list(inspect.signature(function).parameters.values())[2:]
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        ours = super().keywords(function, seed)
        known = {one.name: one for one in parameters if one.name not in ours and one.kind is not one.VAR_KEYWORD}
        try:
            for key in self._options:
                if key in ours or not (key in known or takes_any):
                    raise InputError(f"{self.name} has no option {key}; it takes {', '.join(known) or 'none'}")
            return ours | {key: _typed(key, text, known.get(key)) for key, text in self._options.items()}
        except InputError as error:
            raise FatalInputError(str(error)) from None


def _typed(key: str, text: str, parameter: inspect.Parameter | None) -> Option:
    """As its default is, or else as it is annotated, or else as it looks."""
    hints = (type(parameter.default), parameter.annotation) if parameter else ()
    kind = next((kind for hint in hints for kind in (bool, int, float, str) if hint in (kind, kind.__name__)), None)
    if kind in (int, None):
        with contextlib.suppress(ValueError):
            return int(text)
    if kind:
        return parse_option(f"the option {key}", text, 0.0 if kind is int else kind())  # sigma=1 may well be 0.5
    for example in (0.0, False):
        with contextlib.suppress(InputError):
            return parse_option(key, text, example)
    return text


def by_part(seeds: Sequence[Sequence[TaskRun]]) -> dict[str, list[list[TaskRun]]]:
    """One measure's runs, for each seed and task, as those of a measure for each number that it returns."""
    name = seeds[0][0].name
    outcomes = [run.outcomes[model] for runs in seeds for run in runs for model in run.values]
    parts = dict.fromkeys(part for outcome in outcomes for part in outcome.parts or ())
    if not parts:
        return {name: [list(runs) for runs in seeds]}
    return {f"{name}.{part}": [[_only(part, run) for run in runs] for runs in seeds] for part in parts}


def _only(part: str, whole: TaskRun) -> TaskRun:
    def of_part(outcome: Outcome) -> Outcome:
        if outcome.value is None:
            return outcome
        if part not in (outcome.parts or {}):
            return Outcome(error=f"the measure returned no {part} for this model, as it did for others")
        return outcome._replace(value=(outcome.parts or {})[part])

    run = copy.copy(whole)
    run.name, run.outcomes = f"{whole.name}.{part}", {model: of_part(one) for model, one in whole.outcomes.items()}
    return run
