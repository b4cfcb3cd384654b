import os
import shutil
from pathlib import Path

import pytest

from pgdl_ingestion.contract.runtime import thread_environment
from support import write_task

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# The tests run side by side, so each takes one core unless it asks for more.
os.environ.update(thread_environment(1), LOKY_MAX_CPU_COUNT="1")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Calibrations stay out of the user's cache, and none from an earlier run is used."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def material():
    """Other people's grids, predictions and scores, which are not part of the project."""
    folder = os.environ.get("PGDL_REFERENCE_MATERIAL")
    if not folder:
        pytest.skip("PGDL_REFERENCE_MATERIAL is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """One task of eight models, named tiny. Read-only."""
    return write_task(tmp_path_factory.mktemp("data"), "tiny")


@pytest.fixture
def data(tiny, tmp_path):
    """A copy to damage."""
    return Path(shutil.copytree(tiny, tmp_path / "dätä set"))
