"""What is known of a task's models besides their files. No measure sees it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pgdl_scoring.grid import Grid

from .columns import TRACKED
from .csv_tables import matches

ONLY_TASK = "score"  # the name of a table's task if it has no groups, which heads its column


class Known(NamedTuple):
    gaps: Mapping[str, float] = {}  # by model, where there is one
    columns: Mapping[str, Mapping[str, str]] = {}  # by name, then by model
    axes: Sequence[str] = ()  # the columns that are taken for a grid's hyperparameters
    train_accuracies: Mapping[str, float] = {}
    target: str = ""  # what `gaps` holds, unless it is the gap in accuracy

    def grid(self, models: Sequence[str]) -> Grid:
        """Of some models that have a gap. It may be incomplete, and have any number of axes."""
        axes = {name: list(dict.fromkeys(self.columns[name].values())) for name in self.axes}
        codes = np.empty((len(models), len(axes)), int)
        for column, (name, values) in enumerate(axes.items()):
            positions = {value: position for position, value in enumerate(values)}
            codes[:, column] = [positions[self.columns[name][model]] for model in models]
        gaps = np.array([self.gaps[model] for model in models])
        train = np.array([self.train_accuracies[model] for model in models]) if self.train_accuracies else None
        return Grid("", list(models), gaps, axes, codes, train)

    def runs(self) -> Grid:
        """Those with a gap. A column that tells apart runs with equal axes is an axis too, as a random search's are."""
        models = list(self.gaps)
        points = [tuple(self.columns[name][model] for name in self.axes) for model in models]
        further = [
            name
            for name, cells in self.columns.items()
            if not matches(f"{TRACKED}|.*loss", name)
            and len({(point, cells[model]) for point, model in zip(points, models, strict=True)}) > len(set(points))
        ]
        return self._replace(axes=[*self.axes, *further]).grid(models)


def known_from(grid: Grid) -> Known:
    columns = {
        name: {model: values[code] for model, code in zip(grid.ids, codes, strict=True)}
        for (name, values), codes in zip(grid.axes.items(), grid.codes.T, strict=True)
    }
    train = {} if grid.train_accuracies is None else dict(zip(grid.ids, grid.train_accuracies.tolist(), strict=True))
    return Known(dict(zip(grid.ids, grid.gaps.tolist(), strict=True)), columns, list(columns), train)
