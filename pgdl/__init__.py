"""A harness for the challenge "Predicting Generalization in Deep Learning"."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import (
        GapEstimate,
        InputError,
        Monitor,
        ScoringError,
        Task,
        compare,
        estimate_gap,
        load_task,
        load_weights,
        measure,
        measure_files,
        run,
        score,
    )  # fmt: skip
    from .runs.keras_callback import KerasCallback

__all__ = [
    "GapEstimate", "InputError", "KerasCallback", "Monitor", "ScoringError", "Task", "compare", "estimate_gap",
    "load_task", "load_weights", "measure", "measure_files", "run", "score",
]  # fmt: skip


def __getattr__(name: str) -> object:
    """The API loads on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'pgdl' has no attribute {name!r}")
    return getattr(
        importlib.import_module(".runs.keras_callback" if name == "KerasCallback" else ".api", __name__), name
    )


def __dir__() -> list[str]:
    return __all__
