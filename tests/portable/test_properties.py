"""What holds for every measure."""

import functools
import importlib

import numpy as np
import pytest
from networks import convnet, dataset_of, images, keras, randomised

from pgdl_measures import Unsuitable
from pgdl_measures.catalogue import MEASURES

NEED_IMAGES = {"dbi_mixup", "augment_margin", "kv_margin", "kv_gn_margin", "gap_estimate"}
NEED_IMAGES |= {name for name in MEASURES if name.startswith("augmentations")}
CASES = {
    "grey": lambda: (convnet(1), images(60, (8, 8, 1))),
    "batch norm": lambda: (convnet(batch_norm=True), images(60)),
    "4 channels, 102 classes": lambda: (convnet(4, 102), images(1020, (8, 8, 4), 102)),
    "dense": lambda: (randomised([keras.layers.Dense(8, "relu"), keras.layers.Dense(3)], (5,)), images(60, (5,))),
}


@pytest.fixture(scope="module", params=list(CASES))
def case(request):
    """A model whose last layer is fitted by least squares."""
    model, (x, y) = CASES[request.param]()
    model.initial_weights = model.get_weights()
    features = keras.Sequential(model.layers[:-1])(x).numpy()
    fit = np.linalg.lstsq(np.c_[features, np.ones(len(y))], 10 * np.eye(y.max() + 1)[y], rcond=1e-4)[0]
    model.layers[-1].set_weights([fit[:-1], fit[-1]])
    return request.param, model, dataset_of(x, y)


@pytest.mark.parametrize("name", list(MEASURES))
def test_finite_repeatable_and_harmless(case, name):
    kind, model, dataset = case
    measure = getattr(importlib.import_module("pgdl_measures." + MEASURES[name][0]), name)
    if name == "gap_estimate":
        measure = functools.partial(measure, examples=200)
    if kind == "dense" and name in NEED_IMAGES:
        with pytest.raises(Unsuitable, match="needs"):
            measure(model, dataset)
        return
    weights = model.get_weights()
    value = measure(model, dataset, seed=3)
    assert isinstance(value, float) and np.isfinite(value)
    assert all(map(np.array_equal, weights, model.get_weights()))
    if kind == "batch norm":
        assert measure(model, dataset, seed=3) == value
        assert measure(model, dataset.skip(0), seed=3) == value
