"""Times each command and interface on the sample data: python -m benchmarks.commands [ROW ...]"""

import shlex
import string
import sys
import tempfile

from pgdl.locations import KIT, SAMPLE_DATA

from .timing import PGDL, race

# In order, since some use what earlier ones wrote to $work.
ROWS = {
    "make run": "make -C $kit run OUT=$work/run",
    "make run, again": "make -C $kit run OUT=$work/run",
    "score": "$pgdl score $data $work/run",
    "--help": "$pgdl --help",
    "measures": "$pgdl measures",
    "pack": "$pgdl pack --out $work/sample.zip",
    "check": "$pgdl check $work/sample.zip",
    "bundle": "$pgdl bundle --out $work/bundle.zip",
    "validate": "$pgdl validate",
    "augmentations": "$pgdl augmentations --out $work/figure.png",
    "augmentations_1": "$pgdl run augmentations_1 --out $work/one",
    "all three": "$pgdl compare augmentations_1 augmentations_2 augmentations_3 --out $work/three",
    "compare finished runs": "$pgdl compare $work/run $work/one --out $work/finished",
    "tune": "$pgdl tune --out $work/tune",
    "API": "$python -c 'import pgdl; pgdl.score(pgdl.run(\"augmentations\"))'",
    "ingestion.py": "$python $kit/ingestion_program/ingestion.py $data $work/ingested . $kit/sample_submission",
}


def main(chosen: list[str]) -> None:
    with tempfile.TemporaryDirectory() as work:
        paths = {"python": sys.executable, "kit": KIT, "data": SAMPLE_DATA, "work": work}
        words = {name: shlex.quote(str(path)) for name, path in paths.items()} | {"pgdl": shlex.join(PGDL)}
        for title in chosen or ROWS:
            command = shlex.split(string.Template(ROWS[title]).substitute(words))
            race(title, lambda _, command=command: command, None, 1)  # type: ignore[misc]


if __name__ == "__main__":
    main(sys.argv[1:])
