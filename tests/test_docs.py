"""The manual's commands and snippets, on tiny tasks that stand in for the sample data."""

import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

from pgdl.cli import parser
from pgdl_measures.catalogue import MEASURES
from support import ROOT, write, write_task

PAGES = {path.name: path for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, kinds):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)
    return [(kind, text) for kind, text in found if kind in kinds]


@pytest.fixture(scope="module")
def sample_data(tmp_path_factory):
    return write_task(write_task(tmp_path_factory.mktemp("sample"), "cifar10_vgg"), "fashion_mnist_nin")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, ["sh", "python"])])
def test_the_blocks_run(page, sample_data, tmp_path):
    preamble = f"import pathlib, pgdl.locations\npgdl.locations.SAMPLE_DATA = pathlib.Path({str(sample_data)!r})\n"
    if page != "tutorial.md":  # drawing them takes longer than a tiny run
        preamble += "import pgdl.report.gallery\npgdl.report.gallery.write_figures = lambda *_: None\n"
    write(tmp_path / "bin/pgdl", f"#!{sys.executable}\n{preamble}import pgdl.cli\npgdl.cli.main()").chmod(0o755)
    write(tmp_path / "bin/python", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"').chmod(0o755)
    (tmp_path / "sample_data").symlink_to(sample_data)
    random, y = np.random.default_rng(0), np.arange(600) % 3
    x = random.random((600, 8, 8, 3)) + 0.2 * np.eye(3)[y, None, None] * random.random((600, 1, 1, 1))
    np.savez(tmp_path / "images.npz", x_train=x[:60], y_train=y[:60], x_test=x[60:], y_test=y[60:])
    environment = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    for kind, text in blocks(page, ["sh", "python", "toml", "csv"]):
        if file := re.match(r"# (\S+)\n", text):
            write(tmp_path / file[1], text)
        else:
            command = ["sh", "-ec", text] if kind == "sh" else [sys.executable, "-c", preamble + text]
            done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, text + done.stderr


def test_the_other_commands_exist():
    lines = [line for page in PAGES for _, text in blocks(page, ["console"]) for line in text.splitlines()]
    commands = [shlex.split(line)[1:] for line in lines if line.startswith(("$ pgdl", "$ make"))]
    assert len(commands) > 5
    for program, *arguments in commands:
        if program == "pgdl":
            parser().parse_args(arguments)
        else:
            subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True, capture_output=True)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists()
        if anchor:
            assert anchor.replace("-", " ") in re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)


def test_the_tutorial_is_under_thirty_lines():
    assert sum(len(text.splitlines()) for _, text in blocks("checkpoints.md", ["sh", "python"])) < 30


def test_every_measure_is_described():
    assert not [name for name in MEASURES if f"`{name}`" not in PAGES["measures.md"].read_text()]
