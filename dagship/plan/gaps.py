"""What a plan could not compare."""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from dagship.check import Parsed
from dagship.plan import edits
from dagship.plan.changes import hidden
from dagship.plan.model import NOT_COMPARED, Change, Notice
from dagship.wording import abbreviate_list

_INERT = "/.* !/.dockerignore .gitignore .airflowignore /tests/ /docs/ README* /*.md *.pyc"
_NO_TASK_READS = GitIgnoreSpec.from_lines(_INERT.split())
_DEPLOYS = GitIgnoreSpec.from_lines(["/helm/", "/*compose*.y*ml", "/requirements*", "/Dockerfile*"])


def of_dags(old: Parsed, new: Parsed, changed: set[str]) -> Iterator[Notice]:
    for side, other, where in ((old, new, "at the base"), (new, old, "here")):
        for file, error in side.manifest.import_errors.items():
            if side is new or file not in new.manifest.import_errors:
                cause = error.strip().splitlines()[-1]
                message = f"{file} doesn't import {where}, so its DAGs were not compared: {cause}"
                yield Notice(None, "import-error" if side is new else NOT_COMPARED, message)
        for name in sorted(hidden(other.manifest, side.manifest)):
            yield Notice(name, NOT_COMPARED, f"{name} was not found {where}, and not compared")
    before = old.manifest.dags
    for dag in new.manifest.every_dag:
        is_touched = dag.dag_id in before and not changed.isdisjoint(_reads(new, {dag.file}))
        sides = filter(None, (dag, before.get(dag.dag_id)))
        if names := [
            f"{name}{owner}"
            for side in sides
            for owner, part in side.parts.items()
            for name in part.varies
            if is_touched or name in part.arguments
        ]:
            what = f"{abbreviate_list(names)} differs between two parses of the same code"
            yield Notice(dag.dag_id, "varying-value", f"{dag.dag_id}: {what}, and was not compared")


def of_files(
    old: Parsed, new: Parsed, changed: set[str], changes: list[Change]
) -> Iterator[Notice]:
    root, copy = new.project.root.resolve(), old.project.root
    requirement_files = [*new.project.requirement_files, root / "Dockerfile"]
    packages = changed & {os.path.relpath(file.resolve(), root) for file in requirement_files}
    if packages:
        what = f"{abbreviate_list(sorted(packages))} changed, and the packages were not compared"
        yield Notice(None, NOT_COMPARED, f"{what}: both sides were parsed with the new ones")
    before, after = (_reads(side, set(side.manifest.files)) for side in (old, new))
    # A file that is no Python may hold more than the parse took from it, unless a change shows.
    shown = _reads(old, {it.old.file for it in changes if it.old})
    shown |= _reads(new, {it.new.file for it in changes if it.new})
    broken = {*old.manifest.import_errors, *new.manifest.import_errors}  # They have a warning.
    for side in (old, new):
        shown |= {it for it in _reads(side, broken & {*side.manifest.files}) if it.endswith(".py")}
    gone, come = changed & before - after, changed & after - before
    same = {_content(copy / name) for name in gone} & {_content(root / name) for name in come}
    moved = {name for name in gone if _content(copy / name) in same}
    moved |= {name for name in come if _content(root / name) in same}
    shown |= moved
    # An editable install leads the base to the working tree's own files.
    shared = {
        os.path.relpath(it, root) for file in old.manifest.files.values() for it in file.reads
    }

    def is_missed(name: str) -> bool:
        is_read = name in before or name in after
        if name in shared or (name.startswith("../") and not (is_read or _reaches_out(new, name))):
            return name in shared
        if name in shown or (is_read and name.endswith(".py")):
            return False
        is_inert = not is_read and _NO_TASK_READS.match_file(name.replace("../", ""))
        return not is_inert and _content(copy / name) != _content(root / name)

    missed = sorted(filter(is_missed, changed - packages))
    helm = [name for name in missed if "helm" in Path(name).parts]
    code = sorted(name for name in changed & (before | after) - shown if name.endswith(".py"))
    unseen = edits.files_with_edits(code, copy, root, moved).difference(missed)
    for names, what in (
        (helm, "the Helm values could not be compared"),
        ([name for name in missed if name not in helm], "what uses them could not be compared"),
        (sorted(unseen), "no DAG shows it as parsed here, but production may take another way"),
    ):
        if names:
            message = f"these files changed, and {what}"
            yield Notice(None, NOT_COMPARED, f"{message}: {abbreviate_list(names)}")


def of_choices(
    old: Parsed, new: Parsed, changed: set[str], changes: list[Change]
) -> Iterator[Notice]:
    """Yield the edits that a shown change may cover up, where production may parse otherwise."""
    root, copy = new.project.root.resolve(), old.project.root
    unsure: dict[str, set[str]] = {}
    for file in sorted({it.new.file for it in changes if it.new}):
        parsed = new.manifest.files[file]
        names = changed & _reads(new, {file}) if parsed.settings else set()
        # A single edit is the one that shows.
        if sum(edits.count(copy / name, root / name) for name in names) > 1:
            parts = (part for dag in parsed.dags for part in dag.parts.values())
            compared = {name for part in parts for _, name, _ in part.code.definitions}
            for name in names:
                if edits.choices(copy / name, compared) != edits.choices(root / name, compared):
                    unsure.setdefault(name, set()).update(parsed.settings)
    if unsure:
        settings = abbreviate_list(sorted(set().union(*unsure.values())))
        message = f"the parse reads {settings}, so more may change in production than shows here"
        yield Notice(None, NOT_COMPARED, f"{message}: {abbreviate_list(sorted(unsure))}")


def _reaches_out(side: Parsed, name: str) -> bool:
    """Return whether a file outside the project's folder is one that its Airflow may use."""
    project = side.project
    folders = [*project.pythonpath, *(it.value for _, it in project.dependencies.held.mounts)]
    file = Path(os.path.normpath(project.root / name))
    return _DEPLOYS.match_file(name.lstrip("./")) or any(map(file.is_relative_to, folders))


def _reads(side: Parsed, files: set[str]) -> set[str]:
    paths = {path for name in files for path in side.manifest.files[name].reads}
    root = side.project.root.resolve()
    return {os.path.relpath(path, root) for path in paths}


def _content(file: Path) -> object:
    """Return what a file holds, but for Python's comments and layout."""
    data = file.read_bytes() if file.is_file() else None
    with suppress(SyntaxError, ValueError):
        return ast.dump(ast.parse(data or "")) if file.suffix == ".py" else data or file.is_dir()
    return data
