"""What the platform demands of a submission's code, as far as reading it can tell."""

import ast
import codecs
import importlib.util
from pathlib import Path

import vermin

from pgdl_ingestion.files import InputError

from .completeness import module_files
from .images import Image
from .source_code import early_annotations, edits_search_path, imports

PLATFORM_PYTHON = (3, 6)


def check_code(folder: Path, name: str, image: Image | None) -> set[str]:
    """Read complexity.py and the files that it imports, and return the packages that they need from outside.

    Without an `image`, syntax and packages are left to be judged by running them.
    """
    waiting, seen, packages = [folder / "complexity.py"], set(), set()
    edits_path = False
    while waiting:
        if (path := waiting.pop()) in seen:
            continue
        seen.add(path)
        where = f"{name}: {path.relative_to(folder)}"
        if path.read_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError(f"{where} is saved as UTF-16, which Python cannot read: save it as UTF-8")
        try:
            tree = ast.parse(path.read_bytes(), feature_version=PLATFORM_PYTHON if image else None)
        except SyntaxError as error:
            raise InputError(
                f"{where}, line {error.lineno}: the syntax is invalid or too new for the platform: {error.msg}"
            ) from None
        if image:
            _check_version(path, where)
            _check_annotated_tuples(path, tree, where)
            if early := next(early_annotations(tree), None):
                raise InputError(
                    f"{where}, line {early.lineno}: {early.id} is not defined yet, and Python 3.6 evaluates"
                    " annotations at once. Put this one in quotes"
                )
        edits_path = edits_path or edits_search_path(tree)
        for line, level, parts, guarded in imports(tree):
            if guarded or not parts:
                continue
            found = module_files(path.parents[level - 1] if level else folder, parts)
            waiting += [file for file in found if file.suffix == ".py"]
            if level or (folder / parts[0]).is_dir() or any(folder.glob(f"{parts[0]}.*")):
                continue
            if edits_path and not parts[0].startswith("pgdl") and _is_anywhere_in(folder, parts[0]):
                continue
            # This machine has pgdl, so running the zip here would not notice its absence.
            if parts[0].startswith("pgdl") or (image and not image.has(parts[0])):
                raise InputError(f"{where}, line {line}: missing import: {_why_missing(parts[0], folder, image)}")
            packages.add(parts[0])
    return packages


def _why_missing(module: str, folder: Path, image: Image | None) -> str:
    for path in folder.iterdir():
        if path.stem.lower() == module.lower() and path.suffix in ("", ".py"):
            return f"{module} is spelt {path.stem} in the zip, and the platform tells capitals apart"
    return f"{module} is neither in the zip nor {f'in the image {image.name}' if image else 'on the platform'}"


def _is_anywhere_in(folder: Path, module: str) -> bool:
    """Running the zip then shows whether the code puts the right folder on sys.path."""
    return any(path.stem == module or path.suffix in (".zip", ".whl") for path in folder.rglob("*"))


def _check_version(path: Path, where: str) -> None:
    config = vermin.Config()
    config.set_eval_annotations(True)
    config.enable_feature("fstring-self-doc")
    config.set_verbose(3)
    visitor = vermin.visit(path.read_bytes(), config)
    needed = visitor.minimum_versions()[1]
    if needed and needed > PLATFORM_PYTHON:
        version = ".".join(map(str, needed))
        reason = next((line for line in visitor.output_text().splitlines() if line.endswith(version)), "")
        raise InputError(
            f"{where} is too new for the platform's Python 3.6: it needs {version} ({' '.join(reason.split())})"
        )


def _check_annotated_tuples(path: Path, tree: ast.AST, where: str) -> None:
    """`pair: tuple = 1, 2` needs Python 3.8, which neither the parser nor vermin says."""
    for node in ast.walk(tree):
        if isinstance(node, ast.AnnAssign) and isinstance(node.value, ast.Tuple):
            written = ast.get_source_segment(importlib.util.decode_source(path.read_bytes()), node.value)
            if ast.unparse(ast.parse(f"[{written}]")) != f"[{ast.unparse(node.value)}]":
                raise InputError(
                    f"{where}, line {node.lineno}: a tuple without brackets is too new here for Python 3.6"
                )
