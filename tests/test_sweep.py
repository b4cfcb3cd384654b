import itertools

import numpy as np
import pandas as pd
import pytest

import pgdl
from pgdl.data.sweep import Choices, read_sweep
from pgdl_scoring.files import ScoringError
from pgdl_scoring.scores import score_folders
from support import reference, succeeds, write

AXES = {"lr": [0.001, 0.01], "depth": [2, 3, 4], "optimizer": ["sgd", "adam"]}
GAPS, VALUES = np.random.default_rng(0).permutation(12) / 64, np.random.default_rng(1).normal(size=12).round(4)
HEADER = ["run", *AXES, "train_acc", "test_acc", "flatness"]
ROWS = [
    [f"run-{n}", *map(str, [*point, 1.0, 1 - GAPS[n], VALUES[n]])]
    for n, point in enumerate(itertools.product(*AXES.values()))
]


def text(header=HEADER, rows=ROWS, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in [header, *rows])


FORMS = {
    "plain": text(),
    "excel": "\ufeffsep=;\r\nMy sweep;;\r\n\r\n"
    + text(delimiter=";").replace(".", ",").replace("\n", "\r\n")
    + ";;;\r\n",
    "percent": text(rows=[[*row[:4], *(f"{100 * float(cell)}%" for cell in row[4:6]), row[6]] for row in ROWS]),
    "tabs": text(["Name", "lr", "depth", "optimizer", "Train Accuracy", "val/acc", "flatness"], delimiter="\t"),
    "pandas": text(["", *HEADER], [[str(n), *row] for n, row in enumerate(ROWS)], ", "),
    "wandb": text(
        ["Name", "State", "Notes", "Created", "Runtime", *AXES, "epoch", "train/accuracy", "test/accuracy", "flatness"],
        [
            *(
                [row[0], "finished", "-", f"2026-01-{n + 1}", str(n % 2), *row[1:4], str(n % 3), *row[4:]]
                for n, row in enumerate(ROWS)
            ),
            ["run-12", "crashed", "-", "2026-01-13", "0", *ROWS[0][1:4], "0", "0.3", "0.3", "7"],
        ],
    ),
    "optuna": text(
        [
            "number",
            "value",
            "duration",
            *(f"params_{n}" for n in AXES),
            *(f"user_attrs_{n}" for n in HEADER[4:]),
            "state",
        ],
        [
            *([str(n), row[5], f"0 days 00:0{n % 2}:00", *row[1:], "COMPLETE"] for n, row in enumerate(ROWS)),
            ["12", "", "", *ROWS[0][1:4], "", "", "", "FAIL"],
        ],
    ),
    "keras": text(
        ["epoch", *HEADER[:4], "sparse_categorical_accuracy", "val_sparse_categorical_accuracy", "flatness"],
        [line for row in ROWS for line in (["0", *row[:4], "0.5", "0.5", "1"], ["1", *row])],
    ),
    "tracker": text(
        ["run_id", *(f"params.{name}" for name in AXES), *(f"metrics.{name}" for name in HEADER[4:]), "status"],
        [[*row, "FINISHED"] for row in ROWS],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_official_score(tmp_path, form):
    write(tmp_path / "task/model_configs.json", reference(AXES, GAPS))
    write(tmp_path / "task.predict", dict(enumerate(VALUES)))
    (task,) = read_sweep(write(tmp_path / "sweep.csv", FORMS[form]), Choices()).tasks.values()
    (values,) = task.measures.values()
    assert task.runs.gaps.tolist() == GAPS.tolist() and values.tolist() == VALUES.tolist()
    (score,) = pgdl.score(tmp_path / "sweep.csv")["score"]
    assert score == pytest.approx(score_folders(tmp_path, tmp_path).average)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text().replace(str(VALUES[3]), "0.5x"), "line 5: flatness is '0.5x'"),
        (text().replace(str(VALUES[3]), '"1,234"'), "line 5: flatness is '1,234'"),
        (text().replace("run-2,0.001,3,sgd,1.0", "run-2,0.001,3,sgd,99"), "line 4: train_acc must be all fractions"),
        (text().replace("train_acc", "loss"), "needs a column train_acc"),
        (text().replace("lr", "depth"), "two columns named depth"),
        (text() + "run-12,0.1\n", "line 14: 2 cells"),
        (FORMS["excel"].replace(str(VALUES[3]).replace(".", ","), "1.200"), "line 8: flatness is '1.200'"),
        (text(rows=[[*row[:5], "", ""] for row in ROWS]), "none of its 12 runs finished"),
        ("", "needs a header"),
    ],
)
def test_ambiguous_files_name_the_cause(tmp_path, content, message):
    with pytest.raises(ScoringError, match=message):
        read_sweep(write(tmp_path / "sweep.csv", content), Choices())


def test_an_incomplete_grid_is_scored_only_on_request(tmp_path):
    path = write(tmp_path / "sweep.csv", text(rows=ROWS[:-1]))
    board = pgdl.score(path)
    assert "no model has lr=0.01, depth=4, optimizer=adam" in board.attrs["notes"][-1]
    assert board["score"].isna().all() and board["granulated_tau"].notna().all()
    assert "NOT COMPARABLE" in succeeds("score", path, "--incomplete", "--out", tmp_path / "out")
    assert all("not comparable" in (tmp_path / "out" / name).read_text() for name in ("leaderboard.csv", "report.html"))


FRAME = pd.DataFrame(ROWS, columns=HEADER).astype(dict.fromkeys(["lr", "depth", *HEADER[4:]], float))


@pytest.mark.parametrize(
    ("delimiter", "cells"),
    [(";", ["1.200", "1.234.567", "2.000,5", "12"]), (",", ['"1,200"', '"1,234,567"', '"2,000.5"', "12"])],
)
def test_marks_between_thousands_are_read_where_the_column_shows_them(tmp_path, delimiter, cells):
    point = {";": ",", ",": "."}[delimiter]
    rows = [[*(cell.replace(".", point) for cell in row[:-1]), cells[n % 4]] for n, row in enumerate(ROWS)]
    sweep = read_sweep(
        write(tmp_path / "sweep.csv", text(rows=rows, delimiter=delimiter)), Choices(measures=["flatness"])
    )
    assert sweep.tasks["score"].measures["flatness"].tolist() == 3 * [1200, 1234567, 2000.5, 12]


def test_seeds_are_averaged_with_or_without_their_column():
    offsets = np.random.default_rng(2).normal(size=12)
    both = pd.concat([FRAME.assign(seed=n, flatness=VALUES + sign * offsets) for n, sign in enumerate([1, -1])])
    expected = pgdl.score(FRAME)[["score", "kendall_tau", "granulated_tau"]]
    for table in (both, both.drop(columns="seed")):
        pd.testing.assert_frame_equal(pgdl.score(table)[expected.columns], expected)


def test_every_column_has_a_role_or_is_named():
    extras = {
        "rounded": VALUES.round(),
        "val_loss": GAPS + 1,
        "host": list("abcdefghijkl"),
        "gpus": 1,
        "_step": range(12),
    }
    board = pgdl.score(FRAME.assign(**extras, partial=[np.nan, *VALUES[1:]]))
    notes = " ".join(board.attrs["notes"])
    assert set(board.index) == {"flatness", "rounded", "partial"} and "Hyperparameters: lr, depth, optimizer." in notes
    assert all(name in notes for name in ["val_loss", "host", "gpus", "_step", "partial is judged without 1"])


def test_descriptions_messages_and_copies_are_no_hyperparameters():
    extras = {"hparams_json": [str(row) for row in ROWS], "hessian_error": 6 * ["", "no memory"]}
    board = pgdl.score(FRAME[:-1].assign(**{name: cells[:-1] for name, cells in extras.items()}, kind=FRAME.optimizer))
    assert "Hyperparameters: lr, depth, optimizer." in board.attrs["notes"]


def test_a_target_and_groups():
    table = pd.concat([FRAME.assign(data="a", loss=VALUES), FRAME.assign(data="b", loss=VALUES + 9, run=None)])
    board = pgdl.score(table, target="loss", group="data", measures=["flatness"])
    assert board.loc["flatness", ["a", "b", "mean", "kendall_tau"]].tolist() == pytest.approx([100, 100, 100, 1])
    named = pgdl.score(FRAME.rename(columns={"train_acc": "fit", "test_acc": "held-out"}), target="fit-held-out")
    assert named["score"].equals(pgdl.score(FRAME)["score"])


def test_a_random_search_needs_no_flag():
    board = pgdl.score(FRAME.assign(lr=np.geomspace(1e-4, 1e-1, 12)))
    assert "this is a random search" in board.attrs["notes"][-1] and list(board.index) == ["flatness"]
    assert board[["kendall_tau", "granulated_tau", "sign_error", "added_r2"]].notna().all(axis=None)
