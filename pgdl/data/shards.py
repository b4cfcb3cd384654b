"""A task's training set, read by position and without TensorFlow, if its records are as TensorFlow writes them."""

import math
import os
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import google_crc32c
import numpy as np

from pgdl_ingestion.files import InputError
from pgdl_measures.arrays import batches
from pgdl_measures.examples import Examples, TrainingSet

FLOAT32, INT32 = 1, 3  # as TensorFlow numbers its types
LABEL_BYTES = CHECKSUM_BYTES = 4


class Layout:
    """All the bytes of a record but its numbers. Its two features may come in either order."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self._input_bytes = shape, 4 * math.prod(shape)
        self._inputs = _feature(b"inputs", FLOAT32, shape, self._input_bytes)
        self._output = _feature(b"output", INT32, (), LABEL_BYTES)
        features = len(self._inputs) + self._input_bytes + len(self._output) + LABEL_BYTES
        example = _field(1, b"", features)
        length = struct.pack("<Q", len(example) + features)
        self._frame = length + _checksum(length)
        self._start = self._frame + example
        self.size = len(self._start) + features + CHECKSUM_BYTES

    def example(self, record: bytes) -> tuple[np.ndarray, int] | None:
        """None for a damaged record, or one of another layout."""
        first = len(self._start)
        if record.startswith(self._inputs, first):
            inputs, output = first, first + len(self._inputs) + self._input_bytes
        else:
            inputs, output = first + len(self._output) + LABEL_BYTES, first
        fixed = [(self._start, 0), (self._inputs, inputs), (self._output, output)]
        fixed.append((_checksum(record[len(self._frame) : -CHECKSUM_BYTES]), self.size - CHECKSUM_BYTES))
        if not all(record.startswith(*part) for part in fixed):
            return None
        x = np.frombuffer(record, "<f4", self._input_bytes // 4, inputs + len(self._inputs))
        return x.reshape(self.shape), struct.unpack_from("<i", record, output + len(self._output))[0]


class Shards(TrainingSet):
    def __init__(self, paths: Sequence[Path], layout: Layout) -> None:
        super().__init__()
        self._paths, self._layout = paths, layout
        self._starts = np.cumsum([0, *(path.stat().st_size // layout.size for path in paths)])

    def size(self) -> int:
        return int(self._starts[-1])

    def blocks(self, count: int, size: int) -> Iterator[Examples]:
        positions = np.arange(min(count, self.size()))
        for rows in batches(len(positions), size):
            y = np.empty(len(positions[rows]), np.int32)
            block = Examples(np.empty((len(y), *self._layout.shape), np.float32), y)
            self._fill(block, positions[rows])
            yield block

    def _labels(self) -> np.ndarray:
        return np.fromiter((y for _, (_, y) in self._read(np.arange(self.size()))), np.int32)

    def _fill(self, chosen: Examples, positions: np.ndarray) -> None:
        for row, example in self._read(positions % self.size()):
            chosen.x[row], chosen.y[row] = example

    def _read(self, positions: np.ndarray) -> Iterator[tuple[int, tuple[np.ndarray, int]]]:
        """Each example, shard by shard, after the index of its position."""
        shards, size = np.searchsorted(self._starts, positions, "right") - 1, self._layout.size
        for shard in np.unique(shards):
            rows = np.flatnonzero(shards == shard)
            with self._paths[shard].open("rb", buffering=0) as file:
                for row, number in zip(rows.tolist(), (positions[rows] - self._starts[shard]).tolist(), strict=True):
                    example = self._layout.example(os.pread(file.fileno(), size, number * size))
                    if example is None:
                        raise InputError(f"{self._paths[shard]} holds a damaged record: number {number}, from 0")
                    yield row, example


def open_shards(paths: Sequence[Path], shape: tuple[int, ...]) -> Shards | None:
    """None unless each holds a whole number of records for inputs of this shape, and starts and ends with one."""
    layout = Layout(shape)
    for path in paths:
        size = path.stat().st_size
        with path.open("rb", buffering=0) as file:
            ends = (os.pread(file.fileno(), layout.size, start) for start in (0, size - layout.size))
            if size % layout.size or not all(map(layout.example, ends)):
                return None
    return Shards(paths, layout)


def _feature(name: bytes, kind: int, shape: Sequence[int], size: int) -> bytes:
    """An entry of a tf.train.Example that holds one serialised tensor, up to that tensor's `size` bytes of numbers."""
    sides = b"".join(_field(2, b"\x08" + _varint(side)) for side in shape)
    tensor = b"\x08" + _varint(kind) + _field(2, sides) + _field(4, b"", size)
    return _field(1, _field(1, name) + _field(2, _field(1, _field(1, tensor, size), size), size), size)


def _field(number: int, start: bytes, more: int = 0) -> bytes:
    """Of a protocol buffer, whose content is `start` and then `more` bytes."""
    return _varint(number << 3 | 2) + _varint(len(start) + more) + start


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _checksum(data: bytes) -> bytes:
    """TFRecord's masked CRC-32C."""
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
