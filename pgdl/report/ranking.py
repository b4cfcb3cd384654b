"""Ranks a user's own models by each measure, and says how well each ranking follows the gaps that are known."""

import bisect
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pgdl.data.known import Known
from pgdl_scoring.page import tag
from pgdl_scoring.statistics import kendall_tau

from . import estimates
from .estimates import Estimates
from .text import long_table, paragraphs

TAU = "Tau is Kendall's: +1 if the measure ranks the models as their gaps do, and about 0 by chance."


class Column(NamedTuple):
    name: str
    values: Mapping[str, float]  # of the models that have one
    larger_is_better: bool
    is_sure: bool  # of that
    estimates: Estimates  # if the measure gives intervals

    def titles(self) -> list[str]:
        return ["Rank", self.name, *(estimates.TITLES if self.estimates else [])]

    def cells(self, model: str, rank: int | None) -> list[str]:
        if rank is None:
            return ["-"] * len(self.titles())
        if self.estimates:
            return [str(rank), f"{self.values[model]:.2f}", *estimates.cells(self.estimates.get(model))]
        return [str(rank), f"{self.values[model]:.6g}"]

    def ranks(self) -> dict[str, int]:
        """Equal values share a rank."""
        sign = -1 if self.larger_is_better else 1
        best_first = sorted(sign * value for value in self.values.values())
        return {model: bisect.bisect_left(best_first, sign * value) + 1 for model, value in self.values.items()}


class Ranking(NamedTuple):
    columns: Sequence[Column]
    about: Mapping[str, Mapping[str, object]]  # the accuracy and the note of each model that has a value
    known: Known

    def table(self) -> list[list[str]]:
        """Best first by the first measure."""
        ranks, gaps = [column.ranks() for column in self.columns], self.known.gaps
        titles = [title for column in self.columns for title in column.titles()]
        rows = [["Model", *titles, "Training accuracy", *(["Gap"] if gaps else [])]]
        for model in sorted(self.about, key=lambda model: ranks[0].get(model, math.inf)):
            row = [model]
            for rank, column in zip(ranks, self.columns, strict=True):
                row += column.cells(model, rank.get(model))
            row.append(f"{self.about[model]['accuracy']:.0%}")
            rows.append([*row, f"{100 * gaps[model]:.2f}" if model in gaps else "-"] if gaps else row)
        return rows

    def taus(self) -> dict[str, float]:
        """For each measure that has one, over the models that have a value and a gap."""
        taus = {}
        for column in self.columns:
            ranks = {model: rank for model, rank in column.ranks().items() if model in self.known.gaps}
            if ranks and (tau := kendall_tau(self.known.grid(list(ranks)), np.array(list(ranks.values())))) is not None:
                taus[column.name] = tau
        return taus

    def notes(self) -> list[str]:
        """What pixels and head each model was read with, and how to read the table."""
        models: dict[str, list[str]] = {}
        for model, about in self.about.items():
            models.setdefault(str(about["note"]), []).append(model)
        notes = [
            f"{'Every model' if len(models) == 1 else ', '.join(names)}: {note}." for note, names in models.items()
        ]
        for column in self.columns:
            notes += estimates.verdicts(column.name, column.estimates, self.known.gaps)
        notes.append("Rank 1 is the model with the smallest expected gap.")
        if not all(column.is_sure for column in self.columns):
            notes.append("A measure of your own is taken to grow with the gap.")
        return notes

    def section(self) -> list[str]:
        return [tag("h2", "Ranking"), long_table(self.table()), *paragraphs(self.notes())]
