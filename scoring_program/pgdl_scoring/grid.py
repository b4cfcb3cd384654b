"""A task's models: their gaps, and where each stands on the grid of hyperparameters."""

import collections
import itertools
import json
import math
from typing import Mapping, NamedTuple, Sequence

import numpy as np

from .files import ScoringError

MAX_HYPERPARAMETERS = 32


class Grid(NamedTuple):
    source: str
    ids: "list[str]"
    gaps: "np.ndarray"
    axes: "dict[str, list[str]]"  # each hyperparameter's values
    codes: "np.ndarray"  # (models, hyperparameters): positions in `axes`
    train_accuracies: "np.ndarray | None" = None

    def describe(self, codes: Sequence[int]) -> str:
        return ", ".join(f"{name}={values[code]}" for (name, values), code in zip(self.axes.items(), codes))

    def defect(self) -> "str | None":
        """What keeps this from being a complete grid without duplicates."""
        models = collections.defaultdict(list)
        for model, codes in zip(self.ids, self.codes.tolist()):
            models[tuple(codes)].append(model)
        for point, alike in models.items():
            if len(alike) > 1:
                return f"{alike[0]} and {alike[1]} both have {self.describe(point)}"
        for point in itertools.product(*(range(len(values)) for values in self.axes.values())):
            if point not in models:
                return f"the grid is incomplete: no model has {self.describe(point)}"
        return None


def label(value: object) -> str:
    """One spelling for each value, so that "256", 256 and 256.0 are the same."""
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if math.isfinite(number) and not isinstance(value, bool):
        return str(int(number)) if number.is_integer() else repr(number)
    text = value.strip() if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return text.lower() if text.lower() in ("true", "false") else text


def make_grid(
    source: str,
    gaps: "dict[str, float]",
    possible: Mapping[str, Sequence[object]],
    current: Mapping[str, Sequence[object]],
) -> Grid:
    """`current` holds each hyperparameter's value for each model of `gaps`."""
    if len(possible) > MAX_HYPERPARAMETERS:
        raise ScoringError(f"{source} has more than the limit of {MAX_HYPERPARAMETERS} hyperparameters")
    axes = {name: list(dict.fromkeys(map(label, values))) for name, values in possible.items()}
    varying = sum(len(values) > 1 for values in axes.values())
    if varying < 3:
        raise ScoringError(
            f"{source}: the score holds two hyperparameters fixed, so it needs three that vary; found {varying}"
        )
    codes = np.zeros((len(gaps), len(axes)), int)
    for column, (name, values) in enumerate(axes.items()):
        positions = {value: position for position, value in enumerate(values)}
        for row, (model, value) in enumerate(zip(gaps, map(label, current[name]))):
            if value not in positions:
                raise ScoringError(f"{source}: {model} has {name}={value}, which is not among its possible values")
            codes[row, column] = positions[value]
    return Grid(source, list(gaps), np.array(list(gaps.values())), axes, codes)
