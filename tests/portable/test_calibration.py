"""The reference networks of gap_estimate, the correction that they give, and how it is saved."""

import threading
import time

import numpy as np
import pytest
import tensorflow as tf
from networks import dataset_of, images
from scipy.stats import norm

from pgdl_measures.examples import Examples
from pgdl_measures.gap import calibration as calibrations
from pgdl_measures.gap import references
from pgdl_measures.gap.calibration import calibration
from pgdl_measures.gap.convnet import DESIGNS, ConvNet, orthogonal
from pgdl_measures.gap.correction import USUAL_SHARE, correction
from pgdl_measures.gap.curves import Curve
from pgdl_measures.gap.references import Plan, Stage
from pgdl_measures.gap.saved import saved
from pgdl_measures.keras.contract import Streamed


@pytest.mark.parametrize("shape", [(8, 8, 3), (13, 6, 1), (1, 1, 2)])
@pytest.mark.parametrize("design", DESIGNS)
def test_the_network_and_its_gradients_agree_with_tensorflow(shape, design):
    x, y = images(7, shape)
    random = np.random.RandomState(0)
    network = ConvNet(design, shape, 3, random)
    network.kernels[-1] += random.normal(0, 0.1, network.kernels[-1].shape)
    kernels = [tf.Variable(kernel) for kernel in network.kernels]
    with tf.GradientTape() as tape:
        maps = tf.constant(x)
        for kernel in kernels[:-1]:
            padded = tf.pad(maps, [(0, 0), (1, 1), (1, 1), (0, 0)])
            maps = tf.nn.relu(tf.nn.conv2d(padded, tf.reshape(kernel, (3, 3, maps.shape[-1], -1)), 2, "VALID"))
        logits = (tf.reduce_mean(maps, (1, 2)) if design.pooled else tf.reshape(maps, (7, -1))) @ kernels[-1]
        loss = tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
    np.testing.assert_allclose(network.run(x), logits, atol=1e-5)
    for ours, theirs in zip(network.gradients(x, y), tape.gradient(loss, kernels)):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("shape", [(60, 12), (12, 60)])
def test_an_orthogonal_step_keeps_the_directions_and_evens_their_sizes(shape):
    matrix = np.random.RandomState(0).standard_normal(shape) * np.geomspace(1, 5, shape[1])
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    sizes = left.T @ orthogonal(matrix) @ right.T
    assert np.allclose(sizes, np.diag(np.diag(sizes))) and all(abs(np.diag(sizes) - 0.95) < 0.3)


def normal_curve(mean, deviation=1):
    margins = norm.ppf(np.linspace(0, 1, 20_001)[1:-1], mean, deviation)
    return Curve(margins, margins > 0)


def test_curves_of_normal_margins():
    assert normal_curve(3, 4).level() == pytest.approx(0.75, abs=0.02)
    assert normal_curve(3, 4).drop_to(normal_curve(1, 4)) == pytest.approx(0.5, abs=0.01)
    lifted = normal_curve(1)._replace(margins=np.maximum(normal_curve(1).margins, 1.5))
    assert lifted.drop_to(normal_curve(1)) == pytest.approx(0, abs=0.01)
    assert lifted.evenness(normal_curve(0.5)) < 0.5
    assert normal_curve(1).evenness(normal_curve(0.5)) == pytest.approx(1, abs=0.01)


def test_references_tell_memory_from_learning():
    x, y = images(300)
    plan = Plan(steps=40, networks=2, stand_ins=270, augmented=False)
    *_, learnt = (Stage(*row) for row in references.stages(Examples(4 * x - 2, y), plan))
    noise = np.random.RandomState(0).standard_normal(x.shape)
    *_, memorised = (Stage(*row) for row in references.stages(Examples(noise, y), plan))
    assert learnt.accuracy == 1 and abs(learnt.correction) < 0.1
    assert memorised.accuracy > 0.95 and memorised.lift > 0.5


def test_a_reference_never_learns_from_what_it_holds_out(monkeypatch):
    x, y = images(50, (4, 4, 1))
    learnt, run = set(), []
    monkeypatch.setattr(ConvNet, "learn", lambda self, x, y, pace: learnt.update(x.sum((1, 2, 3))))
    monkeypatch.setattr(ConvNet, "run", lambda self, x: run.append(set(x.sum((1, 2, 3)))) or np.zeros((len(x), 3)))
    held_out = set()
    for fold in range(references.FOLDS):
        learnt.clear()
        references._trained(Examples(x, y), Plan(3, 10, 45, False), fold)
        seen, unseen, _ = run[-3:]
        assert seen == learnt and len(unseen) == 5 and not unseen & learnt
        held_out |= unseen
    assert len(held_out) == 50


def test_a_model_like_the_references_gets_their_correction():
    stages = [Stage(0.5, 0.1, 0.2, 0, 0.04, 0), Stage(0.9, -0.3, 0.6, 0.5, 0.04, 0)]
    assert correction(stages, 0.5, 0.2, 0).size == pytest.approx(0.1)
    assert correction(stages, 0.7, 0.4, 0).size == pytest.approx(-0.1)
    assert correction(stages, 1, 0.6, 0).size == pytest.approx(-0.3)


def test_a_larger_drop_counts_only_where_it_is_damage():
    damage, memory = ([Stage(0.7, 0.25, 0.5, lift, 1e-6, 1)] for lift in (0, 0.5))
    assert correction(damage, 1, 1.2, 0).size == pytest.approx(0.6)
    assert correction(memory, 1, 1.2, 0).size == pytest.approx(0.25)
    assert correction([damage[0]._replace(evenness=0)], 1, 1.2, 0).size == pytest.approx(0.25)
    assert (
        correction(memory, 1, 1.2, 0).error > correction(damage, 1, 1.2, 0).error > correction(damage, 1, 0.5, 0).error
    )


def test_a_model_without_memory_is_not_judged_by_references_that_memorised():
    assert correction([Stage(1, -0.3, 0.5, 0.5, 0.04, 0)], 1, 1.2, 1).size == pytest.approx(1.2 * USUAL_SHARE)
    assert correction([Stage(1, 0.1, 0.5, 0, 1e-6, 1)], 1, 1.2, 1).size == pytest.approx(0.24)


@pytest.mark.parametrize("accuracy", [0.1, 0.5, 0.95])
def test_the_noise_is_that_of_sampling(accuracy):
    right = np.arange(2000) < 2000 * accuracy
    curve = Curve(right - 0.5, right)
    drawn = np.random.RandomState(0).binomial(2000, accuracy, 5000) / 2000
    assert references._stage(curve, curve, curve).noise == pytest.approx(norm.ppf(drawn).std(), rel=0.05)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "pgdl/calibrations"


def test_a_calibration_is_reused_until_one_pixel_or_label_changes(cache, monkeypatch):
    trained = []
    monkeypatch.setattr(calibrations, "stages", lambda *_: trained.append(1) or [[1, len(trained), 0, 0, 1, 1]])
    x, y = images(40)
    first, again = (calibration(Streamed(dataset_of(x, y)), 40, 8, False) for _ in range(2))
    assert first == again and len(trained) == 1
    x[17, 3, 3, 0] += 0.1
    assert calibration(Streamed(dataset_of(x, y)), 40, 8, False) != first
    y[5] = 0
    calibration(Streamed(dataset_of(x, y)), 40, 8, False)
    assert len(trained) == 3 and len(list(cache.iterdir())) == 3


@pytest.mark.parametrize("side", [8, 64, 224])
def test_bytes_and_floats_give_the_references_the_same_images(side):
    pixels, y = np.random.RandomState(0).randint(256, size=(10, side, side + 3, 3)), np.arange(10)
    wide, unit, centred = (
        calibrations._shrunk(Streamed(dataset_of(x, y)), y).x for x in (pixels, pixels / 255, pixels / 127.5 - 1)
    )
    assert np.array_equal(wide, unit) and np.array_equal(wide, centred) and wide.shape[1] == min(side, 32)
    step = side // wide.shape[1]
    assert wide[0, 0, 0] == pytest.approx(pixels[0, :step, :step].mean((0, 1)), abs=0.51)


def test_one_computes_while_the_others_wait(cache):
    calls, results = [], []

    def compute():
        calls.append(time.sleep(0.1))
        return [[0.1 + 0.2]]

    threads = [threading.Thread(target=lambda: results.append(saved(compute, np.arange(3)))) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert len(calls) == 1 and results == 3 * [[[0.1 + 0.2]]]


def test_a_damaged_file_is_made_again(cache):
    saved(lambda: [[1.0]], np.arange(3))
    (file,) = cache.iterdir()
    file.write_bytes(b"[[1.\xff")
    assert saved(lambda: [[2.0]], np.arange(3)) == saved(lambda: [[3.0]], np.arange(3)) == [[2.0]]


def test_a_cache_that_cannot_be_written_is_done_without(cache):
    cache.parent.touch()
    assert saved(lambda: [[1.0]], np.arange(3)) == [[1.0]]
