"""What a report says and gives to a paper: the verdict, the table and the figures."""

import itertools
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pgdl
from pgdl.cli import main
from pgdl.data.known import Known
from pgdl.report import drawing, plots
from pgdl.report.figure_files import figure_name
from pgdl.report.gallery import Gallery, Series
from pgdl.report.latex import write_latex
from pgdl.report.text import failures
from pgdl_scoring import page
from pgdl_scoring.reference import read_reference
from pgdl_scoring.scores import Scorer
from support import pdf_text, program, reference, write


def sweep(is_grid, seed=0, **noises):
    """Each measure is the gap with that much noise."""
    random = np.random.default_rng(seed)
    runs = pd.DataFrame(itertools.product(range(4), repeat=3), columns=["depth", "width", "lr"])
    runs = runs if is_grid else runs.assign(lr=random.random(64))
    gaps = random.random(64) / 2
    measures = {name: random.normal(gaps, noise) for name, noise in noises.items()}
    return runs.assign(train_acc=1, test_acc=1 - gaps, **measures)


@pytest.mark.parametrize("is_grid", [True, False])
@pytest.mark.parametrize(
    ("noises", "words"),
    [
        ({"good": 0.01, "poor": 1}, "good is best"),
        ({"one": 0.1, "twin": 0.1}, "no clear winner"),
    ],
)
def test_the_verdict(is_grid, noises, words):
    assert words in pgdl.score(sweep(is_grid, **noises)).attrs["verdict"]


@pytest.mark.parametrize("is_grid", [True, False])
def test_noise_is_seldom_taken_for_a_result(is_grid):
    verdicts = [pgdl.score(sweep(is_grid, seed, one=100, two=100)).attrs["verdict"] for seed in range(5)]
    assert sum("is clearly above chance" in verdict for verdict in verdicts) >= 4


def test_the_smallest_p_is_explained_and_all_least_pairs_are_marked(tmp_path):
    models = reference({name: [0, 1, 2] for name in "abc"}, np.random.default_rng(0).random(27))
    scorer = Scorer(read_reference(write(tmp_path / "model_configs.json", models)))
    assert "None of 999 shuffles" in page.verdict(scorer(scorer.grid.gaps))
    constant = scorer(np.zeros(27))
    assert "shuffles" not in page.verdict(constant) and page.task_tables(constant)[0].count("marked") == 3


def test_the_table_compiles_and_names_stay_text(tmp_path):
    names = [r"\input{secret}", "[a] 50% & #1", "*$x$", "(<|>)", "vpm:graphs=80", "a--b", "λ é", '~^_"`\n']
    write_latex(tmp_path, [["(Measure)", "95%"], *([name, "-0.25"] for name in names)])
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{leaderboard}\end{document}"
    command = [program("pdflatex"), "-halt-on-error", write(tmp_path / "paper.tex", paper)]
    subprocess.run(command, cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
    text = pdf_text(tmp_path / "paper.pdf")
    assert all(name in text for name in [*names[:6], "λ"]) and text.count("\N{MINUS SIGN}0.25") == len(names)


def test_figures_name_their_target_and_are_drawn_once(tmp_path, monkeypatch):
    runs = sweep(False, **{"$a$ & <b>": 0.1}).assign(loss=np.arange(64), depth="_x")
    runs.to_csv(tmp_path / "runs.csv", index=False)
    arguments = ["score", str(tmp_path / "runs.csv"), "--target", "loss", "--out", str(tmp_path / "out")]
    main(arguments)
    (svg,) = tmp_path.glob("out/figures/scatter*.svg")
    labels = [element.text for element in ElementTree.parse(svg).findall(".//{*}text")]
    assert {"$a$ & <b>", "loss", "width"} <= set(labels) and "$a$ & <b>" in pdf_text(svg.with_suffix(".pdf"))
    assert "chance" in pdf_text(svg.with_name("leaderboard.pdf"))
    assert "measures compared on runs.csv" in (tmp_path / "out/report.html").read_text()
    before = svg.read_bytes()
    monkeypatch.delattr(drawing, "draw")
    main(arguments)
    assert svg.read_bytes() == before


@pytest.mark.parametrize("values", [[0, 0], [-1.7e308, 1.7e308], [1e-300, 1], [np.nan, 5e-324]])
def test_any_values_can_be_drawn(tmp_path, values):
    models = plots.Models("gap", [1.0, 1.0], [plots.colouring("名前", ["\0", "$"])])
    drawing.draw((plots.scatter("m", np.array(values, float)), models), [tmp_path / "a.svg"])
    assert ElementTree.parse(tmp_path / "a.svg").find(".//{*}use") is not None


@pytest.mark.parametrize("levels", [7, 8, 21, 22, 500])
@pytest.mark.parametrize("prefix", ["", "net"])
def test_no_two_groups_look_alike(levels, prefix):
    found = plots.colouring("name", [f"{prefix}{n % levels}" for n in range(1000)])
    assert len({(group.colour, group.symbol) for group in found.groups}) == len(found.groups) >= 5
    assert set(found.of_model) == set(range(len(found.groups)))


def test_figures_have_names_of_their_own():
    names = ["a:b", "a_b", "A_b", "../a", "a-b", "x" * 300, "x" * 301]
    files = {figure_name(measure, task) for measure in names for task in names}
    assert len(files) == len(names) ** 2 and all(len(file) < 120 and "/" not in file for file in files)


@pytest.mark.parametrize(("tasks", "measures", "name"), [(1, 200, "m"), (100, 2, "<" * 500)])
def test_a_page_stays_under_ten_megabytes(tasks, measures, name):
    values = {f"{name}{n}": n / 7 for n in range(20_000 // tasks)}
    columns = {f"h{n}": {model: model for model in values} for n in range(8)}
    known = dict.fromkeys(map(str, range(tasks)), Known(values, columns, list(columns)))
    series = [Series(f"m{n}", task, values) for n in range(measures) for task in known]
    gallery = Gallery(series, known, None)
    parts = [part for one in series for part in gallery.scatter(one.measure, one.task)] + gallery.ending()
    parts += failures([f"{name * 1000} failed:\n{'line\n' * 9000}cause"] * 100)
    assert 5e6 < len("".join(parts).encode()) < 8e6  # the rest is for the tables, which have limits of their own
