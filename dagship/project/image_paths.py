"""Paths that differ between the image and a laptop, or that a ship doesn't change."""

import ast
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from dagship.files import parse_python
from dagship.project.container import ASTRO_HOME, OFFICIAL_HOME
from dagship.project.layout import absent_modules, python_files

_IN_AN_IMAGE = re.compile(rf"(?<![\w./])({ASTRO_HOME}|{OFFICIAL_HOME})/([\w./-]+)")
_NO_MODULE = re.compile(r"(?:No module named|cannot import name '(\w+)' from) '([\w.]+)'")
_PROSE = (".md", ".rst")
# A script can import or open the files around it, and those are the image's too.
_SCRIPTS = (".py", ".sh")


def advice(error: str, root: Path) -> str:
    """Return how to mend an error that comes of a difference between this machine and the image."""
    return _absent_module(error, root) or _path_in_image(error, root)


def _absent_module(error: str, root: Path) -> str:
    if not (named := _NO_MODULE.search(error)):
        return ""
    parts = [*named[2].split("."), named[1]] if named[1] else named[2].split(".")
    for path in absent_modules(root):
        if list(path.with_suffix("").parts[-len(parts) :]) == parts:
            return (
                f"The container doesn't get {os.path.relpath(path, root.resolve())}, so it can't "
                "be imported here either. Copy or mount it, and see that .dockerignore lets it "
                "in. If it arrives in another way, set `pythonpath` under [tool.dagship]."
            )
    return ""


def _path_in_image(error: str, root: Path) -> str:
    if not (path := _IN_AN_IMAGE.search(error)) or Path(path[0]).exists():
        return ""
    if root.is_relative_to(home := Path(path[1])):  # This is the image.
        return ""
    paths = (file.relative_to(root) for file in python_files(root))
    files = [path.as_posix() for path in paths if "tests" not in path.parts]
    if not (places := ImagePaths(home, [path[2].rstrip(".")]).in_files(root, files)):
        return ""
    up = places[0].count("/")
    others = f" Do the same in {', '.join(places[1:4])}." if places[1:] else ""
    return (
        f"{home} is the project's folder in the image, but not on this machine. In "
        f"{places[0]}, start the path at `Path(__file__).resolve().parents[{up}]` instead, which "
        f"is the project's folder everywhere.{others}"
    )


class ImagePaths:
    """Finds the image's folder in text, wherever the path may lead on to one of `changed`."""

    def __init__(self, image_root: Path, changed: Collection[str]) -> None:
        self.image_root = image_root
        self.changed = changed
        # In `${AIRFLOW_HOME:-/usr/local/airflow}` the variable wins, and that leads to the ship.
        start = r"(?<![\w.])(?<!AIRFLOW_HOME:-)(?<!AIRFLOW_HOME:=)"
        self._path = re.compile(rf"{start}{re.escape(str(image_root))}(?![\w-])([\w./-]*)")

    def in_text(self, text: str) -> bool:
        for found in self._path.finditer(text):
            name = posixpath.normpath(f"/{found[1].lstrip('/')}").lstrip("/")
            # The text may go on, as in an f-string or a glob, so the name counts as a prefix.
            prefix = f"{name.partition('/')[0]}/" if name.endswith(_SCRIPTS) else name.rstrip(".")
            if any(each.startswith(prefix) for each in self.changed):
                return True
        return False

    def in_files(self, root: Path, names: Iterable[str]) -> list[str]:
        """Return the places, as `file:line`."""
        code = (name for name in names if not name.endswith(_PROSE))
        texts = ((name, line, text) for name in code for line, text in self._texts(root / name))
        return sorted({f"{name}:{line}" for name, line, text in texts if self.in_text(text)})

    def _texts(self, file: Path) -> Iterator[tuple[int, str]]:
        if file.is_symlink():
            yield 1, str(file.readlink())
            return
        content = file.read_bytes()
        if self.image_root.name.encode() not in content or b"\0" in content:
            return
        if file.suffix == ".py":
            try:
                yield from _strings(parse_python(content))
                return
            except (SyntaxError, ValueError):
                pass  # It may be a template, and is then read like any other text.
        for number, line in enumerate(content.decode(errors="replace").split("\n"), 1):
            if not line.lstrip().startswith(("#", "-- ")):
                yield number, line


def _strings(node: ast.AST) -> Iterator[tuple[int, str]]:
    """Yield each string that code may use as a path, and each path that it joins from strings."""
    match node:
        case ast.Expr(value=ast.Constant()) | ast.keyword(arg="doc_md" | "description"):
            return
        case ast.Constant() | ast.Call() | ast.BinOp():
            if _reads_airflow_home(node):
                return
            yield node.lineno, re.sub("/+", "/", "/".join(_parts(node)))
    for child in ast.iter_child_nodes(node):
        yield from _strings(child)


def _parts(node: ast.AST) -> list[str]:
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.BinOp(left=left, right=right):
            return _parts(left) + _parts(right)
        case ast.Call(args=arguments) if not _reads_airflow_home(node):
            return [part for argument in arguments for part in _parts(argument)]
    return []


def _reads_airflow_home(node: ast.AST) -> bool:
    """Return whether this is a call such as `os.getenv("AIRFLOW_HOME", default)`."""
    match node:
        case ast.Call(args=[ast.Constant(value="AIRFLOW_HOME"), *_]):
            return True
    return False
