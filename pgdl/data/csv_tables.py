"""A table of runs, as people and their trackers save it."""

import contextlib
import csv
import io
import itertools
import math
import re
import statistics
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pgdl_scoring.files import MAX_MODELS, ScoringError
from pgdl_scoring.grid import label

MAX_BYTES = 64 * 2**20
TITLE_LINES = 20
ACCURACY = r"((sparse)?categorical|binary|top1)?(acc|accuracy)(top1|1)?"
TRAIN = rf"train(ing)?{ACCURACY}|{ACCURACY}train(ing)?"
TEST = rf"test(ing)?{ACCURACY}|{ACCURACY}test(ing)?"
VALIDATION = rf"(val|valid|validation|eval){ACCURACY}|{ACCURACY}(val|valid|validation|eval)"
ID = r"(model|run|trial)?(id|name)|model|run|trial"
GAP = r"(gen(erali[sz]ation)?)?gap(acc|accuracy|loss)?"
_OTHERS = r"unnamed[0-9]*|runtime|duration|(start|end)time|created|"
BOOKKEEPING = "|".join([ID, TRAIN, TEST, VALIDATION, ACCURACY, GAP, _OTHERS])
TRACKER_PREFIX = r"^((params|config|hparams|hp|metrics|summary)[./]|(params|user_attrs)_)"
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?", re.IGNORECASE)
LOOKS_NUMERIC = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[\d.,' \xa0\u202f]*(e[-+]?\d+)? ?%?", re.IGNORECASE)
BLANKS = {"", "-", "na", "n/a", "nan", "none", "null", "#n/a", "#div/0!", "#num!", "#value!"}
INFINITIES = {"inf", "-inf", "infinity", "-infinity"}  # a run that diverged


class Table(NamedTuple):
    path: Path | str
    columns: dict[str, list[str]]
    lines: list[int]
    decimal_comma: bool

    def named(self, *patterns: str) -> str | None:
        """The column that matches the first pattern that any matches."""
        for pattern in patterns:
            found = [name for name in self.columns if matches(pattern, name)]
            if len(found) > 1 and pattern != ID:
                raise ScoringError(f"{self.path}: cannot tell whether to use {found[0]} or {found[1]}; remove one")
            if found:
                return found[0]
        return None

    def number(self, cell: str) -> Decimal | None:
        text = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").removesuffix("%").strip()
        text = text.replace(",", ".") if self.decimal_comma else text
        return Decimal(text) / (100 if cell.endswith("%") else 1) if NUMBER.fullmatch(text) else None

    def numbers(self, name: str) -> list[Decimal]:
        numbers = []
        for line, cell, plain in zip(self.lines, self.columns[name], self._ungrouped(name), strict=True):
            if (number := self.number(plain)) is None or not math.isfinite(number):
                raise ScoringError(f"{self.path}, line {line}: {name} is {cell!r}, but must be a plain finite number")
            numbers.append(number)
        return numbers

    def floats(self, name: str) -> np.ndarray:
        """NaN where there is no number."""
        cells, floats = self.columns[name], np.full(len(self.lines), math.nan)
        if not self.decimal_comma and not "".join(cells).strip("0123456789.e+-"):
            with contextlib.suppress(ValueError):  # plain numbers are read several times as fast
                if np.isfinite(plain := np.array(cells, float)).all():
                    return plain
        rows = [row for row, cell in enumerate(cells) if not is_blank(cell) and cell.lower() not in INFINITIES]
        floats[rows] = self.rows(rows, [name]).numbers(name)
        return floats

    def is_numeric(self, name: str) -> bool:
        """Mostly, so that a slip in a column of numbers is refused, and never makes it text."""
        filled = [cell for cell in set(self.columns[name]) if not is_blank(cell) and cell.lower() not in INFINITIES]
        return 2 * sum(bool(LOOKS_NUMERIC.fullmatch(cell)) for cell in filled[:1000]) >= min(len(filled), 1000) > 0

    def _ungrouped(self, name: str) -> list[str]:
        """Without the marks between thousands. "1.200" is read only if its column shows what the dot means."""
        cells = self.columns[name]
        mark, point = ".," if self.decimal_comma else ",."
        grouped = re.compile(rf"[-+]?[1-9][0-9]{{0,2}}([{mark}' \xa0\u202f][0-9]{{3}})+([{point}][0-9]*)?")
        doubtful = re.compile(rf"[-+]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}")
        marked = [cell for cell in cells if mark in cell]
        if any(not grouped.fullmatch(cell) for cell in marked):  # so the mark is a decimal point here
            return cells
        if marked and all(map(doubtful.fullmatch, marked)):
            raise ScoringError(
                f"{self.path}, line {self.lines[cells.index(marked[0])]}: {name} is {marked[0]!r}, in which {mark!r}"
                " could part the thousands or the decimals; save the column without marks between thousands"
            )
        return [re.sub(rf"[{mark}' \xa0\u202f]", "", cell) if grouped.fullmatch(cell) else cell for cell in cells]

    def settings(self, name: str) -> list[str]:
        numbers = {cell: self.number(cell) for cell in set(self.columns[name])}
        labels = {cell: label(cell if number is None else number) for cell, number in numbers.items()}
        return [labels[cell] for cell in self.columns[name]]

    def require(self, names: Iterable[str]) -> None:
        if missing := [name for name in names if name not in self.columns]:
            raise ScoringError(f"{self.path} has no column {missing[0]}; it has {', '.join(self.columns)}")

    def repeating(self, names: Sequence[str]) -> list[str]:
        """Those that look like a grid's hyperparameters."""
        names = [name for name in names if not name.startswith(("metrics.", "summary."))]
        return [name for name in names if 1 < len(set(self.settings(name))) <= len(self.lines) / 2]

    def accuracies(self, name: str) -> list[float]:
        """As fractions."""
        numbers = self.numbers(name)
        scale = 100 if statistics.median(numbers) > 1 else 1
        for line, number in zip(self.lines, numbers, strict=True):
            if not 0 <= number <= scale or (scale == 100 and 0 < number <= 1):
                raise ScoringError(f"{self.path}, line {line}: {name} must be all fractions or all percentages")
        return [float(number / scale) for number in numbers]

    def rows(self, chosen: Sequence[int], names: Iterable[str] | None = None) -> Table:
        columns = {name: [self.columns[name][row] for row in chosen] for name in names or self.columns}
        return self._replace(columns=columns, lines=[self.lines[row] for row in chosen])


def is_blank(cell: str) -> bool:
    return cell.lower() in BLANKS


def matches(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, re.sub(r"[\W_]", "", re.sub(TRACKER_PREFIX, "", name.lower()))))


def read_table(path: Path, heading: str, wanted: str, names: Sequence[str] = ()) -> Table:
    """The header is the first row with a cell that matches `heading` or is among `names`. `wanted` is for the error."""
    if path.stat().st_size > MAX_BYTES:
        raise ScoringError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        text = path.read_text("utf-8-sig")
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for row in itertools.islice(reader, TITLE_LINES):
                if any(matches(heading, cell) or cell.strip() in names for cell in row):
                    rows = {}
                    for cells in reader:
                        rows[reader.line_num] = [cell.strip() for cell in cells]
                    return table_of(path, [cell.strip() for cell in row], rows)
    except (UnicodeDecodeError, csv.Error) as error:
        raise ScoringError(f"{path} cannot be read; save it as CSV in UTF-8 ({error})") from None
    raise ScoringError(f"{path} needs a header with {wanted}")


def table_of(path: Path | str, header: list[str], rows: dict[int, list[str]]) -> Table:
    rows = {line: row for line, row in rows.items() if any(row) and row != header}
    if not 0 < len(rows) <= MAX_MODELS:
        raise ScoringError(f"{path} must have from 1 to {MAX_MODELS:,} rows")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise ScoringError(f"{path} has two columns named {repeated[0]}")
    for line, row in rows.items():
        if any(row[len(header) :]) or any(header[len(row) :]):
            raise ScoringError(f"{path}, line {line}: {len(row)} cells, but the header has {len(header)}")
    columns = {name: [row[index] for row in rows.values()] for index, name in enumerate(header) if name}
    # "1,234" could be over a thousand; a "0,5" anywhere shows that it is not.
    cells = (cell for column in columns.values() for cell in column if "," in cell)
    decimal_comma = any(re.fullmatch(r"-?(0,[0-9]+|[0-9]+,([0-9]{1,2}|[0-9]{4,})) ?%?", cell) for cell in cells)
    return Table(path, columns, list(rows), decimal_comma)
