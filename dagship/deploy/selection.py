"""Which of the project's files leave this machine. No file is left out without a word."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from dagship.deploy import git, private_keys, sources
from dagship.deploy.sources import BUNDLED, listed
from dagship.deploy.unbundled import may_run
from dagship.errors import CommandError
from dagship.project.dockerignore import DockerIgnore
from dagship.terminal import say

_LITTER = (".gitignore", ".gitkeep", ".pyc")
# `dagship init` once wrote this line, which was meant for the data and not for code.
_LAKE_LINE = "**/lake"


def for_bundle(root: Path) -> list[str]:
    """Return the files that a ship sends."""
    files, ignored = _review(root, BUNDLED)
    if named := _worth_naming(ignored):
        say(f"Left out, since git ignores them: {listed(named)}")
    files = [name for name in files if name not in ignored]
    if not any(name.startswith("dags/") for name in files):
        raise CommandError(f"git or .dockerignore leaves out every file in {root / 'dags'}")
    _refuse_keys(root, files)
    return files


def check_image(root: Path) -> None:
    """Say what a build leaves out and takes in, and refuse a build that would do harm."""
    files = sources.names(root, sources.everything(root))
    tops = {*BUNDLED, *map(sources.top, files)}
    folders = [f"{each.name}/" for each in root.glob("[!._]*/") if each.name not in tops]
    _name_left_out(DockerIgnore.of(root), folders)
    _, ignored = _review(root, tops)
    _refuse_keys(root, files)
    if bundled := _worth_naming([name for name in ignored if sources.top(name) in BUNDLED]):
        raise CommandError(
            f"git ignores {listed(bundled)}, but Docker would copy that into the image, and from "
            "there into the bucket. Add each path to .dockerignore: as it is to leave the file "
            "out, or after a `!` to take it. `!FOLDER/**` takes a whole folder."
        )
    if named := _worth_naming(ignored):
        say(f"These enter the image although git ignores them: {listed(named)}")
        say("To keep a file out of the image, add its path to .dockerignore.")


def _review(root: Path, tops: Collection[str]) -> tuple[list[str], set[str]]:
    """Return the files that .dockerignore lets through, and those of them that git ignores."""
    ignore = DockerIgnore.of(root)
    present = sources.names(root, tops, DockerIgnore())
    status = git.status(root, tops, present)
    files = [name for name in present if not ignore.excluding_line(name)]
    ignored = {name for name in files if name in status.ignored and not ignore.asks_for(name)}
    left_out = set(present).difference(files)
    _refuse_accidents(ignore, list(filter(may_run, left_out - status.ignored)), files)
    _refuse_broken_links(root, [name for name in files if may_run(name) and name not in ignored])
    _name_left_out(ignore, left_out)
    changed = (name for name in status.uncommitted if not ignore.excluding_line(name))
    if uncommitted := [name for name in changed if "__pycache__" not in name]:
        say(f"These changes go out although they are not committed: {listed(uncommitted)}")
    return files, ignored


def _name_left_out(ignore: DockerIgnore, names: Collection[str]) -> None:
    by_line = defaultdict(list)
    for name in sorted(filter(may_run, _worth_naming(names))):
        by_line[ignore.excluding_line(name)].append(name)
    for line in filter(None, by_line):
        say(f"Left out by `{line}` in .dockerignore: {listed(by_line[line])}")


def _refuse_accidents(ignore: DockerIgnore, left_out: list[str], files: list[str]) -> None:
    in_lake = (name for name in left_out if ignore.excluding_line(name) == _LAKE_LINE)
    if code := [name for name in in_lake if name.endswith((".py", ".sql", ".sh"))]:
        raise CommandError(
            f"`{_LAKE_LINE}` in .dockerignore leaves out {listed(code)}. Delete that line."
        )
    folders = {folder for name in files for folder in PurePosixPath(name).parents}
    paths = (PurePosixPath(name) for name in left_out if sources.top(name) == "dags")
    if lost := [
        str(one) for one in paths if one.name == ".airflowignore" and one.parent in folders
    ]:
        raise CommandError(
            f".dockerignore leaves out {listed(lost)}, so Airflow would parse what that file "
            "lists. Add the line `!dags/**/.airflowignore` at the end of .dockerignore."
        )


def _refuse_broken_links(root: Path, files: list[str]) -> None:
    """Refuse a link that works only here. Airflow passes over a broken link without a word."""
    for name in files:
        if (link := root / name).is_symlink() and link.exists():
            target = os.path.normpath(Path(name).parent / link.readlink())
            if target.startswith(("/", "..")) or not sources.names(root, [target]):
                raise CommandError(
                    f"a deploy would leave behind the target of the link {name}. Copy the files, "
                    "or use a relative link to files of the project that .dockerignore lets in."
                )


def _refuse_keys(root: Path, files: list[str]) -> None:
    try:
        keys = [name for name in files if private_keys.holds_one(root / name)]
    except OSError as error:
        raise CommandError(f"can't read {error.filename}: {error.strerror}") from None
    if keys:
        raise CommandError(
            f"there is a private key in {listed(keys)}. Keep the key in a connection or a secret "
            "(`dagship docs operations`), and delete the file or add its path to .dockerignore."
        )


def _worth_naming(names: Collection[str]) -> list[str]:
    return [name for name in names if not name.endswith(_LITTER)]
