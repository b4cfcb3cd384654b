"""Measures a model while it trains."""

import math
import warnings
from collections.abc import Mapping, Sequence

import pandas as pd

from pgdl.data.batches import unshared
from pgdl.data.own_data import open_own_data
from pgdl.data.random_states import random_state_kept
from pgdl_ingestion.files import InputError

from . import live
from .settings import reading_of
from .sources import Source, named


class Monitor:
    """Call it with the model after each epoch. The training goes on exactly as it would without it.

    The data and the keywords are those of `pgdl.measure`. The data is opened once, so later calls are quicker.
    """

    def __init__(
        self,
        measures: Source | Sequence[Source] | Mapping[str, Source],
        x: object,
        y: object = None,
        **keywords: object,
    ) -> None:
        self._measures = named(measures)
        self._seed = {"seed": keywords.pop("seed")} if "seed" in keywords else {}
        self._reading = reading_of(keywords)
        self._rows: list[dict[str, float]] = []
        with random_state_kept():
            self._data = open_own_data(unshared(x), y)
            for source in self._measures.values():
                with live.opened(source, self._seed):  # so that a wrong name costs no epoch
                    pass

    def __call__(self, model: object) -> dict[str, float]:
        """Each measure's value. One that this model does not allow is NaN, with a warning, and stops no training."""
        row: dict[str, float] = {}
        prepared = None
        for name, source in self._measures.items():
            try:
                prepared = prepared or live.prepare_live(model, self._data, self._reading)
                with random_state_kept(), live.opened(source, self._seed) as function:
                    value = live.value_of(live.outcome_of(function, prepared))
            except InputError as error:
                warnings.warn(f"{name} has no value: {error}", stacklevel=2)
                value = math.nan
            row |= {f"{name}.{part}": one for part, one in value.items()} if isinstance(value, dict) else {name: value}
        self._rows.append(row)
        return dict(row)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each call so far."""
        return pd.DataFrame(self._rows).rename_axis("call")
