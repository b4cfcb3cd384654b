"""The commands. Each imports what it needs when it runs, so that the quick ones stay quick."""

import contextlib
import shlex
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pgdl_ingestion.files import InputError

from .terminal import progress_bar

if TYPE_CHECKING:
    from .running import Settings


def run(options: Namespace) -> None:
    """Run a submission on every model, and score it."""
    from pgdl_scoring.scores import summary

    from .running import run_one

    with _settings(options) as settings:
        result = run_one(options.submission, options.seed, settings)
    _print_problems(result.problems)
    if result.scores.tasks:
        _print_table(summary(result.scores))
    for note in result.notes:
        print(note)
    reused = sum(sheet.reused for sheet in result.sheets)
    print(f"\nResults: {options.out / 'report.html'}" + (f" ({reused} saved values reused)" if reused else ""))
    sys.exit(bool(result.problems))


def score(options: Namespace) -> None:
    """Score .predict files, or a CSV of your own sweep."""
    from pgdl_scoring.program import score_into
    from pgdl_scoring.scores import score_folders, summary

    if options.predictions is None:
        return _score_sweep(options)
    folders = options.reference, options.predictions
    _print_table(summary(score_into(*folders, options.out) if options.out else score_folders(*folders)))


def _score_sweep(options: Namespace) -> None:
    from pgdl_ingestion.outputs import output_folder
    from pgdl_scoring.scores import Scorer

    from .leaderboard import Leaderboard, Standing, write_leaderboard
    from .sweep import read_sweep

    if not options.reference.is_file():
        raise InputError(f"{options.reference} is not a CSV file; to score .predict files, name their folder too")
    with output_folder(options.out) if options.out else contextlib.nullcontext():
        grid, values, unused = read_sweep(options.reference, options.hyperparameters, options.measures)
        notes = [f"Hyperparameters: {', '.join(grid.axes)}."] + [f"Columns not used: {', '.join(unused)}."] * bool(
            unused
        )
        title = "score"
        if defect := grid.defect():
            if not options.incomplete:
                raise InputError(
                    f"{options.reference}: {defect}. Name the hyperparameters with --hyperparameters if these"
                    " are wrong, or score it as it is with --incomplete"
                )
            title = "score (not comparable)"
            notes.append(f"NOT COMPARABLE with scores on complete grids: {defect}.")
        scorer = Scorer(grid)
        scores = sorted(((name, scorer(column)) for name, column in values.items()), key=lambda pair: -pair[1].score)
        board = Leaderboard([title], [Standing(name, {title: [task]}, task.score) for name, task in scores])
        if options.out:
            write_leaderboard(board, options.out, notes)
    _print_table([row[:2] for row in board.table()])
    print("", *notes, sep="\n")


def compare(options: Namespace) -> None:
    """Rank several measures, with intervals and a test against the best."""
    from . import comparison

    with _settings(options) as settings:
        seeds = range(options.seed, options.seed + options.seeds)
        board, problems = comparison.compare(comparison.with_names(options.submissions), seeds, settings)
    _finish(options, problems, board.table())


def reproduce(options: Namespace) -> None:
    """Run the 2020 leaderboard's entries, beside their published scores on the real tasks."""
    from . import comparison
    from .published import PUBLISHED, beside_published

    with _settings(options) as settings:
        board, problems = comparison.compare({name: name for name in PUBLISHED}, [options.seed], settings)
    published = beside_published(board)
    _finish(options, problems, board.table(), *([published] if published else []))


def tune(options: Namespace) -> None:
    """Search the augmentations' penalties, and write a submission with the best."""
    from . import tuning

    with _settings(options) as settings:
        penalties, scores, folder = tuning.tune(options.augmentations, options.seed, settings)
    _print_table(
        [
            ["Augmentation", "Paper", "Tuned"],
            *([n, str(tuning.PAPER.get(n, 0)), str(p)] for n, p in penalties.items()),
        ]
    )
    means = [None if None in column else sum(column) / len(column) for column in zip(*scores.values(), strict=True)]
    rows = [
        [name, *("-" if s is None else f"{100 * s:.2f}" for s in row)]
        for name, row in [*scores.items(), ("Average", means)]
    ]
    print()
    _print_table([["Task", "Paper", "Fitted", "Left out"], *rows])
    print("\nFitted scores are optimistic. Left out is a task's score with penalties tuned on the other tasks alone.")
    print(f"Submission: {folder}")


def measures(options: Namespace) -> None:
    """List the built-in measures."""
    from pgdl_measures.catalogue import MEASURES

    from .library import describe

    for name in MEASURES:
        summary, paper, defaults = describe(name)
        settings = ",".join(f"{key}={value}".lower() for key, value in defaults.items())
        print(f"{name}{':' * bool(settings)}{settings}")
        print(textwrap.indent(textwrap.fill(f"{summary} [{paper}]", 96), "    "))


def measure(options: Namespace) -> None:
    """Rank your own Keras models by a measure."""
    from pgdl_ingestion.runtime import import_tensorflow_quietly
    from pgdl_measures.catalogue import LARGER_IS_BETTER

    from .images import read_images
    from .library import choose

    choice = choose(options.measure)
    images = read_images(options.images, "train")
    import_tensorflow_quietly()
    from .own_models import TrainingSet, load_model_file

    training_set, results = TrainingSet(images), []
    with progress_bar("Measuring") as progress:
        for index, path in enumerate(options.models):
            progress(index, len(options.models))
            model = load_model_file(path)
            try:
                prepared = training_set.prepare(model)
                value = choice.function()(prepared.model, prepared.dataset, seed=options.seed)
            except (InputError, ValueError) as error:
                raise InputError(f"{path}: {error}") from None
            results.append((value, str(path), prepared.accuracy))
    results.sort(reverse=choice.name in LARGER_IS_BETTER)
    rows = [
        [path, str(rank), f"{value:.6g}", f"{accuracy:.0%}"] for rank, (value, path, accuracy) in enumerate(results, 1)
    ]
    _print_table([["Model", "Rank", options.measure, "Training accuracy"], *rows])
    print("\nRank 1 is the model with the smallest expected gap.")


def init(options: Namespace) -> None:
    """Start a new submission from the sample."""
    from .packing import start_submission

    start_submission(options.folder)
    print(f"Edit {options.folder / 'complexity.py'}, then: pgdl run {shlex.quote(str(options.folder))}")


def pack(options: Namespace) -> None:
    """Zip a submission for CodaLab or Codabench."""
    from . import packing

    names = packing.pack(options.submission, options.out)
    print(f"Wrote {options.out} ({len(names)} files). Rehearse it with: pgdl check {shlex.quote(str(options.out))}")


def check(options: Namespace) -> None:
    """Rehearse the platform on a zip."""
    from . import checking

    for line in checking.check(options.zip, options.data, options.python):
        print(f"ok  {line}", flush=True)
    print(f"{options.zip} is ready to upload. Larger models than these will take longer.")


def bundle(options: Namespace) -> None:
    """Write a Codabench competition."""
    from .bundle import DOCKER_IMAGE, write_bundle

    data = write_bundle(options.data, options.out, options.docker_image or DOCKER_IMAGE)
    print(f"Wrote {options.out}, with the tasks {', '.join(task.name for task in data.tasks)}.")


def download(options: Namespace) -> None:
    """Fetch and unpack one of the competition's archives."""
    from . import download

    with (
        progress_bar("Downloading", in_bytes=True) as downloading,
        progress_bar("Unpacking", in_bytes=True) as unpacking,
    ):
        folder = download.download(
            options.archive, options.out, options.mirror or download.MIRROR, downloading, unpacking
        )
    print(f"The data is in {folder}. Next: pgdl run --data {shlex.quote(str(folder))}")


def validate(options: Namespace) -> None:
    """Check every record, model and reference file of some data."""
    from .data import open_data
    from .inspection import inspect_tasks
    from .workers import Resources

    data = open_data(options.data)
    if absent := sorted(data.references.keys() - {task.name for task in data.tasks}):
        raise InputError(f"{data.references[absent[0]]} describes a task whose models are not in {options.data}")
    with progress_bar("Reading") as progress:
        descriptions = inspect_tasks(data.tasks, Resources(options.jobs).pool(), progress)
    for name, description in descriptions.items():
        print(f"ok  {name}: {description}" + ("" if name in data.scorers else "; no reference file, so no score"))


def zoo(options: Namespace) -> None:
    """Train a grid of models as a new task."""
    from .workers import Resources
    from .zoo.grid import train_grid
    from .zoo.spec import read_spec

    spec = read_spec(options.spec)
    with progress_bar("Training") as progress:
        gaps = train_grid(spec, options.images, options.out, Resources(options.jobs).pool(), progress)
    print(f"{spec.name}: {len(gaps)} models in {options.out}, with gaps from {min(gaps):.3f} to {max(gaps):.3f}.")


def augmentations(options: Namespace) -> None:
    """Draw some images under every augmentation."""
    from pgdl_ingestion.runtime import start_tensorflow

    from .data import open_data

    task = open_data(options.data, [options.task] if options.task else []).tasks[0]
    start_tensorflow()
    from .figure import draw

    draw(task, options.image, options.out, options.seed)
    print(f"Wrote {options.out}")


@contextlib.contextmanager
def _settings(options: Namespace) -> Iterator["Settings"]:
    from .running import Settings
    from .workers import Resources

    resources = Resources(options.jobs, options.threads, options.memory, options.scheduler, options.in_process)
    # A bar would draw over a debugger's prompt.
    with contextlib.nullcontext(lambda *_: None) if options.in_process else progress_bar("Measuring") as progress:
        yield Settings(
            options.data,
            options.out,
            options.task,
            options.limit,
            options.time_limit,
            options.timeout,
            resources,
            progress,
        )


def _finish(options: Namespace, problems: Sequence[str], *tables: list[list[str]]) -> None:
    _print_problems(problems)
    for table in tables:
        _print_table(table)
        print()
    print(f"Results: {options.out / 'report.html'} and leaderboard.csv")
    sys.exit(bool(problems))


def _print_problems(problems: Sequence[str]) -> None:
    for problem in problems:
        print(problem, end="\n\n", file=sys.stderr)


def _print_table(rows: list[list[str]]) -> None:
    from pgdl_scoring.scores import as_text

    print(as_text(rows))
