"""The code that a plan compares the working tree with, laid out in a folder of its own."""

import io
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from dagship import programs
from dagship.deploy import dags, git, sources
from dagship.deploy.kube import Kube
from dagship.errors import CommandError
from dagship.project import Project
from dagship.project.dockerignore import DockerIgnore
from dagship.project.manifest import COPY, ORIGINAL

_MAIN_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


@dataclass(frozen=True)
class Base:
    project: Project
    scope: str
    changed: set[str]  # the files that differ from the working tree's, by their paths from the root


def of_commit(project: Project, ref: str | None) -> Base:
    """Return a commit, or else the one at which this branch left the main branch."""
    try:
        top = Path(_git(project.root, "rev-parse", "--show-toplevel"))
        _git(top, "rev-parse", "--verify", "HEAD")
    except CommandError as error:
        cause = str(error).partition("failed: ")[2] or error
        advice = "a plan compares with a commit, so commit the project to git first, or use --env"
        raise CommandError(f"{advice} ({cause})") from None
    commit, name = _commit(top, ref) if ref else _merge_base(top)
    others = ("ls-files", "-z", "--others", "--exclude-standard")
    # What git ignores, such as a generated file, is taken to be the same on both sides.
    ignored = _git(top, *others, "--ignored", "--directory").split("\0")
    ignored = [it for it in ignored if not _is_state(top / it, project)]
    ignored = [it for it in ignored if "__pycache__" not in it]
    if not (folder := project.state / "plan" / sources.version({commit: str(ignored)})).exists():
        draft = _emptied(folder.parent) / "draft"
        draft.mkdir()
        # With an index of its own, this touches nothing in the repository.
        command = ["env", f"GIT_INDEX_FILE={draft}.index", "git", "-C", top, f"--work-tree={draft}"]
        options = ("--reset", "-u", "--no-sparse-checkout", "--no-recurse-submodules")
        programs.output([*command, "read-tree", *options, commit])
        _link(top, draft, ignored)
        draft.rename(folder)
    names = _git(top, "diff", "-z", "--name-only", "--no-renames", commit, "--")
    names += _git(top, *others)
    changed = {os.path.relpath(top / it, project.root.resolve()) for it in names.split("\0") if it}
    scope = f"Compared with {name} ({commit[:7]})."
    if any(path.startswith("../") for path in changed):
        scope += f" Outside {project.root.name}/, only the files that it is known to use count."
    return Base(_copy(project, top, folder), scope, changed)


def of_environment(project: Project, kube: Kube) -> Base:
    """Return the code that is live."""
    archives, root = dags.live_code(kube), project.root.resolve()
    folder = _emptied(project.state / "plan") / "live"
    for archive in archives:
        sources.unpack(io.BytesIO(archive), folder)
    tops = {*sources.BUNDLED, *(path.name for path in folder.iterdir())}
    ours = sources.hashes(root, tops)
    differing = sources.differences(ours, sources.hashes(folder, tops, DockerIgnore()))
    changed = set(differing) - git.status(root, tops, ours).ignored
    _link(root, folder, set(sources.everything(root)) - tops)
    scope = f"Compared with the code that is live in {kube.environment.name}"
    return Base(_copy(project, root, folder), f"{scope}, but not with its Helm values.", changed)


def _is_state(path: Path, project: Project) -> bool:
    """Return whether a path lies in the state folder, which also holds links to the code."""
    return path.parent.resolve().is_relative_to(project.state)


def _commit(top: Path, ref: str) -> tuple[str, str]:
    try:
        return _git(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"), ref
    except CommandError:
        raise CommandError(f"git knows no commit {ref}") from None


def _merge_base(top: Path) -> tuple[str, str]:
    for branch in _MAIN_BRANCHES:
        with suppress(CommandError):
            return _git(top, "merge-base", "HEAD", branch), f"the merge base with {branch}"
    raise CommandError("no commit is shared with a branch main or master: name one with --base")


def _emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def _link(top: Path, folder: Path, names: Iterable[str]) -> None:
    for name in names:
        # The state folder would lead back into the copy.
        if not folder.is_relative_to(top / name):
            with suppress(OSError):
                (folder / name).symlink_to(top / name)


def _copy(project: Project, top: Path, folder: Path) -> Project:
    root = folder / project.root.resolve().relative_to(top)
    root.mkdir(parents=True, exist_ok=True)
    variables = project.variables | {COPY: str(folder), ORIGINAL: str(top)}
    if path := variables.get("PYTHONPATH"):
        variables["PYTHONPATH"] = f"{path.replace(str(top), str(folder))}{os.pathsep}{path}"
    return replace(Project.at(root), state=project.state, variables=variables)


def _git(folder: Path, *arguments: str) -> str:
    return programs.output(["git", "--no-optional-locks", "-C", folder, *arguments]).rstrip("\n")
