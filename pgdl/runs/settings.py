"""Every setting of a run, declared once for the command and the API."""

import argparse
import contextlib
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from pgdl.backends.reading import Reading
from pgdl.locations import SAMPLE_DATA
from pgdl_ingestion.files import InputError

MAX_SEED = 2**31 - 1
MAX_SEEDS = 100
MAX_SIDE = 4096


def whole_number(least: int, most: int = 10**9) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return int(text)

    return number


def positive_or_none(text: str) -> float:
    try:
        if (limit := math.inf if text.lower() == "none" else float(text)) > 0:
            return limit
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("must be a positive number, or none")


def names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def numbers(text: str) -> tuple[float, ...]:
    with contextlib.suppress(ValueError):
        found = tuple(map(float, re.findall(r"[^\s,;()\[\]]+", text)))
        if found and all(map(math.isfinite, found)):
            return found
    raise argparse.ArgumentTypeError("must be one number, or one for each channel")


def sides(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[0-9]+\s*([,x]\s*[0-9]+)?", text.strip()):
        raise argparse.ArgumentTypeError("must be a number of pixels, or a height and a width")
    return tuple(map(whole_number(1, MAX_SIDE), re.findall("[0-9]+", text)))


def name_or_position(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def path(text: str) -> Path:
    return Path(text).expanduser()


class Option(NamedTuple):
    """How a setting is written on the command line. Without `parse` it is a switch."""

    help: str
    metavar: str | None = None
    parse: Callable[[str], object] | None = None
    repeated_flag: str | None = None  # for a list, which is given an item at a time
    is_list: bool = False  # whose items are parted by commas or spaces


class Settings(NamedTuple):
    data: Annotated[
        Path, Option("a task, a folder of tasks, or a sweep's CSV (default: the sample data)", "PATH", path)
    ] = SAMPLE_DATA
    out: Annotated[Path, Option("default: %(default)s", "DIR", Path)] = Path("results")
    tasks: Annotated[Sequence[str], Option("only this task; may be repeated", "T", str, "--task")] = ()
    limit: Annotated[int | None, Option("measure only each task's first N models", "N", whole_number(1))] = None
    seed: Annotated[int, Option("default: 0", "N", whole_number(0, MAX_SEED))] = 0
    fresh: Annotated[bool, Option("measure again, whatever values are saved")] = False
    no_figures: Annotated[bool, Option("write no SVG and PDF files, which take half a second a plot")] = False
    jobs: Annotated[
        int | None, Option("workers (default: one a GPU, or one a core as memory allows)", "N", whole_number(1, 4096))
    ] = None
    threads: Annotated[int, Option("for each worker (default: 1)", "N", whole_number(1, 4096))] = 1
    memory: Annotated[float, Option("for each worker (default: what the machine has)", "GIB", positive_or_none)] = (
        math.inf
    )
    scheduler: Annotated[str | None, Option("run on this Dask scheduler's workers", "ADDRESS", str)] = None
    in_process: Annotated[bool, Option("run in this process and let errors through, for a debugger")] = False
    time_limit: Annotated[
        float, Option("enforce a budget of S seconds a model, pooled over a task; 300 in 2020", "S", positive_or_none)
    ] = math.inf
    timeout: Annotated[
        float | None, Option("seconds after which one model has hung (default: 10 time limits)", "S", positive_or_none)
    ] = None
    images: Annotated[Path | None, Option("the training set: a folder for each class, or an .npz", "PATH", path)] = None
    load: Annotated[
        str | Callable[..., object] | None,
        Option("a function load(path, row) that returns the model", "FILE.py:NAME", str),
    ] = None
    hyperparameters: Annotated[
        tuple[str, ...], Option("the CSV's columns that make the grid", "A,B,C", names, is_list=True)
    ] = ()
    mean: Annotated[
        tuple[float, ...] | None,
        Option("subtracted from pixels in [0, 1]: one, or one a channel", "M", numbers, is_list=True),
    ] = None
    std: Annotated[tuple[float, ...] | None, Option("then divides them", "S", numbers, is_list=True)] = None
    resize: Annotated[tuple[int, ...] | None, Option("the shorter side, or HxW", "N", sides, is_list=True)] = None
    crop: Annotated[tuple[int, ...] | None, Option("then keep the centre", "N", sides, is_list=True)] = None
    output: Annotated[str | int | None, Option("of a model with several", "NAME", name_or_position)] = None
    layers: Annotated[tuple[str, ...], Option("end a layer after each of these parts", "A,B", names, is_list=True)] = ()

    @property
    def reading(self) -> Reading:
        return Reading._make(getattr(self, name) for name in Reading._fields)


FOR_TASKS = ("data", "tasks", "limit", "time_limit", "hyperparameters")
FOR_OWN_MODELS = ("images", "load", "hyperparameters", *Reading._fields)
OPTIONS: dict[str, Option] = {name: kind.__metadata__[0] for name, kind in Settings.__annotations__.items()}


def from_keywords(keywords: Mapping[str, object]) -> Settings:
    """The API's keywords, checked as the command checks its options. None stands for the default."""
    if unknown := [name for name in keywords if name not in OPTIONS]:
        raise InputError(f"there is no setting {unknown[0]}; there are {', '.join(OPTIONS)}")
    given = {name: _checked(name, value) for name, value in keywords.items() if value is not None}
    return Settings._make((Settings()._asdict() | given).values())


def reading_of(keywords: Mapping[str, object]) -> Reading:
    if unknown := [name for name in keywords if name not in Reading._fields]:
        raise InputError(f"there is no setting {unknown[0]}; there are {', '.join(Reading._fields)}")
    return from_keywords(keywords).reading


def _checked(name: str, value: object) -> object:
    option = OPTIONS[name]
    if option.parse is None:
        return bool(value)
    if option.repeated_flag:
        return [value] if isinstance(value, str) else list(value)  # type: ignore[call-overload]
    if name == "load" and callable(value):
        return value
    if option.is_list and not isinstance(value, str):
        from pgdl.data.images import as_array

        value = ",".join(map(str, as_array(value).ravel()))
    return parsed(name, option.parse, value)


def parsed(name: str, parse: Callable[[str], object], value: object) -> object:
    try:
        return parse(os.fspath(value) if isinstance(value, os.PathLike) else str(value))
    except argparse.ArgumentTypeError as error:
        raise InputError(f"{name} {error}") from None
    except ValueError:
        raise InputError(f"{name} cannot be {value!r}") from None
