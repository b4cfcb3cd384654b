"""A user's own training set, however they hold it, as the TrainingSet that the measures take."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pgdl_ingestion.files import InputError
from pgdl_measures.arrays import batches
from pgdl_measures.examples import Examples, TrainingSet, once_per_task
from pgdl_measures.images.pixels import UNIT, from_unit_range
from pgdl_measures.preprocessing import Preprocessing

from .batches import is_batches, read_batches
from .class_folders import ClassFolders
from .images import Images, as_array, channels_last, checked_images, read_arrays
from .random_states import random_state_kept
from .resizing import Resized, Resizing
from .sources import Arrays, Source
from .torch_data import is_torch_data, open_torch_data

PROBE, LEAST_PROBE, PROBE_VALUES = 512, 96, 2**24  # large images get a smaller probe
READ_AT_ONCE = 64


class OwnData(TrainingSet):
    """Images have their channels last and their pixels in [0, 1]; `from_unit` gives back the user's numbers.

    Only the first example is read at once, since a model may want the others resized.
    """

    room = 2**28

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source
        self.words, self.class_folders = source.words, source.class_folders
        with random_state_kept():
            first = source.read(np.arange(1)).x
        self.given_shape, self.given_type = first.shape[1:], first.dtype
        self.has_images = channels_last(first).ndim == 4
        self.has_bytes = self.has_images and first.dtype == np.uint8
        self._probe_size = int(np.clip(PROBE_VALUES // first.size, LEAST_PROBE, PROBE))

    @once_per_task
    def resized(self, resizing: Resizing) -> OwnData:
        return OwnData(Resized(self._source, resizing))

    @once_per_task
    def colourings(self) -> list[OwnData]:
        return [self if source is self._source else OwnData(source) for source in self._source.colourings()]

    @once_per_task
    def numberings(self, known: tuple[tuple[str, int], ...]) -> list[OwnData]:
        return [self if source is self._source else OwnData(source) for source in self._source.numberings(dict(known))]

    @functools.cached_property
    def probe(self) -> Examples:
        """A few examples from all over the data, for checks."""
        x, y = self._given_probe
        return Examples(self._in_unit_range(channels_last(x)), y)

    @functools.cached_property
    def extremes(self) -> tuple[float, float]:
        return float(self._given_probe.x.min()), float(self._given_probe.x.max())

    @functools.cached_property
    def from_unit(self) -> Preprocessing:
        if self.has_images:
            return from_unit_range([channels_last(self._given_probe.x)])
        return Preprocessing((255.0,)) if self.given_type == np.uint8 else UNIT

    def size(self) -> int:
        return len(self._source)

    def highest_label(self) -> int:
        """Of all the labels if they are at hand, or else of the probe's."""
        return int((self.labels() if self._source.has_labels_at_hand else self.probe.y).max())

    def blocks(self, count: int, size: int) -> Iterator[Examples]:
        positions = np.arange(min(count, self.size()))
        return (self._read(positions[rows]) for rows in batches(len(positions), size))

    @functools.cached_property
    def _given_probe(self) -> Images:
        return self._given(np.random.RandomState(0).permutation(self.size())[: self._probe_size])

    @functools.cached_property
    def _order(self) -> np.ndarray:
        """Some measures take the first examples, which must then stand for all."""
        count = self.size()
        return np.random.RandomState(0).permutation(count) if _is_grouped(self._source) else np.arange(count)

    def _labels(self) -> np.ndarray:
        return self._source.labels(self._order)

    def _fill(self, chosen: Examples, positions: np.ndarray) -> None:
        for rows in batches(len(positions), READ_AT_ONCE):
            chosen.x[rows], chosen.y[rows] = self._read(positions[rows] % self.size())

    def _read(self, positions: np.ndarray) -> Examples:
        x, y = self._given(self._order[positions])
        return Examples(self._in_unit_range(channels_last(x)), y)

    def _given(self, rows: np.ndarray) -> Images:
        with random_state_kept():  # a source may seed its draws
            images = self._source.read(rows)
            if images.x.shape[1:] != self.given_shape:
                self._source.read(np.array([0, rows[0]]))  # which names the two that differ
        return images

    def _in_unit_range(self, x: np.ndarray) -> np.ndarray:
        return self.from_unit.undo(np.ascontiguousarray(x, np.float32))


def open_own_data(x: object, y: object = None) -> OwnData:
    """From two arrays, an .npz file, class folders or a dataset. Keep it for all models: it holds the caches."""
    if y is not None:
        return OwnData(Arrays(checked_images(as_array(x), as_array(y), "the training set")))
    if isinstance(x, str | os.PathLike):
        path = Path(x)
        if not path.exists():
            raise InputError(f"{path} does not exist")
        return OwnData(ClassFolders(path) if path.is_dir() else Arrays(read_arrays(path, "train")))
    if is_batches(x):
        return OwnData(Arrays(read_batches(x)))
    if is_torch_data(x):
        return OwnData(open_torch_data(x))  # type: ignore[arg-type]
    raise InputError("pass the labels too, or a dataset of (input, label) pairs")


def _is_grouped(source: Source) -> bool:
    """Whether neighbours share their class more often than chance would have it, by four standard errors."""
    count = len(source) - 1
    rows = np.arange(count) if source.has_labels_at_hand else np.random.RandomState(0).permutation(count)[:PROBE]
    if not len(rows):
        return False
    these, following = source.labels(rows), source.labels(rows + 1)
    chance = np.sum(np.square(np.bincount(these) / len(rows)))
    return bool(np.mean(these == following) > chance + 4 * np.sqrt(chance * (1 - chance) / len(rows)))
