"""pack, check, init, bundle, and zips as submissions."""

import io
import itertools
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from pgdl.cli import main
from pgdl.platforms import bundle
from pgdl.platforms.images import TENSORFLOW_IMAGE, Image
from pgdl.platforms.packing import pack
from pgdl.platforms.rehearsal import check
from pgdl.runs import sources
from pgdl_ingestion.files import InputError
from support import pgdl, read, refusal, submission, succeeds, write

METADATA = {"metadata": "description: a test"}
CODE = "def complexity(model, dataset): return 1\n"


def make_zip(path, contents):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in contents.items():
            archive.writestr(name, text)
    return path


def test_packing_is_clean_complete_and_reproducible(tmp_path):
    succeeds("init", tmp_path / "mine")
    assert "exists already" in refusal("init", tmp_path / "mine")
    for litter in [".DS_Store", "._complexity.py", "__pycache__/x.pyc", "__MACOSX/x", ".git/HEAD", "env/pyvenv.cfg"]:
        write(tmp_path / "mine" / litter, "litter")
    write(tmp_path / "mine/tables/a.json", "{}")
    out = tmp_path / "mine/mine.zip"
    names = pack(tmp_path / "mine", out)
    assert [n for n in names if not n.startswith("pgdl_measures/")] == [
        "__init__.py",
        "complexity.py",
        "metadata",
        "tables/a.json",
    ]
    assert "pgdl_measures/robustness.py" in names
    first = out.read_bytes()
    os.utime(tmp_path / "mine/complexity.py", (1e9, 1e9))
    (tmp_path / "mine/complexity.py").chmod(0o600)
    pack(tmp_path / "mine", out)
    assert out.read_bytes() == first


def test_code_that_does_not_import_the_measures_gets_no_copy(tmp_path):
    write(tmp_path / "mine/complexity.py", CODE)
    assert pack(tmp_path / "mine", tmp_path / "mine.zip") == ["__init__.py", "complexity.py", "metadata"]


def test_a_packed_measure_passes_the_check(tiny, tmp_path):
    succeeds("pack", "vpm:graphs=2", "--out", tmp_path / "vpm.zip")
    lines = succeeds("check", tmp_path / "vpm.zip", "--data", tiny)
    assert "3 models gave finite values" in lines and "of the 300 s budget" in lines


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"mine/complexity.py": CODE, "mine/metadata": ""}, "wrapping folder, mine/"),
        (METADATA, "has no complexity.py"),
        ({"mine/complexity.py": CODE, "__MACOSX/mine/._complexity.py": ""}, "wrapping folder, mine/"),
        ({"mine\\complexity.py": CODE}, "backslashes"),
        ({"complexity.py": "import lib.a", "lib\\a.py": "", **METADATA}, "backslashes"),
        ({"Complexity.py": CODE, **METADATA}, "has Complexity.py, which must be named exactly"),
        ({"complexity.py.txt": CODE, **METADATA}, "has complexity.py.txt"),
        ({"complexity.py": CODE, "metadata.txt": ""}, "has metadata.txt"),
        ({"complexity.py": CODE, "metadata": r"{\rtf1 description: a}"}, "rich text"),
        ({"complexity.py": CODE.encode("utf-16"), **METADATA}, "UTF-16"),
        ({"complexity.py": "import helper", "Helper.py": "", **METADATA}, "spelt Helper"),
        ({"mine.zip": b"PK\5\6" + bytes(18)}, "use mine.zip itself"),
        ({"complexity.py": CODE, "task4.predict": "", **METADATA}, "would score in place"),
        ({"complexity.py": CODE}, "no file named metadata"),
        ({"complexity.py": CODE, "metadata": "description: a: b"}, "not valid YAML"),
        ({"complexity.py": CODE, "metadata": "my measure"}, "must hold a line"),
        ({"complexity.py": CODE, "metadata": "description: a\nteam: b"}, "would fetch team"),
        ({"complexity.py": "import torch", **METADATA}, "line 1: missing import: torch"),
        (
            {"complexity.py": "def f():\n from pgdl_measures import augment", **METADATA},
            "missing import: pgdl_measures",
        ),
        ({"complexity.py": "import helper", "helper.py": "(n := 1)", **METADATA}, "helper.py, line 1.*too new"),
        ({"complexity.py": "from __future__ import annotations", **METADATA}, "too new.*3.7"),
        ({"complexity.py": "a: tuple = (1, 2)\nb: tuple = (1), 2", **METADATA}, "line 2.*too new"),
        ({"complexity.py": "import dataclasses", **METADATA}, "too new.*3.7"),
        ({"complexity.py": "def f(x: list[int]): pass", **METADATA}, "too new.*3.9"),
        ({"complexity.py": "a = 1\nprint(f'{a=}')", **METADATA}, "too new"),
        ({"complexity.py": "try: pass\nexcept KeyError, OSError: pass", **METADATA}, "line 2.*too new"),
        ({"complexity.py": "class A:\n def f(self) -> A: pass", **METADATA}, "line 2: A is not defined yet"),
        ({"complexity.py": CODE, "../outside.py": "", **METADATA}, "could escape"),
        ({"complexity.py": CODE, "/absolute.py": "", **METADATA}, "could escape"),
        ({"complexity.py": CODE, "a\\..\\..\\b.py": "", **METADATA}, "could escape"),
    ],
)
def test_check_names_the_cause(tiny, tmp_path, contents, message):
    with pytest.raises(InputError, match=message):
        list(check(make_zip(tmp_path / "bad.zip", contents), tiny, None, Image()))


@pytest.mark.parametrize(
    ("offset", "byte", "message"), [(8, 1, "has a password"), (10, 9, "Deflate64"), (41, 0xA1, "holds a link")]
)
def test_check_names_what_an_archiver_did(tiny, tmp_path, offset, byte, message):
    path = make_zip(tmp_path / "a.zip", {"complexity.py": CODE})
    content = bytearray(path.read_bytes())
    content[content.index(b"PK\1\2") + offset] = byte
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(check(path, tiny, None, Image()))
    with pytest.raises(InputError, match="is a gzip archive"):
        list(check(Path(shutil.make_archive(tmp_path / "b", "gztar", tiny)), tiny, None, Image()))


def test_check_judges_by_the_image(tiny, tmp_path):
    def verdict(image):
        path = make_zip(tmp_path / "a.zip", {"complexity.py": "import sklearn", **METADATA})
        return list(itertools.islice(check(path, tiny, None, image), 2))[-1]

    assert "once pgdl's bundle has added sklearn" in verdict(Image())
    assert "is not known" in verdict(Image("lab/image", False))
    with pytest.raises(InputError, match="sklearn is neither in the zip nor in the image tensorflow/"):
        verdict(Image(TENSORFLOW_IMAGE, False))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import time\ndef complexity(model, dataset): return time.time() % 1", "not repeatable"),
        ("def complexity(model, dataset): return float('inf')", "must return a finite number"),
        ("import absent_package", "No module named 'absent_package'"),
    ],
)
def test_check_runs_the_zip(tiny, tmp_path, code, message):
    pack(submission(tmp_path / "mine", code), tmp_path / "mine.zip")
    done = pgdl("check", tmp_path / "mine.zip", "--data", tiny, "--python", sys.executable)
    assert done.returncode == 1 and message in done.stderr


def test_run_takes_a_wrapped_zip(tiny, tmp_path):
    archive = make_zip(tmp_path / "a.zip", {"mine/complexity.py": CODE, "__MACOSX/mine/._complexity.py": ""})
    succeeds("run", archive, "--data", tiny, "--out", tmp_path, "--limit", 1)
    assert read(tmp_path / "tiny.predict") == {"model_0": 1}


def test_zips_past_the_limit_or_damaged_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_BYTES", 10**6)
    with pytest.raises(InputError, match="past the limit"):
        sources.resolve(make_zip(tmp_path / "bomb.zip", {"complexity.py": " " * 10**7}), tmp_path / "scratch")
    assert not (tmp_path / "scratch").exists()
    with pytest.raises(InputError, match="cannot be unpacked"):
        sources.resolve(write(tmp_path / "text.zip", "not a zip"), tmp_path / "scratch")


def test_the_bundle_hides_the_answers_and_matches_the_scorer(data, tmp_path):
    task = data / "input_data/tiny"
    shutil.copytree(task / "dataset_1/train", task / "dataset_1/test")
    shutil.move(data / "reference_data/tiny/model_configs.json", task)
    succeeds("bundle", "--data", data, "--out", tmp_path / "bundle.zip", "--docker-image", TENSORFLOW_IMAGE)
    with zipfile.ZipFile(tmp_path / "bundle.zip") as archive:
        competition = yaml.safe_load(archive.read("competition.yaml"))
        assert {competition["image"], competition["terms"], competition["pages"][0]["file"]} <= set(archive.namelist())
        inputs = zipfile.ZipFile(io.BytesIO(archive.read(competition["tasks"][0]["input_data"]))).namelist()
        zipfile.ZipFile(io.BytesIO(archive.read("reference_data.zip"))).extractall(tmp_path / "ref")
    assert len(inputs) == 3 + 8 * 3 and not [name for name in inputs if "test" in name or "configs" in name]
    assert competition["phases"][0]["execution_time_limit"] > 8 * 300
    write(tmp_path / "res/tiny.predict", {n: n for n in range(8)})
    succeeds("score", tmp_path / "ref", tmp_path / "res", "--out", tmp_path / "scores")
    columns = {column["key"] for column in competition["leaderboards"][0]["columns"]}
    assert columns == read(tmp_path / "scores/scores.json").keys() - {"Duration"}


def test_a_bundle_keeps_within_the_limits_and_leaves_nothing_behind(data, tmp_path, monkeypatch, capsys):
    arguments = ["bundle", "--data", str(data), "--out", str(tmp_path / "out/b.zip"), "--docker-image", "lab/image"]
    with subprocess.Popen(["true"]) as killed:
        write(tmp_path / f"out/.partial-{killed.pid}-b.zip", "gigabytes")
    monkeypatch.setattr(bundle, "size_of", lambda contents: 8e9)
    monkeypatch.setattr(bundle, "require_space", print)
    monkeypatch.setattr("signal.signal", print)
    main(arguments)
    assert "needs 16.0 GB of storage" in capsys.readouterr().err
    assert sorted(os.listdir(tmp_path / "out")) == [".b.zip.pgdl", "b.zip"]
    for half in ("input_data", "reference_data"):
        (data / half / "tiny").rename(data / half / ("x" * 26))
    with pytest.raises(SystemExit, match="at most 25 characters"):
        main(arguments)
