"""Edits of Python that may matter although no parsed DAG shows them.

A parse takes one way through the code, and production may take another, as under `if PROD:`.
"""

import ast
import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from dagship.files import parse_python
from dagship.project.layout import python_files

_NO_EFFECT = ("returns", "type_comment", "kind", "ctx")


def files_with_edits(names: list[str], old: Path, new: Path, moved: Collection[str]) -> set[str]:
    """Return the files that differ in more than layout, docs, imports, unused code and moves."""
    file_names = tuple(Path(name).name for name in moved)
    sides = [[(name, it) for name in names for it in _body(root / name)] for root in (old, new)]
    outlines = [[repr(_outline(node, file_names)) for _, node in side] for side in sides]
    before, after = map(Counter, outlines)
    edited = [
        (name, node)
        for side, texts in zip(sides, outlines, strict=True)
        for (name, node), text in zip(side, texts, strict=True)
        if before[text] != after[text] and text != "None"
    ]
    code = (
        b"".join(map(Path.read_bytes, filter(Path.is_file, python_files(new)))) if edited else b""
    )
    return {name for name, node in edited if not _is_unused(node, code)}


def count(old: Path, new: Path) -> int:
    """Return in how many places a file differs, apart from Python's layout, docs and imports."""
    before, after = (re.findall(r"[\w.]+|[^\w\s'(),\[\]]", _essence(file)) for file in (old, new))
    steps = difflib.SequenceMatcher(None, before, after).get_opcodes()
    return sum(kind != "equal" for kind, *_ in steps)


def choices(file: Path, compared: Collection[str]) -> Counter[str]:
    """Return the parts of a file that a parse may leave unused: conditions, data and helpers.

    The definitions that are named in `compared` are left out, since each edit in them shows.
    """

    def below(node: ast.AST) -> Iterator[ast.AST]:
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) if name in compared:
                pass
            case ast.If() | ast.IfExp() | ast.Match() | ast.Try() | ast.BoolOp() | ast.Subscript():
                yield node
            case ast.keyword(value=ast.Dict(values=values)):  # The whole of it is an argument.
                yield from (part for value in values for part in below(value))
            case ast.FunctionDef(decorator_list=[]) | ast.ClassDef() | ast.Dict():
                yield node
            case ast.Assign(value=value) | ast.AnnAssign(value=value) if not _is_task_or_dag(value):
                yield node
            case _:
                yield from (part for child in ast.iter_child_nodes(node) for part in below(child))

    if file.suffix != ".py":
        return Counter([_essence(file)])
    return Counter(repr(_outline(part, ())) for node in _body(file) for part in below(node))


def _is_task_or_dag(node: ast.AST | None) -> bool:
    return any(
        each.arg in ("task_id", "dag_id", "schedule") for each in getattr(node, "keywords", ())
    )


def _essence(file: Path) -> str:
    if file.suffix == ".py":
        return repr(_outline(_body(file), ()))
    return file.read_text(errors="replace") if file.is_file() else ""


def _body(file: Path) -> list[ast.stmt]:
    with suppress(OSError, SyntaxError, ValueError):  # The plan names a file that doesn't import.
        return parse_python(file.read_bytes()).body
    return []


def _is_unused(node: ast.stmt, code: bytes) -> bool:
    match node:
        case ast.FunctionDef(name, decorator_list=[]):
            return code.count(name.encode()) <= code.count(f"def {name}(".encode())
    return False


def _outline(node: object, moved: tuple[str, ...]) -> object:
    match node:
        case ast.Expr(ast.Constant()) | ast.Import() | ast.ImportFrom() | ast.Pass():
            return None
        case ast.keyword("doc_md" | "doc") | ast.Assign([ast.Attribute(attr="doc_md" | "doc")]):
            return None
        case ast.arg(name):
            return name
        case ast.Constant(str(text)) if text.endswith(moved):
            return "a moved file"
        case list():
            return [part for each in node if (part := _outline(each, moved))]
        case ast.AST():
            fields = (value for key, value in ast.iter_fields(node) if key not in _NO_EFFECT)
            return type(node).__name__, [_outline(value, moved) for value in fields]
    return repr(node)
