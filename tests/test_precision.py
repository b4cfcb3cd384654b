"""The bfloat16 path against plain float32, on the sample data's trained models."""

import numpy as np
import pytest
import tensorflow as tf

import pgdl
from pgdl_measures import augment, robustness
from pgdl_measures.keras import precision, steps
from pgdl_measures.keras.contract import streamed

needs_bfloat16 = pytest.mark.skipif(not precision.has_bfloat16(), reason="needs a processor with bfloat16")


@pytest.fixture
def both_ways(monkeypatch):
    monkeypatch.setattr(precision.winograd, "applies", lambda *_: False)

    def values(task, models, penalties):
        """With bfloat16 and without. These models are too narrow to get it unasked."""
        task, results = pgdl.load_task(task), []
        dataset = tf.data.Dataset.from_tensor_slices(next(iter(task.dataset.batch(1000)))).repeat(3)
        for wide in (0, precision.WIDE):
            monkeypatch.setattr(precision, "WIDE", wide)
            streamed.cache_clear()
            results.append([robustness.robustness(task.load_model(model), dataset, penalties) for model in models])
        return results

    return values


@needs_bfloat16
@pytest.mark.parametrize("task", ["cifar10_vgg", "fashion_mnist_nin"])
def test_within_a_thousandth(both_ways, task):
    rough, plain = both_ways(task, [0, 13, 22, 31], robustness.submitted(3))
    assert rough != plain and rough == pytest.approx(plain, rel=1e-3)


@needs_bfloat16
def test_a_table_too_delicate_for_bfloat16_gets_float32(both_ways):
    rough, plain = both_ways("cifar10_vgg", [0], [(lambda images: images + 1e-3, 1)])
    assert rough == plain


def test_other_processors_get_float32(both_ways, monkeypatch):
    monkeypatch.setattr(precision, "has_bfloat16", lambda: False)
    rough, plain = both_ways("cifar10_vgg", [0], [(augment.flip, 6)])
    assert rough == plain


@needs_bfloat16
@pytest.mark.parametrize(
    ("width", "strides", "used"), [(32, 2, False), (128, 1, False), (256, 1, False), (128, 2, True)]
)
def test_bfloat16_only_where_it_is_faster(width, strides, used):
    weights = np.zeros((3, 3, width, width), "f"), np.zeros(width, "f")
    step = steps.Step(steps.convolve, ((strides, strides), "SAME"), (0, 1))
    assert precision.gains([step], weights, 10_000) == used


def test_close_calls_follow_the_errors_that_are_seen():
    """Logits near each other can carry the errors of large activations."""
    exact = np.float32(np.random.RandomState(0).rand(3000, 10))
    batches = np.array_split(exact, 30)
    outputs = precision.with_close_calls_redone(lambda x: x.round(1), np.array, 3000, batches)
    assert np.array_equal(outputs.logits.argmax(1), exact.argmax(1))
