"""Names and writes the figures' files. Drawing is slow, so a figure is drawn only when what it shows has changed."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from pgdl.data.known import ONLY_TASK
from pgdl_ingestion.outputs import FIGURES

from .plots import Intervals, Models, Scatter

type Drawing = Intervals | tuple[Scatter, Models]

LEADERBOARD_FIGURE = "leaderboard"
SUFFIXES = (".svg", ".pdf")
FIGURES_FOR_A_PROCESS = 12  # fewer would not repay its start
MOST_PROCESSES = 4


def figure_name(measure: str, task: str) -> str:
    return "-".join(["scatter", *map(_safe, [measure] if task == ONLY_TASK else [measure, task])])


def files_of(name: str) -> list[str]:
    return [f"{FIGURES}/{name}{suffix}" for suffix in SUFFIXES]


def scatter_files(measures: Iterable[str], tasks: Iterable[str]) -> list[str]:
    measures = list(measures)
    return [file for task in tasks for measure in measures for file in files_of(figure_name(measure, task))]


def write_figures(drawings: Mapping[str, Drawing], out: Path, cache: Path) -> None:
    """The latest figures are kept in the folder `cache`."""
    code = Path(__file__).with_name("drawing.py").read_bytes()
    kept: dict[str, Path] = {}
    missing: dict[tuple[Path, ...], Drawing] = {}
    for name, drawing in drawings.items():
        digest = hashlib.sha256(code + msgspec.json.encode(drawing)).hexdigest()
        paths = tuple(cache / FIGURES / f"{digest}{suffix}" for suffix in SUFFIXES)
        kept |= dict(zip(files_of(name), paths, strict=True))
        if not all(path.exists() for path in paths):
            missing[paths] = drawing
    if missing:
        _draw(missing)
    for file, path in kept.items():
        (out / FIGURES).mkdir(exist_ok=True)
        shutil.copyfile(path, out / file)
    for path in set((cache / FIGURES).glob("*")) - set(kept.values()):
        path.unlink()


def _draw(drawings: Mapping[tuple[Path, ...], Drawing]) -> None:
    from joblib import Parallel, cpu_count, delayed

    from .drawing import draw

    jobs = min(cpu_count(), MOST_PROCESSES, 1 + len(drawings) // FIGURES_FOR_A_PROCESS)
    Parallel(jobs)(delayed(draw)(drawing, paths) for paths, drawing in drawings.items())


def _safe(name: str) -> str:
    """For any file system, URL and LaTeX. Names that would come out alike are told apart by a digest."""
    plain = re.sub(r"[^a-z0-9]+", "_", name.lower())[:40]
    return plain if plain == name else f"{plain}_{hashlib.sha256(os.fsencode(name)).hexdigest()[:6]}"
