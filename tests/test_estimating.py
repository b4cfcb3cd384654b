"""The gap's estimate and its interval, through each interface."""

import os
import re

import numpy as np
import pytest
import torch

import pgdl
from support import read, succeeds
from twins import X, Y

QUICK = "gap_estimate:examples=240"


@pytest.fixture(scope="module")
def module():
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(8 * 8 * 3, 3))
    optimizer = torch.optim.Adam(module.parameters(), 0.01)
    for _ in range(100):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(module(torch.tensor(X)), torch.tensor(Y)).backward()
        optimizer.step()
    return lambda x: module(torch.tensor(x)).detach().numpy()


def test_the_estimate_is_the_measure_with_an_interval(module):
    gap, low, high, test_accuracy = pgdl.estimate_gap(module, X, Y, examples=240, seed=2)
    value = pgdl.measure("gap_estimate", module, X, Y, examples=240, seed=2)
    assert type(value) is float and value == gap and low < gap < high
    assert test_accuracy + gap == pytest.approx(100 * np.mean(module(X).argmax(1) == Y))


def test_the_interval_holds_the_gap_of_a_real_model():
    task = pgdl.load_task("fashion_mnist_nin")
    estimate = pgdl.estimate_gap(task.load_model(13), task.dataset, examples=1500)
    assert estimate.low < 100 * task.table["gap"]["model_13"] < estimate.high < estimate.low + 20


def test_workers_share_one_calibration_and_their_number_changes_nothing(tiny, tmp_path):
    values, calibrations = [], []
    for jobs in (1, 2):
        cache, out = tmp_path / f"cache{jobs}", tmp_path / f"out{jobs}"
        environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
        printed = succeeds("run", QUICK, "--data", tiny, "--out", out, "--jobs", jobs, env=environment)
        values.append(read(out / "tiny.predict"))
        calibrations.append({path.name: path.read_text() for path in cache.glob("pgdl/calibrations/*")})
    assert values[0] == pytest.approx(values[1], abs=1e-3)
    assert calibrations[0] == calibrations[1] and 1 <= len(calibrations[0]) <= 2  # augmented or not

    rows = pgdl.run(QUICK, tiny, out=out, jobs=2)
    held = (100 * rows["gap"]).between(rows["low"], rows["high"]).sum()
    assert f"hold {held} of 8 gaps" in printed
    interval = "{low:.1f} to {high:.1f}".format(**rows.iloc[0])
    page = (out / "report.html").read_text()
    assert interval in page and '"bounds":[[' in page
    assert interval in succeeds("run", QUICK, "--data", tiny, "--out", out, "--jobs", 2, "--limit", 1)


def test_model_files_are_shown_with_their_intervals(tiny, tmp_path):
    model, images, out = tmp_path / "model.h5", tmp_path / "images.npz", tmp_path / "out"
    pgdl.load_task("tiny", tiny).load_model(0).save(model)
    np.savez(images, x_train=X, y_train=Y)
    printed = succeeds("measure", model, "--images", images, "--measure", QUICK, "--out", out)
    table = pgdl.measure_files({"g": QUICK}, [model], images, out=out)
    gap, low, high, test_accuracy = table[["g", "g_low", "g_high", "g_test_accuracy"]].iloc[0]
    assert re.search(rf"{gap:.2f} +{low:.1f} to {high:.1f} +{test_accuracy:.1f}%", printed)
