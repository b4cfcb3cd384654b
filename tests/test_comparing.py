"""compare, tune and reproduce."""

import csv
import shutil
import subprocess
import sys

import numpy as np
import pytest

from pgdl.analysis.published import PUBLISHED
from pgdl.analysis.tuning import mean_score, search
from pgdl.analysis.uncertainty import spread
from pgdl.locations import SAMPLE_DATA
from pgdl.report.penalties import Effects
from pgdl_scoring.metric import Metric
from pgdl_scoring.reference import read_reference
from support import ROOT, calls, logging_submission, pgdl, read, reference, refusal, succeeds, write, write_task


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_compare_takes_names_folders_zips_and_runs(tiny, tmp_path):
    gaps = read_reference(tiny / "reference_data/tiny/model_configs.json").gaps
    write(tmp_path / "=oracle()/tiny.predict", dict(enumerate(gaps)))
    folder = logging_submission(tmp_path / "mine", "model.set_weights([0 * w for w in model.get_weights()]); return n")
    succeeds("pack", "path_norm", "--out", tmp_path / "packed.zip")
    names = folder, "path_norm", "vpm", tmp_path / "packed.zip", tmp_path / "=oracle()"
    for _ in range(2):
        succeeds("compare", *names, "--data", tiny, "--out", tmp_path / "out", "--seeds", 2, "--jobs", 1)
    assert len(calls(folder)) == 16
    rows = {row["measure"]: row for row in rows_of(tmp_path / "out/leaderboard.csv")}
    assert next(iter(rows)) == "'=oracle()" and float(rows["'=oracle()"]["mean"]) == pytest.approx(100)
    assert rows["path_norm"]["mean"] == rows["packed.zip"]["mean"] and float(rows["path_norm"]["seed_sd"]) == 0
    assert all(float(row["low"]) <= float(row["mean"]) <= float(row["high"]) for row in rows.values())
    perfect = [float(rows["'=oracle()"][name]) for name in ("kendall_tau", "granulated_tau", "sign_error")]
    assert perfect == pytest.approx([1, 1, 0])


def test_a_measure_that_fails_is_not_ranked(data, tmp_path):
    (data / "input_data/tiny/model_3/weights_init.hdf5").unlink()
    done = pgdl("compare", "distance_from_init", "path_norm", "--data", data, "--out", tmp_path, "--jobs", 1)
    assert done.returncode == 1 and "distance_from_init: tiny/model_3 failed" in done.stderr
    assert [row["mean"] != "" for row in rows_of(tmp_path / "leaderboard.csv")] == [True, False]


@pytest.mark.parametrize("changed", ["model_3/weights.hdf5", "dataset_1/train/shard_1.tfrecord"])
def test_a_finished_run_of_other_models_is_refused(finished, data, tmp_path, changed):
    arguments = "compare", finished, "--data", data, "--out", tmp_path / "out"
    assert "names were checked" not in succeeds(*arguments)
    other = write_task(tmp_path / "other", "tiny", examples=30) / "input_data/tiny"
    shutil.copy(other / changed, data / "input_data/tiny" / changed)
    assert "is a run of other models" in refusal(*arguments) and (tmp_path / "out/leaderboard.csv").exists()


@pytest.fixture(scope="module")
def finished(tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    succeeds("run", "vc_dim", "--data", tiny, "--out", out, "--jobs", 1)
    return out


def test_a_run_without_fingerprints_is_checked_by_its_store(tmp_path):
    old = shutil.copytree(ROOT / "tests/stored/run-0.1", tmp_path / "old")
    (old / ".pgdl").mkdir()
    (old / "values.sqlite").rename(old / ".pgdl/values.sqlite")
    write(old / "cifar10_vgg.predict", {f"model_{n}": n for n in range(32)})
    data = shutil.copytree(SAMPLE_DATA, tmp_path / "data", ignore=shutil.ignore_patterns("fashion*"))
    arguments = "compare", old, "--data", data, "--out", tmp_path / "out"
    assert "only their names were checked" in succeeds(*arguments)  # it lists the files of two models
    shutil.copy(*(data / f"input_data/cifar10_vgg/model_{n}/weights.hdf5" for n in (0, 1)))
    assert "cifar10_vgg/model_1 or its training set differs" in refusal(*arguments)


def binary_grid(tmp_path, axes):
    models = reference({name: [0, 1] for name in "abcdefg"[:axes]}, np.linspace(0, 1, 2**axes))
    return read_reference(write(tmp_path / "model_configs.json", models))


@pytest.mark.parametrize("noise", [0.5, 1.5])
def test_intervals_cover_and_the_test_keeps_its_level(tmp_path, noise):
    from benchmarks.coverage import simulate

    coverage, false_alarms, power = simulate(binary_grid(tmp_path, 5), noise, trials=30)
    assert coverage >= 0.85 and false_alarms <= 0.15 and power > (0.6 if noise < 1 else 0.1)


def test_equal_measures_do_not_differ(tmp_path):
    grid = binary_grid(tmp_path, 4)
    values = np.random.default_rng(0).normal(grid.gaps, 0.3)
    both = np.array([[values], [np.exp(values)]])
    assert spread([(grid, both)], Metric(grid).score(both[:, 0])).p_against_best[1] == 1


def test_the_search_finds_the_augmentations_that_matter(tmp_path):
    grid = binary_grid(tmp_path, 5)
    random = np.random.default_rng(0)
    changes = random.random((4, 32))
    grid = grid._replace(gaps=3 * changes[0] + changes[2])
    evidence = [(Effects(list("abcd"), np.ones(4), changes, np.zeros((4, 32))), Metric(grid))]
    found = search(evidence, np.ones(4, int), seed=0)
    assert found[0] == 3 * found[2] and not found[[1, 3]].any()
    assert mean_score(evidence, found) == mean_score(evidence, np.array([3, 0, 1, 0]))


def test_a_tuned_submission_scores_what_tune_said(data, tmp_path):
    write_task(data, "grey", shape=(8, 8, 1))
    common = "--data", data, "--jobs", 1, "--out"
    lines = succeeds("tune", "--augmentations", "flip,sobel,flip+brightness", *common, tmp_path / "tune").splitlines()
    _, paper, fitted, left_out = next(line for line in lines if line.startswith("Average")).split()
    assert float(fitted) >= max(float(paper), float(left_out))
    succeeds("run", tmp_path / "tune/submission", *common, tmp_path / "run")
    assert read(tmp_path / "run/scores.json")["task_average_score"] == pytest.approx(float(fitted), abs=0.01)


def test_reproduce_on_a_stand_in_for_the_real_archives(tmp_path):
    archives = {  # the real channels and classes, but mostly smaller images
        "public_data": {"task1_v4": (32, 3, 10), "task2_v1": (12, 3, 10)},
        "phase_one_data": {"task4": (12, 3, 10), "task5": (12, 3, 10)},
        "phase_two_data/wrapper": {
            "task6": (6, 3, 102),
            "task7": (8, 4, 37),
            "task8": (28, 1, 10),
            "task9": (12, 3, 10),
        },
    }
    axes = {"convwidth": [256, 512], "dropout": [0.0, 0.5], "batch_size": [8.0, 32.0]}
    for archive, tasks in archives.items():
        for task, (side, channels, classes) in tasks.items():
            root = tmp_path / "data" / archive
            write_task(root, task, axes, (side, side, channels), classes, 30, ids=[20, 21, 25, 92, 93, 156, 220, 700])
            path = root / "reference_data" / task / "model_configs.json"
            write(path, path.read_text().replace('"current_value": 256', '"current_value": "256"'))
    # One graph in place of eighty keeps this quick.
    code = "import pgdl.analysis.published as p; del p.PUBLISHED['vpm:graphs=80']; import pgdl.__main__"
    command = [sys.executable, "-c", code, "reproduce", "--data", tmp_path / "data", "--out", tmp_path / "out"]
    command.append("--no-figures")
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    header, *rows = output[output.index("Ours (published)") :].splitlines()[: len(PUBLISHED)]
    assert header.split()[2:] == [*(task for tasks in archives.values() for task in tasks), "Development", "Final"]
    winner = next(row for row in rows if row.startswith("dbi_mixup")).split()
    ours = next(row for row in rows_of(tmp_path / "out/leaderboard.csv") if row["measure"] == "dbi_mixup")
    assert winner[-2:] == [f"{np.mean([float(ours[f'task{n}']) for n in (6, 7, 8, 9)]):.2f}", "(22.92)"]
    words = " ".join(output.split())
    assert "flip+saturation 12 9 12" in words and "Final score 9.16 9.25 10.16" in words and "print 10.6" in words


def test_other_data_gets_no_published_scores():
    from pgdl.analysis.published import beside_published
    from pgdl.report.leaderboard import Leaderboard

    assert beside_published(Leaderboard(["cifar10_vgg", "like_task1", "task3"], [])) is None


def test_the_published_means_match_their_tasks():
    for scores in PUBLISHED.values():
        np.testing.assert_allclose([np.mean(scores[2:4]), np.mean(scores[4:8])], scores[8:], atol=0.02)
