"""Tables, problems and progress on the terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence


@contextlib.contextmanager
def progress_bar(title: str, in_bytes: bool = False) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total). Work that is already done shows nothing, and saves importing rich."""
    with contextlib.ExitStack() as stack:
        show = None

        def update(done: int, total: int) -> None:
            nonlocal show
            if show is None and done != total:
                show = stack.enter_context(_bar(title, in_bytes))
            if show:
                show(done, total)

        yield update


@contextlib.contextmanager
def _bar(title: str, in_bytes: bool) -> Iterator[Callable[[int, int], None]]:
    """A log file gets a line for each tenth in place of a bar."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    amount = progress.DownloadColumn() if in_bytes else progress.MofNCompleteColumn()
    columns = (
        title,
        progress.BarColumn(),
        amount,
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    )
    bar = progress.Progress(*columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=False)
    row = bar.add_task(title)
    tenths: list[int] = []

    def update(done: int, total: int) -> None:
        if console.is_terminal or console.is_jupyter:
            bar.update(row, completed=done, total=total)
            bar.start()
        elif total and (tenth := 10 * done // total) not in tenths:
            tenths.append(tenth)
            print(f"{title}: {done:,} of {total:,}", file=sys.stderr)

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()


@contextlib.contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows how a wait stands. A log file gets a line for each change."""
    from rich import progress
    from rich.console import Console

    console, shown = Console(stderr=True), [""]
    columns = progress.SpinnerColumn(), progress.TextColumn("{task.description}", markup=False)
    line = progress.Progress(*columns, progress.TimeElapsedColumn(), console=console, transient=True)
    row = line.add_task("")

    def show(text: str) -> None:
        line.update(row, description=text)
        if text != shown[-1] and not console.is_terminal:
            print(text, file=sys.stderr)
        shown[-1] = text

    with line if console.is_terminal else contextlib.nullcontext():
        yield show


def print_problems(problems: Sequence[str]) -> None:
    for problem in problems:
        print(problem, end="\n\n", file=sys.stderr)


def print_table(rows: list[list[str]]) -> None:
    from pgdl_scoring.scores import as_text

    print(as_text(rows))
