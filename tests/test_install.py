"""pgdl from a wheel and from git, away from the checkout."""

import os
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

from support import ROOT, read

pytestmark = pytest.mark.install


def run(*command, cwd):
    return subprocess.run(list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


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
        (next((tmp_path / "env/lib").glob("*/site-packages")) / "borrowed.pth").write_text(
            sysconfig.get_path("purelib")
        )
    assert str(tmp_path) in run(python, "-c", "import pgdl.locations as l; print(l.SAMPLE_DATA)", cwd=tmp_path)

    if source == "wheel":
        assert "Average" in run(pgdl, "run", cwd=tmp_path)
        assert len(read(tmp_path / "results/scores.json")) == 4
        run(pgdl, "bundle", cwd=tmp_path)
        assert "scoring_program.zip" in zipfile.ZipFile(tmp_path / "bundle.zip").namelist()
    run(pgdl, "init", "mine", cwd=tmp_path)
    run(pgdl, "pack", "mine", cwd=tmp_path)
    assert "ready to upload" in run(pgdl, "check", "submission.zip", cwd=tmp_path)
