"""Like every test in this folder, these run on Python 3.6 with TensorFlow 2.2 too."""

import colorsys
import threading
import weakref

import numpy as np
import pytest
import tensorflow as tf
from networks import convnet, dataset_of, images, keras, linear, network_of

from pgdl_measures import Unsuitable, augment, robustness
from pgdl_measures.augment import compose
from pgdl_measures.images import pipeline
from pgdl_measures.keras.contract import Streamed
from pgdl_measures.robustness import augmentations, augmentations_3


def applied(augmentation, x, model=None, seed=0):
    """To a tensor, having checked that an array gives the same."""
    steps, x = compose(augmentation), np.float32(x)
    draws, network = steps.draws(len(x), seed), model and network_of(model, x)
    result, of_array = steps(tf.constant(x), tf.constant(draws), network).numpy(), steps(x, draws, network)
    assert isinstance(of_array, np.ndarray) and of_array.dtype == np.float32 and np.array_equal(of_array, result)
    return result


def test_flip_and_brightness():
    x = np.array([0.1, 0.2, 0.9]).reshape(1, 1, 3, 1)
    assert applied(compose(augment.flip, augment.brightness), x).ravel() == pytest.approx([1.4, 0.7, 0.6])


def test_saturation_against_colorsys():
    x = images(5, (2, 2, 4))[0]
    factor = 0.6 + compose(augment.saturation).draws(5, 0)[0, 0, 0]
    hsv = [colorsys.rgb_to_hsv(*pixel[:3]) for pixel in x.reshape(-1, 4)]
    expected = [colorsys.hsv_to_rgb(h, min(1, s * factor), v) for h, s, v in hsv]
    result = applied(augment.saturation, x)
    np.testing.assert_allclose(result[..., :3].reshape(-1, 3), expected, atol=1e-5)
    assert np.array_equal(result[..., 3], x[..., 3])
    assert np.array_equal(applied(augment.saturation, x[..., :1]), x[..., :1])


@pytest.mark.parametrize("seed", range(4))
def test_saturation_against_tensorflow_beyond_the_unit_range(seed):
    x = np.random.RandomState(seed).normal(0.3, 1, (3, 9, 9, 3)).round(1).astype(np.float32)
    factor = 0.6 + compose(augment.saturation).draws(3, seed)[0, 0, 0]
    np.testing.assert_allclose(
        applied(augment.saturation, x, seed=seed), tf.image.adjust_saturation(x, factor), atol=1e-5
    )


def test_crop_against_tensorflow_at_every_size():
    random = np.random.RandomState(0)
    for height, width in [
        *((side, side) for side in range(1, 130)),
        (224, 224),
        *random.randint(1, 99, (60, 2)).tolist(),
    ]:
        x = random.rand(1, height, width, 2).astype(np.float32)
        expected = tf.image.resize_with_pad(tf.image.central_crop(x, 0.9), height, width)
        np.testing.assert_allclose(applied(augment.crop_and_resize, x), expected, atol=5e-5)


def test_crop_keeps_30_of_32_pixels():
    ramp = np.tile(np.arange(32.0)[:, None], (1, 32, 1, 1))
    expected = np.clip(1 + (np.arange(32) + 0.5) * 30 / 32 - 0.5, 1, 30)
    np.testing.assert_allclose(applied(augment.crop_and_resize, ramp)[0, 7, :, 0], expected, atol=1e-4)


def test_sobel():
    ramp = np.tile(0.1 * np.arange(4)[:, None], (1, 3, 1, 1))
    assert applied(augment.sobel, ramp)[0, 1, :, 0] == pytest.approx([0.5, 0.7, 0.7, 0.5])
    x = images(2, (5, 7, 3))[0]
    np.testing.assert_allclose(
        applied(augment.sobel, x), tf.image.sobel_edges(tf.constant(x))[..., 1] / 4 + 0.5, atol=1e-6
    )


def test_random_erasing():
    erased = applied(augment.random_erasing, np.ones((2000, 32, 32, 1)))[..., 0] == 0
    heights, widths = erased.any(2).sum(1), erased.any(1).sum(1)
    assert np.array_equal(erased.sum((1, 2)), heights * widths)
    assert set(heights) == set(widths) == set(range(2, 32))
    assert erased[:, 0, 0].any() and not erased[:, -1].any() and not erased[:, :, -1].any()
    assert abs(np.corrcoef(heights, widths)[0, 1]) < 0.1


@pytest.mark.parametrize("sureness", [0, 60])
def test_virtual_adversarial_follows_a_linear_models_normal(sureness):
    normal = np.array([3.0, 0, -4, 0])
    model = linear(np.stack([normal, np.zeros(4)], 1), [sureness, 0], (2, 2, 1))
    x = images(6, (2, 2, 1))[0]
    steps = (applied(augment.virtual_adversarial, x, model) - x).reshape(6, 4)
    np.testing.assert_allclose(np.abs(steps @ normal / 5), 0.02, rtol=1e-3)  # all of a step of 0.01 a pixel


def test_virtual_adversarial_takes_gradients_a_batch_at_a_time(monkeypatch):
    x, sizes = images(20)[0], []
    network, draws = network_of(convnet(), x), np.random.RandomState(0).rand(20, 8)
    run = network.run_with_gradient
    monkeypatch.setattr(network, "run_with_gradient", lambda batch: sizes.append(len(batch)) or run(batch))
    network.batch_size = 27
    assert augment.virtual_adversarial(x, draws, network).shape == x.shape and sizes == [6, 6, 6, 2]


def test_style_transfer_through_an_identity_layer_swaps_means_and_deviations():
    model = keras.Sequential(
        [keras.layers.Conv2D(1, 1, kernel_initializer="ones", input_shape=(4, 4, 1)), keras.layers.Flatten()]
    )
    x = images(2, (4, 4, 1))[0] * np.reshape([1, 0.3], (2, 1, 1, 1))
    expected = (x[0] - x[0].mean()) / x[0].std() * x[1].std() + x[1].mean()
    np.testing.assert_allclose(applied(augment.style_transfer, x, model)[0], expected, atol=1e-3)


def test_the_rule_against_the_papers_loop():
    x, y = images(150)
    model = convnet()
    table = [*robustness.submitted(3), (augment.virtual_adversarial, 3)]
    score, network = 0, network_of(model, x)
    for augmentation, penalty in table:
        steps = compose(augmentation)
        draws = steps.draws(len(x), 5)
        blocks = [steps(tf.constant(x[i : i + 64]), tf.constant(draws[i : i + 64]), network) for i in (0, 64, 128)]
        before, after = (tf.nn.softmax(model(batch)).numpy() for batch in (x, np.concatenate(blocks)))
        for p, q in zip(before, after):
            if np.argmax(p) == np.argmax(q):
                score -= abs(p[np.argmax(p)] - q[np.argmax(p)])
            else:
                score -= penalty
    assert robustness.robustness(model, dataset_of(x, y), table, seed=5) == pytest.approx(score, rel=1e-4)


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        (augmentations, -18),
        (augmentations_3, -18),
        (robustness.augmentations_2, -15),
        (robustness.augmentations_1, -18),
    ],
)
def test_a_model_that_only_a_flip_changes_pays_the_two_flip_penalties(measure, expected):
    def leans_left(x):  # it looks at the last row, which erasing never reaches
        lean = 1e4 * tf.stop_gradient(tf.sign(x[:, -1, 0, 0] - x[:, -1, -1, 0] + 1e-3)) + 0 * x[:, 0, 0, 0]
        return tf.stack([lean, -lean], 1)

    x = np.tile(np.linspace(1, 0, 8, dtype=np.float32)[:, None], (1, 8, 1, 1))
    assert measure(leans_left, dataset_of(x, [0])) == expected


def test_the_sample_is_submission_3():
    import runpy
    from pathlib import Path

    sample = runpy.run_path(str(Path(__file__).parents[2] / "sample_submission/complexity.py"))
    model, dataset = convnet(), dataset_of(*images(70))
    assert sample["complexity"](model, dataset) == augmentations(model, dataset) == augmentations_3(model, dataset)


@pytest.mark.parametrize(("scale", "shift"), [(255, 0), (2, -1), ([4.0, 4.2, 3.8], [-2.0, -2.1, -1.7])])
def test_other_pixel_ranges_give_the_same_value(scale, shift):
    x, y = images(70)
    x[0, 0, 0], x[0, 0, 1] = 0, 1
    model, (scale, shift) = convnet(), np.float32([np.broadcast_to(v, 3) for v in (scale, shift)])
    value = augmentations(lambda v: model((v - shift) / scale), dataset_of(x * scale + shift, y))
    assert value == pytest.approx(augmentations(model, dataset_of(x, y)), rel=1e-3)


def test_streaming_changes_nothing(monkeypatch):
    model = convnet()
    kept = augmentations(model, dataset_of(*images(150)))
    monkeypatch.setattr(pipeline, "KEPT_BYTES", 0)
    assert augmentations(model, dataset_of(*images(150))) == pytest.approx(kept, rel=1e-5)


def test_a_users_augmentation_may_use_numpy_and_is_called_for_each_block():
    sizes = []

    def mirror(images):
        sizes.append(len(images))
        return images.numpy()[:, :, ::-1].astype(float)

    model, dataset = convnet(), dataset_of(*images(70))
    values = [robustness.robustness(model, dataset, [(step, 2)]) for step in (mirror, augment.flip)]
    assert values[0] == values[1] and sizes == [64, 6]


def test_feeding_threads_change_nothing_and_leave_a_users_code_to_the_main_one():
    threads, (x, y) = set(), images(300)
    table = [*robustness.submitted(3), (lambda images: threads.add(threading.current_thread()) or images / 2, 1)]
    values = []
    for count in (0, 3):
        network, dataset = network_of(convnet(), x), Streamed(dataset_of(x, y))
        network.feeding_threads, network.is_heavy, dataset.is_tf_data = count, True, False
        values.append(robustness.robustness(network, dataset, table))
    assert values[0] == values[1] and threads == {threading.main_thread()}


def test_a_finished_tasks_images_are_freed():
    training_set = Streamed(dataset_of(*images(70)))
    augmentations(convnet(), training_set)
    alive = weakref.ref(pipeline.first_images(training_set, robustness.EXAMPLES, False, 0))
    del training_set
    assert alive() is None


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 40, 1), (33, 17, 4)])
def test_any_image_size(shape):
    model = linear(np.random.RandomState(0).randn(int(np.prod(shape)), 2), [0, 0], shape)
    assert augmentations(model, dataset_of(*images(9, shape))) < 0


def test_only_the_first_examples_are_read():
    model, (x, y) = convnet(), images(70)
    assert augmentations(model, dataset_of(x, y).repeat(), examples=70) == augmentations(model, dataset_of(x, y))


def test_vectors_are_refused():
    with pytest.raises(Unsuitable, match="needs images"):
        augmentations(linear(np.eye(3), np.zeros(3)), dataset_of(*images(9, (3,))))
