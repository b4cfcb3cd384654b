import collections
import itertools
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from pgdl_scoring import metric
from pgdl_scoring.files import ScoringError
from pgdl_scoring.reference import read_reference
from pgdl_scoring.scores import Scorer, score_folders
from pgdl_scoring.statistics import kendall_tau, tau_b
from support import ROOT, read, reference, refusal, succeeds, write

AXES = {"a": [1, 11], "b": [0.0, 0.5], "c": ["x", "y", "z"]}
GAPS = np.random.default_rng(0).random(12) / 2


def naive_score(models, values):
    def entropy(counter):
        return -sum(n / counter.total() * math.log2(n / counter.total()) for n in counter.values())

    gap = {m: entry["metrics"]["train_acc"] - entry["metrics"]["test_acc"] for m, entry in models.items()}
    ratios = []
    for pair in itertools.combinations(next(iter(models.values()))["hparams"], 2):
        cells = collections.defaultdict(list)
        for a, b in itertools.product(models, repeat=2):
            cell = tuple(models[m]["hparams"][name]["current_value"] for m in (a, b) for name in pair)
            cells[cell].append((gap[a] > gap[b], values[a] > values[b]))
        information = gap_entropy = 0
        for events in cells.values():
            gaps, measures = (collections.Counter(side) for side in zip(*events, strict=True))
            for (g, m), n in collections.Counter(events).items():
                information += n / len(events) * math.log2(n * len(events) / gaps[g] / measures[m])
            gap_entropy += entropy(gaps)
        ratios.append(information / gap_entropy)
    return min(ratios)


def lay_out(root, models=None, values=None, task="task"):
    write(root / "ref" / task / "model_configs.json", models or reference(AXES, GAPS))
    write(root / "res" / f"{task}.predict", values or {f"model_{i}": gap for i, gap in enumerate(GAPS)})
    return root / "ref", root / "res"


def score_py(*arguments):
    return subprocess.run(
        [sys.executable, ROOT / "scoring_program/score.py", *arguments], capture_output=True, text=True
    )


def test_published_scores(material):
    published = read(material / "published/scores.json")
    assert len(published) == 10
    for measure, expected in published.items():
        scores = score_folders(material / "published/reference_data", material / "published/predictions" / measure)
        ours = {name: task.score for name, task in scores.tasks.items()} | {"average": scores.average}
        assert ours == pytest.approx(expected, abs=1e-9)


def test_toy_score(material):
    scores = score_folders(material / "toy/sample_data", material / "toy/predictions")
    assert scores.average == pytest.approx(8.468866079751, abs=1e-9)


@pytest.mark.parametrize("seed", range(25))
def test_agrees_with_a_loop_over_pairs(tmp_path, seed):
    random = np.random.default_rng(seed)
    sizes = [4, 4, 3, 3, 2] if seed == 0 else [*random.integers(2, 4, 3), *random.integers(1, 3, seed % 3)]
    axes = {f"h{index}": list(range(size)) for index, size in enumerate(random.permutation(sizes))}
    gaps = random.integers(0, 8, math.prod(sizes)) / 16
    values = {str(i): float(v) for i, v in enumerate((gaps * 16 + random.normal(0, 3, len(gaps))).round())}
    models = reference(axes, gaps)
    assert score_folders(*lay_out(tmp_path, models, values)).average == pytest.approx(100 * naive_score(models, values))


def test_chance_and_p_value_are_calibrated(tmp_path):
    grid = read_reference(write(tmp_path / "model_configs.json", reference(AXES, GAPS)))
    scorer = Scorer(grid)
    random = [scorer(values) for values in np.random.default_rng(1).normal(size=(400, 12))]
    assert np.mean([task.score for task in random]) == pytest.approx(random[0].chance, rel=0.1)
    assert 0.02 < np.mean([task.p_value <= 0.05 for task in random]) < 0.08
    assert scorer(grid.gaps).p_value < 0.01
    assert scorer(np.zeros(12)).p_value == 1


def test_kendall_tau(tmp_path):
    grid = read_reference(write(tmp_path / "model_configs.json", reference(AXES, GAPS.round(1))))
    values = np.random.default_rng(2).integers(0, 5, 12).astype(float)
    assert kendall_tau(grid, values) == pytest.approx(stats.kendalltau(grid.gaps, values)[0])
    additive = grid._replace(gaps=grid.codes @ [1.0, 2, 4])
    taus = [kendall_tau(additive, grid.codes @ [1.0, -1, 0], name) for name in AXES]
    assert taus == [1, -1, None]


@pytest.mark.parametrize("count", [2, 3, 17, 64, 65, 3000])
def test_tau_agrees_with_scipy(count):
    random = np.random.default_rng(count)
    for levels in (2, 9, 10**9):
        first, second = np.c_[[0, 0], [1, 1], random.integers(0, levels, (2, count - 2))]
        assert tau_b(first, second) == pytest.approx(stats.kendalltau(first, second)[0])


@pytest.mark.parametrize("levels", [2, 30, 10**6])
def test_counting_by_blocks_changes_no_score(tmp_path, monkeypatch, levels):
    random = np.random.default_rng(levels)
    gaps, values = random.integers(0, levels, (2, 120)) / levels
    models = reference({"a": [*range(4)], "b": [*range(5)], "c": [*range(6)]}, gaps)
    values = dict(zip(models, gaps + values, strict=True))
    monkeypatch.setattr(metric, "NEAR", 16)
    grid = read_reference(write(tmp_path / "model_configs.json", models))
    assert metric.Metric(grid).score(np.array([*values.values()])) == pytest.approx(naive_score(models, values))


@pytest.mark.parametrize("form", ["three arguments", "two arguments"])
def test_program_writes_the_kits_files(tmp_path, form):
    folders = lay_out(tmp_path)
    write(tmp_path / "res/metadata", "elapsedTime: 12.5\n")
    assert score_py(*(folders if form == "three arguments" else [tmp_path]), tmp_path / "out").returncode == 0
    assert (tmp_path / "out/scores.txt").read_text().splitlines() == [
        "task_task_score: 1.000000000000",
        "task_average_score: 100.000000000000",
        "Duration: 12.500000000000",
    ]
    assert read(tmp_path / "out/scores.json") == {"task_task_score": 1, "task_average_score": 100, "Duration": 12.5}
    assert all(
        "Held fixed" in (tmp_path / "out" / page).read_text() for page in ("scores.html", "detailed_results.html")
    )


def test_a_failure_leaves_the_last_scores(tmp_path):
    folders = lay_out(tmp_path)
    score_py(*folders, tmp_path / "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    lay_out(tmp_path, task="other")
    (tmp_path / "res/other.predict").unlink()
    done = score_py(*folders, tmp_path / "out")
    assert done.returncode == 1 and "other.predict is missing" in done.stderr
    assert len(before) == 4 and {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_task_that_lost_its_reference_is_not_dropped(tmp_path):
    lay_out(tmp_path, task="other")
    (tmp_path / "ref/other/model_configs.json").unlink()
    assert "other/model_configs.json is missing" in refusal("score", *lay_out(tmp_path))


def test_the_command_needs_no_tensorflow(tmp_path):
    code = "import sys, pgdl.cli; pgdl.cli.main(sys.argv[1:]); assert 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, "score", *lay_out(tmp_path)], check=True)


def test_spellings_give_one_score(tmp_path):
    values = dict(enumerate(np.random.default_rng(3).random(12)))
    expected = 100 * naive_score(reference(AXES, GAPS), {str(i): v for i, v in values.items()})
    models = reference(AXES, GAPS, [f"model_{i}" for i in range(12)])
    for index, entry in enumerate(models.values()):
        for name in "ab":
            value = entry["hparams"][name]["current_value"]
            entry["hparams"][name]["current_value"] = [str(value), float(value), f"{value:g}"][index % 3]
    folders = lay_out(tmp_path, models, values)
    for path, encoding in [
        (folders[0] / "task/model_configs.json", "utf-8-sig"),
        (folders[1] / "task.predict", "utf-16"),
    ]:
        path.write_text(json.dumps(read(path), indent=1), encoding, newline="\r\n")
    write(folders[0] / ".ipynb_checkpoints/model_configs.json", "")
    assert score_folders(*folders).average == pytest.approx(expected)


@pytest.mark.parametrize("late", ["a", "z"])
def test_exceeded_gives_an_average_of_zero(tmp_path, late):
    lay_out(tmp_path, values={i: "EXCEEDED" if i == 11 else i for i in range(12)}, task=late)
    lines = succeeds("score", *lay_out(tmp_path))
    assert "0 (out of time)" in lines and lines.splitlines()[-1].split()[:2] == ["Average", "0.00"]


@pytest.mark.parametrize("bad", [math.nan, math.inf, "0.5", None, True, [1], 10**400])
def test_bad_numbers_are_named(tmp_path, bad):
    with pytest.raises(ScoringError, match=r"task\.predict: model_3 is"):
        score_folders(*lay_out(tmp_path, values={i: bad if i == 3 else i for i in range(12)}))
    models = reference(AXES, GAPS)
    models["4"]["metrics"]["test_acc"] = bad
    with pytest.raises(ScoringError, match=r"model_configs\.json: test_acc of model_4 is"):
        score_folders(*lay_out(tmp_path, models))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({i: i for i in [*range(11), 99]}, "lacks model_11, and has the unknown model_99"),
        ({i: i for i in range(12)} | {"model_1": 0}, "model_1 appears twice"),
        ('{"1": 1, "1": 2}', "1 appears twice"),
        ('{"model_0": 0.', "cannot be read"),
        ("[1, 2]", "must be a JSON object"),
    ],
)
def test_bad_prediction_files(tmp_path, values, message):
    with pytest.raises(ScoringError, match=rf"task\.predict.*{message}"):
        score_folders(*lay_out(tmp_path, values=values))


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (reference({"a": list(range(12))}, GAPS), "needs three that vary; found 1"),
        (reference({"a": [1, 2, 3], "b": [1, 2, 3, 4], "c": [1]}, GAPS), "needs three that vary; found 2"),
        (reference(AXES, np.zeros(12)), "never differ in their gap"),
        ({k: v for k, v in reference(AXES, GAPS).items() if k != "5"}, "no model has a=1, b=0.5, c=z"),
        (reference(AXES, GAPS) | {"1": reference(AXES, GAPS)["0"]}, "model_0 and model_1 both have"),
        (reference(AXES, GAPS) | {"2": {"hparams": {}}}, "model_2 lacks 'metrics'"),
        (reference(AXES, GAPS) | {"2": reference(AXES | {"a": [5, 6]}, GAPS)["2"]}, "model_2 has a=5"),
    ],
)
def test_grids_without_a_score(tmp_path, models, message):
    with pytest.raises(ScoringError, match=rf"model_configs\.json.*{message}"):
        score_folders(*lay_out(tmp_path, models))
