"""Times each command and interface: on the sample data, or with --scale on a multiple of its first task."""

import argparse
import contextlib
import functools
import shlex
import shutil
import string
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

from pgdl.locations import KIT, SAMPLE_DATA
from pgdl_ingestion.task.folders import find_tasks

from .inputs import enlarge, write_reference, write_sweep, write_zoo_order
from .timing import PGDL, Cost, cost, median

# In order, since some use what earlier ones wrote to $work.
ROWS = {
    "make-run": "make -C $kit run DATA=$data OUT=$work/run",
    "rerun": "make -C $kit run DATA=$data OUT=$work/run",
    "score": "$pgdl score $data $work/run",
    "score-csv": "$pgdl score $work/sweep.csv --out $work/sweep",
    "help": "$pgdl --help",
    "measures": "$pgdl measures",
    "init": "$pgdl init $work/mine",
    "pack": "$pgdl pack --out $work/sample.zip",
    "check": "$pgdl check $work/sample.zip --data $data",
    "bundle": "$pgdl bundle --data $data --out $work/bundle.zip",
    "validate": "$pgdl validate $data",
    "augmentations": "$pgdl augmentations --out $work/figure.png",
    "run-gap_estimate": "$pgdl run gap_estimate --data $data --out $work/estimate",
    "compare-finished": "$pgdl compare $work/run $work/estimate --data $data --out $work/finished",
    "run-augmentations_1": "$pgdl run augmentations_1 --data $data --out $work/one",
    "compare-three": "$pgdl compare augmentations_1 augmentations_2 augmentations_3 --data $data --out $work/three",
    "tune": "$pgdl tune --data $data --out $work/tune",
    "reproduce": "$pgdl reproduce --data $data --out $work/reproduce",
    "download": "$pgdl download public --mirror $mirror --out $work/downloaded",
    "zoo": "$pgdl zoo $work/zoo.toml --images $work/zoo.npz --out $work/zoo",
    "pgdl.run": "$python -c 'import pgdl, sys; _, m, d = sys.argv; pgdl.score(pgdl.run(m, d), d)' augmentations $data",
    "pgdl.measure": "$python -c 'import pgdl, sys; _, m, name, d = sys.argv; task = pgdl.load_task(name, d);"
    " pgdl.measure(m, task.load_model(0), task.dataset)' augmentations cifar10_vgg $data",
    "ingestion.py": "$python $kit/ingestion_program/ingestion.py $data $work/ingested . $kit/sample_submission",
}


@contextlib.contextmanager
def serving(folder: str) -> Iterator[str]:
    """Yield the folder's address on loopback."""
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def time_rows(rows: Sequence[str], scale: Sequence[int] | None) -> Iterator[Cost]:
    models, images = scale or (1, 1)
    sizes = [2, 2, 2, 2, 2 * models]
    with tempfile.TemporaryDirectory() as temporary, serving(temporary) as mirror:
        work, data = Path(temporary), SAMPLE_DATA
        if scale:
            (task,), data = find_tasks(SAMPLE_DATA / "input_data/cifar10_vgg"), work / "data"
            enlarge(task, 800, data / "input_data" / task.name, 32 * models, images)
            write_reference(sizes, data / "reference_data" / task.name)
        write_sweep(sizes, work / "sweep.csv")
        write_zoo_order(8 * models, min(150 * images, 1500), work)
        if "download" in rows:
            shutil.make_archive(str(work / "public_data"), "zip", shutil.copytree(data, work / "without links"))
        paths = {"mirror": mirror, "python": sys.executable, "kit": KIT, "data": data, "work": work}
        words = {name: shlex.quote(str(path)) for name, path in paths.items()} | {"pgdl": shlex.join(PGDL)}
        for row in rows:
            command = shlex.split(string.Template(ROWS[row]).substitute(words))
            yield cost(lambda _, command=command: command)  # type: ignore[misc]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--scale", nargs=2, type=int, metavar=("MODELS", "IMAGES"), help="times as many of each")
    parser.add_argument("--rounds", type=int, default=1, help="report the median of this many")
    options = parser.parse_args()
    rounds = [time_rows(options.rows, options.scale) for _ in range(options.rounds)]
    for row, *costs in zip(options.rows, *rounds, strict=True):
        print(f"{row:24}", median(costs), flush=True)


if __name__ == "__main__":
    main()
