"""Where the kit's folders are: beside this package in a checkout, and inside it once installed."""

from pathlib import Path

import pgdl_ingestion
import pgdl_measures
import pgdl_scoring

_HERE = Path(__file__).resolve().parent
KIT = _HERE / "kit" if (_HERE / "kit").is_dir() else _HERE.parent
SAMPLE_DATA = KIT / "sample_data"
SAMPLE_SUBMISSION = KIT / "sample_submission"
MEASURES_PACKAGE = Path(pgdl_measures.__path__[0])
PROGRAM_PACKAGES = {
    "ingestion_program": Path(pgdl_ingestion.__path__[0]),
    "scoring_program": Path(pgdl_scoring.__path__[0]),
}
