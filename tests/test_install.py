"""pgdl from a wheel and from git, away from the checkout."""

import importlib.metadata
import io
import os
import subprocess
import sys
import tomllib
import venv
import zipfile

import pytest

from support import ROOT, read


def modules_below(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*.py")}


def test_the_list_of_packages_is_complete():
    """An editable install finds a package that is not listed, but a wheel goes without it."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    roots = {name: ROOT / folder for name, folder in settings["package-dir"].items() if "." not in name}
    found = {".".join([name, *module.split("/")[:-1]]) for name in roots for module in modules_below(roots[name])}
    assert {name for name in settings["packages"] if not name.startswith("pgdl.kit.")} == found


def run(*command, cwd):
    return subprocess.run(list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed(tmp_path, source):
    target = f"git+file://{ROOT}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, cwd=tmp_path)  # by way of the sdist
        (target,) = tmp_path.glob("*.whl")
        (about,) = (path for path in zipfile.Path(target).iterdir() if path.name.endswith(".dist-info"))
        assert "tensorflow[and-cuda]" in (about / "METADATA").read_text()
    venv.create(tmp_path / "env", with_pip=True)
    python, pgdl = tmp_path / "env/bin/python", tmp_path / "env/bin/pgdl"
    if os.environ.get("PGDL_INSTALL_DEPENDENCIES"):
        run(python, "-m", "pip", "install", "--quiet", target, cwd=tmp_path)
    else:  # borrow this environment's gigabytes. A path in a .pth file does not bring its editable pgdl along.
        run(python, "-m", "pip", "install", "--quiet", "--no-deps", target, cwd=tmp_path)
        packages = next((tmp_path / "env/lib").glob("*/site-packages"))
        (packages / "borrowed.pth").write_text(str(importlib.metadata.distribution("tensorflow").locate_file("")))
    assert str(tmp_path) in run(python, "-c", "import pgdl.locations as l; print(l.SAMPLE_DATA)", cwd=tmp_path)

    if source == "wheel":
        assert "Average" in run(pgdl, "run", cwd=tmp_path)
        assert read(tmp_path / "results/scores.json")["task_average_score"] == pytest.approx(13.66, abs=0.005)
        run(pgdl, "bundle", cwd=tmp_path)
        for program in ("ingestion_program", "scoring_program"):
            packed = zipfile.ZipFile(io.BytesIO(zipfile.Path(tmp_path / "bundle.zip", f"{program}.zip").read_bytes()))
            assert {name for name in packed.namelist() if name.endswith(".py")} == modules_below(ROOT / program)
    run(pgdl, "init", "mine", cwd=tmp_path)
    run(pgdl, "pack", "mine", cwd=tmp_path)
    assert "pgdl_measures/robustness.py" in zipfile.ZipFile(tmp_path / "submission.zip").namelist()
    if source == "wheel":
        assert "ready to upload" in run(pgdl, "check", "submission.zip", cwd=tmp_path)
