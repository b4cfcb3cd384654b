"""A task's training set, streamed from its shards."""

import os
from pathlib import Path
from typing import Any, Sequence

import tensorflow as tf

from .files import InputError


def load_dataset(shards: Sequence[Path]) -> Any:
    """Unbatched and unshuffled pairs of a float32 input and an int32 label."""
    records = tf.data.TFRecordDataset([os.fsencode(shard) for shard in shards])
    try:
        shape = _parse(next(iter(records)))[0].shape
    except tf.errors.OpError as error:
        raise damaged(shards[0], error) from None

    def parse_with_shapes(record: Any) -> "tuple[Any, Any]":
        x, y = _parse(record)
        return tf.ensure_shape(x, shape), tf.ensure_shape(y, [])

    return records.map(tf.autograph.experimental.do_not_convert(parse_with_shapes))


def damaged(shard: Path, error: Any) -> InputError:
    return InputError(f"{shard} holds a damaged record: {error.message.split('}} ')[-1].splitlines()[0]}")


def _parse(record: Any) -> "tuple[Any, Any]":
    serialised = tf.io.FixedLenFeature([], tf.string)
    features = tf.io.parse_single_example(record, {"inputs": serialised, "output": serialised})
    return tf.io.parse_tensor(features["inputs"], tf.float32), tf.io.parse_tensor(features["output"], tf.int32)
