"""The commands that fetch, make, check and show data."""

import shlex
import sys
from argparse import Namespace
from pathlib import Path

from pgdl.data.archive_tasks import TASKS
from pgdl.locations import SAMPLE_DATA
from pgdl.report.terminal import progress_bar
from pgdl.runs.settings import whole_number
from pgdl_ingestion.files import InputError

from .arguments import AddCommand, add_settings


def add_commands(command: AddCommand) -> None:
    sub = command(download)
    sub.add_argument("archive", choices=list(TASKS))
    counts = ", ".join(f"{task} ({count} models)" for tasks in TASKS.values() for task, count in tasks.items())
    sub.add_argument("--task", action="append", default=[], metavar="T", help=f"only this one, of {counts}")
    sub.add_argument("--limit", type=whole_number(1), metavar="N", help="only each task's first N models")
    sub.add_argument("--out", type=Path, default=Path("data"), metavar="DIR", help="default: %(default)s")
    sub.add_argument("--mirror", metavar="URL", help="where the zips are, in place of Google's storage")

    sub = command(validate)
    sub.add_argument("data", type=Path, nargs="?", default=SAMPLE_DATA)
    add_settings(sub, "jobs")

    sub = command(zoo)
    sub.add_argument("spec", help="a TOML file, or the name of a shipped one")
    sub.add_argument(
        "--images",
        type=Path,
        required=True,
        metavar="FILE.npz",
        help="holds x_train, y_train, x_test and y_test",
    )
    sub.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_settings(sub, "jobs")

    sub = command(augmentations)
    add_settings(sub, "data")
    sub.add_argument("--task", metavar="T", help="default: the first")
    sub.add_argument("--image", type=Path, metavar="FILE", help="a picture of your own, in place of the task's")
    sub.add_argument("--out", type=Path, default=Path("augmentations.png"), metavar="FILE", help="default: %(default)s")
    add_settings(sub, "seed")


def download(options: Namespace) -> None:
    """Fetch and unpack one of the competition's archives, or some of its tasks."""
    from pgdl.data import download
    from pgdl.data.archive_parts import Part

    with (
        progress_bar("Downloading", in_bytes=True) as downloading,
        progress_bar("Unpacking", in_bytes=True) as unpacking,
    ):
        part, mirror = Part(options.task, options.limit), options.mirror or download.MIRROR
        folder = download.download(options.archive, part, options.out, mirror, downloading, unpacking)
    print(f"The data is in {folder}. Next: pgdl run --data {shlex.quote(str(folder))}")


def validate(options: Namespace) -> None:
    """Check every record, model and reference file of some data."""
    from pgdl.data.tasks import open_data
    from pgdl.data.validation import inspect_tasks
    from pgdl.runs.workers import Resources

    data = open_data(options.data)
    if absent := sorted(data.references.keys() - {task.name for task in data.tasks}):
        raise InputError(f"{data.references[absent[0]]} describes a task whose models are not in {options.data}")
    with progress_bar("Reading") as progress:
        descriptions = inspect_tasks(data.tasks, Resources(options.jobs).pool(), progress)
    for name, description in descriptions.items():
        remark = "" if name in data.scorers else "; no reference file, so no score"
        print(f"ok  {name}: {description}{remark}")


def zoo(options: Namespace) -> None:
    """Train a grid of models as a new task."""
    from pgdl.runs.workers import Resources
    from pgdl.zoo.grid import train_grid
    from pgdl.zoo.spec import read_spec

    spec = read_spec(options.spec)
    with progress_bar("Training") as progress:
        pool = Resources(options.jobs).pool()
        gaps = train_grid(spec, options.images, options.out, pool, progress, lambda note: print(note, file=sys.stderr))
    print(f"{spec.name}: {len(gaps)} models in {options.out}, with gaps from {min(gaps):.3f} to {max(gaps):.3f}.")


def augmentations(options: Namespace) -> None:
    """Draw some images under every augmentation."""
    from pgdl.analysis.picture_files import is_our_picture, require_picture_name
    from pgdl.data.tasks import open_data
    from pgdl_ingestion.contract.runtime import start_tensorflow
    from pgdl_ingestion.outputs import output_file

    require_picture_name(options.out)
    task = open_data(options.data, [options.task] if options.task else []).tasks[0]
    with output_file(options.out, [options.image] if options.image else [], is_our_picture) as partial:
        start_tensorflow()
        from pgdl.analysis.augmentation_grid import draw

        draw(task, options.image, partial, options.seed)
    print(f"Wrote {options.out}")
