"""Writes a table for a paper."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from pgdl_scoring.files import write_text

LATEX = "leaderboard.tex"
GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
ESCAPES = {
    **{mark: "\\" + mark for mark in "#$%&_{}"},
    **{mark: f"${mark}$" for mark in "<>|"},
    **{mark: f"{{{mark}}}" for mark in "-`'[*"},  # which could join a neighbour, or the end of the row above
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    '"': r"\texttt{\char34}",
}


def write_latex(out: Path, rows: Sequence[Sequence[str]]) -> None:
    """Row 0 is the header."""
    header, *body = (" & ".join(map(_cell, row)) + r" \\" for row in rows)
    start = r"\begin{tabular}{l" + "r" * (len(rows[0]) - 1) + "}"
    lines = [r"% Needs \usepackage{booktabs}", start, r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    write_text(out / LATEX, "\n".join([*lines, r"\end{tabular}", ""]))


def _cell(text: str) -> str:
    if re.fullmatch(r"-[0-9]+\.[0-9]+", text):
        return f"${text}$"
    escaped = "".join(map(_letter, unicodedata.normalize("NFC", text)))
    return "{(}" + escaped[1:] if escaped.startswith("(") else escaped  # booktabs' rules take options in brackets


def _letter(letter: str) -> str:
    if letter in GREEK:
        name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.title() if letter.isupper() else name.lower()}$"
    return ESCAPES.get(letter, letter) if letter.isprintable() else " "
