"""A table of checkpoints is a task."""

import csv
import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import torch

import pgdl
import support
from pgdl.data.checkpoints import read_checkpoints
from support import submission, write
from torch_twins import sequential, write_folders
from twins import BYTES, Y, twin

MODELS = """
import torch
from torch import nn
from helper import EPSILON

def load(path, row):
    assert isinstance(row["depth"], int) and isinstance(row["wide"], bool) and "test_acc" not in row
    print(path.name, file=open(path.parent.parent / "loads", "a"))
    stack = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4, EPSILON), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(36, 3)
    model = nn.Sequential(*stack)
    model.load_state_dict(torch.load(path, weights_only=True))
    return model
"""
GAPS = [0.1 + number / 100 for number in range(8)]
OPTIONS = "--data", "runs.csv", "--images", "train", "--load", "models.py:load", "--jobs", 1


def module(number):
    """The later ones have larger weights, and the same classes."""
    model = sequential()
    for weight in model[-1].parameters():
        weight.data *= 1 + number
    return model


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folders(tmp_path / "train")
    write(tmp_path / "models.py", MODELS)
    write(tmp_path / "helper.py", "EPSILON = 1e-3")
    (tmp_path / "saved").mkdir()
    lines = ["checkpoint,depth,wide,lr,train_acc,test_acc"]
    for number, (depth, wide, rate) in enumerate(itertools.product([2, 4], [False, True], [0.1, 0.01])):
        torch.save(module(number).state_dict(), f"saved/{number}.pt")
        lines.append(f"saved/{number}.pt,{depth},{wide},{rate},0.94,{0.94 - GAPS[number]}")
    return write(tmp_path / "runs.csv", "\n".join(lines))


def loads():
    with open("loads") as log:
        return len(log.readlines())


def test_compare_scores_resumes_and_follows_the_loader(sweep):
    arguments = "compare", "path_norm", "gap_estimate:examples=100", *OPTIONS
    printed = support.succeeds(*arguments)
    assert printed.splitlines()[1].split()[:2] == ["path_norm", "100.00"] and "saved/0.pt" in printed
    values = pd.read_csv("results/compare/values.csv")
    assert list(values) == ["measure", "repeat", "task", "model", "value", "gap", "depth", "wide", "lr"]
    norms = values[values.measure == "path_norm"]
    assert list(norms.value) == pytest.approx([pgdl.measure("path_norm", module(n), BYTES, Y) for n in range(8)])
    assert list(norms.gap) == pytest.approx(GAPS) and list(norms.depth) == [2] * 4 + [4] * 4 and loads() == 8

    torch.save(module(9).state_dict(), "saved/7.pt")
    support.succeeds(*arguments)
    assert loads() == 9, "only the changed checkpoint"
    write(sweep.with_name("helper.py"), "EPSILON = 2e-3")
    support.succeeds(*arguments)
    assert loads() == 17


def test_seeds_are_replicates(tmp_path):
    random = np.random.default_rng(0)
    runs = pd.DataFrame(itertools.product([2, 4], [8, 16], [1, 2, 3], [0, 1]), columns=["depth", "width", "lr", "seed"])
    runs = runs.assign(checkpoint=[f"{n}.pt" for n in runs.index], train_acc=1, test_acc=random.random(24))
    runs.to_csv(tmp_path / "runs.csv", index=False)
    values = random.normal(runs.test_acc, 0.1)
    means = runs.assign(value=values).groupby(["depth", "width", "lr"])[["train_acc", "test_acc", "value"]].mean()
    expected = pgdl.score(means).loc["value", "score"]
    assert 100 * read_checkpoints(tmp_path / "runs.csv").scorer(values).score == pytest.approx(expected) != 0


def test_a_damaged_checkpoint_fails_alone(sweep):
    write(sweep.parent / "saved/0.pt", "?")
    (sweep.parent / "saved/1.pt").unlink()
    done = support.pgdl("run", "path_norm", *OPTIONS)
    assert done.returncode == 1 and "saved/0.pt failed" in done.stderr and "1.pt does not exist" in done.stderr
    assert "Tau with the gap: +1.00" in done.stdout
    assert list(pd.read_csv("results/values.csv").model) == [f"saved/{number}.pt" for number in range(2, 8)]


def test_a_wrong_preprocessing_stops_the_run_and_keeps_the_last_results(sweep):
    support.succeeds("run", "vc_dim", *OPTIONS)
    before = (sweep.parent / "results/values.csv").read_text()
    error = support.refusal("run", "vc_dim", *OPTIONS, "--mean", 0.9, "--std", 0.05)
    assert "train_acc" in error and "the preprocessing or the loader is wrong" in error and loads() == 9
    assert (sweep.parent / "results/values.csv").read_text() == before
    assert pgdl.score("results", sweep).loc["runs", "score"] == pytest.approx(0, abs=1e-9)


def test_keras_files_need_no_loader_and_no_test_accuracy(tmp_path):
    np.savez(tmp_path / "images.npz", x_train=BYTES, y_train=Y)
    for name, scale in [("large", 3), ("small", 1)]:
        model = twin()
        model.layers[-1].set_weights([scale * weight for weight in model.layers[-1].get_weights()])
        model.save(tmp_path / f"{name}.keras")
    table = write(tmp_path / "runs.csv", "checkpoint\nlarge.keras\nsmall.keras\n")
    options = "--images", tmp_path / "images.npz", "--out", tmp_path / "out", "--jobs", 1
    printed = support.succeeds("compare", "path_norm", "--data", table, *options)
    assert printed.index("small.keras") < printed.index("large.keras") and "has no test_acc" in printed
    values = pgdl.compare(["path_norm"], table, images=tmp_path / "images.npz", out=tmp_path / "out", jobs=1)
    assert values["path_norm"]["large.keras"] == pytest.approx(values["path_norm"]["small.keras"] + np.log(9))


def test_the_api_takes_a_function_as_the_loader_and_gives_a_random_search_its_tau(sweep):
    def load(path, row):
        stack = torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4, 1e-3), torch.nn.ReLU(), torch.nn.MaxPool2d(2)
        return pgdl.load_weights(torch.nn.Sequential(*stack, torch.nn.Flatten(), torch.nn.Linear(36, 3)), path)

    table = pd.read_csv(sweep).assign(lr=np.linspace(0.1, 0.2, 8), test_acc=np.random.default_rng(0).random(8))
    table.to_csv(sweep, index=False)
    board = pgdl.compare(["path_norm"], sweep, images="train", load=load, jobs=1)
    assert board["kendall_tau"]["path_norm"] == pytest.approx(scipy.stats.kendalltau(range(8), -table.test_acc)[0])
    task = pgdl.load_task(data=sweep, images="train", load=load)
    assert torch.equal(task.load_model("saved/3.pt")[-1].bias, module(3)[-1].bias) and len(task.table) == 8


def test_the_sample_ranks_as_the_measure_that_it_is_even_with_its_own_copy_of_the_measures(sweep):
    shutil.copytree(support.ROOT / "sample_submission", "sample")
    done = support.pgdl("compare", "augmentations", "sample", *OPTIONS)
    assert done.returncode == 0 and "WARNING" not in done.stderr, done.stderr
    rows = [line.split() for line in done.stdout.splitlines() if line.startswith("saved/")]
    assert len({row[1] for row in rows}) == 8 and all(row[1:3] == row[3:5] for row in rows)


def test_a_cluster_gives_the_local_values(sweep):
    file = sweep.with_name("scheduler.json")
    worker = "worker", "--scheduler-file", file, "--nthreads", 1, "--no-nanny"
    with support.dask("scheduler", "--port", 0, "--scheduler-file", file), support.dask(*worker):
        support.wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        support.succeeds("run", "path_norm", *OPTIONS, "--scheduler", support.read(file)["address"], "--limit", 2)
    expected = [pgdl.measure("path_norm", module(number), BYTES, Y) for number in range(2)]
    assert list(pd.read_csv("results/values.csv").value) == pytest.approx(expected)


def test_tune_takes_a_sweep(sweep):
    assert "Submission: " in support.succeeds("tune", "--augmentations", "flip,sobel", *OPTIONS)
    assert "augment." in (sweep.parent / "results/tune/submission/complexity.py").read_text()


MINE = """
import sys
from pgdl_measures.interface import measure

@measure
def complexity(model, dataset, *, sigma=1.0, kind="max", seed=0):
    assert "tensorflow" not in sys.modules or "torch" not in sys.modules or "pytest" in sys.modules
    size = getattr(abs(model.weights.values[-1]), kind)()
    return {"size": sigma * size, "nothing": 0}
"""


def test_a_users_measure_takes_options_and_returns_several_numbers(sweep, tiny):
    submission(sweep.parent / "mine", MINE)
    support.succeeds("run", "mine:sigma=0.5,kind=min", *OPTIONS)
    with open("results/leaderboard.csv") as file:
        scores = {row["measure"].rpartition(".")[2]: float(row["mean"]) for row in csv.DictReader(file)}
    assert scores == pytest.approx({"size": 100, "nothing": 0}, abs=1e-9)
    smallest = module(0)[-1].bias.abs().min().item()
    assert pd.read_csv("results/values.csv").value[0] == pytest.approx(smallest / 2)
    assert pgdl.measure("mine:kind=min", twin(), BYTES, Y, sigma=2) == pytest.approx(
        {"size": 2 * smallest, "nothing": 0}
    )
    values = pgdl.run("mine", tiny, jobs=1)
    assert pgdl.score(values, tiny).loc[("mine.nothing", "tiny"), "score"] == pytest.approx(0, abs=1e-9)
    assert "has no option sigm; it takes sigma, kind" in support.refusal("run", "mine:sigm=1", *OPTIONS)
    assert "passes no options" in support.refusal("pack", "mine:sigma=2")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"load": None}, "--load FILE.py:load"),
        ({"load": "model.py:load"}, "is not a Python file"),
        ({"load": "models.py:lod"}, "defines no function lod"),
        ({"images": None}, "--images"),
        ({"data": support.ROOT / "sample_data"}, "is for a sweep"),
        ({"hyperparameters": ["dept"]}, "has no column dept"),
    ],
)
def test_a_wrong_setting_is_named(sweep, change, cause):
    with pytest.raises((pgdl.InputError, pgdl.ScoringError), match=cause):
        pgdl.run("vc_dim", **{"data": sweep, "images": "train", "load": "models.py:load", "jobs": 1} | change)


def test_an_edited_image_is_noticed_and_a_damaged_one_stops_the_run(sweep):
    settings = {"images": "train", "load": "models.py:load", "out": "out", "limit": 1}
    pgdl.run("vc_dim", sweep, **settings)
    first, second = sorted((sweep.parent / "train/a").iterdir())[:2]
    shutil.copy(first, second)
    pgdl.run("vc_dim", sweep, **settings)
    assert loads() == 2
    second.write_text("?")
    with pytest.raises(pgdl.InputError, match=f"a/{second.name} is damaged"):
        pgdl.run("vc_dim", sweep, **settings)


def test_the_table_is_read_as_people_save_it(tmp_path):
    clean = "checkpoint,lr,bn,name,train_acc,test_acc\nsaved/a.pt,0.5,true,007,1,0.755\nsaved/b.pt,,false,1,0.9,\n"
    saved = (
        "﻿My runs\r\nCheckpoint ;lr;bn;name;Train Accuracy;val_acc\r\n"
        "saved\\a.pt;0,5;TRUE;007;100%;75,5%\r\n\r\nsaved\\b.pt;;False;1;90%;n/a\r\n"
    )
    for text in (clean, saved):
        table = read_checkpoints(write(tmp_path / "runs.csv", text))
        first, second = table.models.values()
        assert (first.path, second.train_accuracy) == (tmp_path / "saved/a.pt", 0.9)
        assert [first.row["lr"], first.row["bn"], first.row["name"], second.row["lr"]] == [0.5, True, "007", None]
        assert (
            list(table.known.gaps.values()) == [pytest.approx(0.245)] and "no test_acc for saved" in table.why_unscored
        )
    with pytest.raises(pgdl.ScoringError, match="lines 2 and 3 both name"):
        read_checkpoints(write(tmp_path / "runs.csv", "checkpoint\na.pt\n./a.pt\n"))
