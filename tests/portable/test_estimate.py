"""gap_estimate, and the stand-ins that it makes."""

import numpy as np
import pytest
from networks import dataset_of, images, linear

from pgdl_measures import Unsuitable, estimate
from pgdl_measures.estimate import gap_estimate
from pgdl_measures.examples import Examples
from pgdl_measures.gap import disguises
from pgdl_measures.gap.result import read_estimate
from pgdl_measures.gap.stand_ins import distances, source_positions, stand_ins
from pgdl_measures.gap.symmetry import flip_keeps_class


def dark_and_light():
    x, y = images(40, (8, 8, 1), 2)
    return x + 2 * y.reshape(-1, 1, 1, 1), y


def test_a_model_that_has_learnt_the_rule_has_no_gap():
    by_brightness = linear(np.tile([0, 1 / 64], (64, 1)), [1.5, 0], (8, 8, 1))
    found = read_estimate(gap_estimate(by_brightness, dataset_of(*dark_and_light()), examples=400).details)
    assert found.gap < 2 and found.test_accuracy == 100 - found.gap


def test_a_lookup_table_falls_to_chance():
    x, y = dark_and_light()
    light = {image.tobytes() for image in np.float32(x[y == 1])}

    def memorised(batch):
        return np.float32([[0, 1] if image.tobytes() in light else [1, 0] for image in batch.numpy()])

    found = read_estimate(gap_estimate(memorised, dataset_of(x, y), examples=400).details)
    assert found.low < 50 < found.high and found.gap == pytest.approx(50, abs=1)


def test_a_dead_network_has_no_gap():
    x, y = images(30, (4, 4, 1))
    assert gap_estimate(linear(np.zeros((16, 3)), np.zeros(3), (4, 4, 1)), dataset_of(x, y), examples=90) < 1e-4


def test_too_few_images_are_refused():
    with pytest.raises(Unsuitable, match="at least 10 images"):
        gap_estimate(linear(np.ones((16, 3)), np.zeros(3), (4, 4, 1)), dataset_of(*images(9, (4, 4, 1))))


@pytest.mark.parametrize("learnt_mirrored", [False, True])
def test_the_references_are_augmented_if_the_model_was(learnt_mirrored, monkeypatch):
    x, y = np.random.RandomState(0).standard_normal((40, 8, 8, 1)).astype("f"), np.arange(40) % 2
    known = np.concatenate([x, x[:, :, ::-1]] if learnt_mirrored else [x])
    labels = {image.tobytes(): label for image, label in zip(known, np.tile(y, 2))}
    asked, calibration = [], estimate.calibration
    monkeypatch.setattr(estimate, "calibration", lambda *given: asked.append(given[-1]) or calibration(*given))
    monkeypatch.setattr(estimate, "mirrorable", lambda _: np.arange(2))

    def memorised(batch):
        return np.eye(2, dtype="f")[[labels.get(image.tobytes(), 0) for image in batch.numpy()]]

    gap_estimate(memorised, dataset_of(x, y), examples=100)
    assert asked == [learnt_mirrored]


def made_from(x, y, count):
    return stand_ins(Examples(x, y), count, np.arange(0), np.random.RandomState(0))


@pytest.mark.parametrize("per_class", [1, 2, 13])
def test_no_stand_in_is_a_copy_among_a_thousand_classes(per_class):
    y = np.arange(1000 * per_class) % 1000
    x = np.random.RandomState(0).rand(len(y), 16, 16, 1).astype("f")
    drawn = source_positions(y, 400, np.random.RandomState(0))
    assert len(set(drawn)) == len(drawn) == pytest.approx(400, abs=13)
    assert set(np.bincount(y[drawn])) == {0, per_class}
    made = made_from(x[drawn], y[drawn], 400)
    assert distances(np.concatenate([made.x, x[drawn]]))[:400, 400:].min() > 0.01


def test_sources_keep_the_classes_proportions():
    y = np.random.RandomState(0).choice(3, 50_000, p=[0.7, 0.25, 0.05])
    drawn = source_positions(y, 5000, np.random.RandomState(0))
    assert np.bincount(y[drawn]) == pytest.approx(np.bincount(y) / 10, abs=16)


def test_stand_ins_follow_the_pixels_range():
    x, y = images(30)
    unit, wide = (made_from(pixels, y, 60).x for pixels in (x, 255 * x - 100))
    assert np.mean(np.isclose(255 * unit - 100, wide, atol=1e-3)) > 0.99


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 40, 1), (33, 17, 4)])
def test_any_image_size_and_classes_of_one(shape):
    x, y = images(5, shape, 4)
    made = made_from(x, y, 10)
    assert made.x.shape == (10, *shape) and list(made.y) == [*y, *y] and x.min() <= made.x.min() < made.x.max() <= 1


def test_a_class_is_mirrored_only_if_that_keeps_it():
    # A stroke, dark or light, at any height on a background that varies far more.
    random = np.random.RandomState(0)
    x = 3 * disguises.smooth_noise((100, 16, 16), 3, random)[..., None]
    for image, top in zip(x, random.randint(8, size=100)):
        image[top : top + 8, 4:12, 0] += random.choice([-2, 2]) * np.eye(8)
    assert not flip_keeps_class(x)
    assert flip_keeps_class(np.concatenate([x[:50], x[50:, :, ::-1]])) and flip_keeps_class(x + x[:, :, ::-1])


def test_recolouring_keeps_the_order_and_the_ties():
    image, donor = np.reshape([[3.0, 1, 1, 1, 2], [10, 50, 40, 30, 20]], (2, 1, 1, 5, 1))
    assert list(disguises.recolour(image, donor).ravel()) == [50, 20, 20, 20, 40]


def test_a_splice_takes_about_half_of_each():
    spliced = disguises.splice(np.zeros((99, 16, 16, 1)), np.ones((99, 16, 16, 1)), np.random.RandomState(0))
    assert spliced.mean() == pytest.approx(0.5, abs=0.02) and np.mean(abs(spliced - 0.5) > 0.3) > 0.5


def test_a_warp_moves_pixels_a_little():
    ramp = np.tile(np.arange(32.0)[:, None], (99, 32, 1, 1))
    moved = disguises.warp(ramp, np.random.RandomState(0)) - ramp
    assert abs(moved.mean()) < 0.3 and 1 < moved.std() < 2
