"""The project's files as Docker would copy them into the image, their hashes and their archive."""

import hashlib
import io
import json
import stat
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from dagship.errors import CommandError
from dagship.project.dockerignore import DockerIgnore

Hashes = dict[str, str]  # by path within the project

BUNDLED = ("dags", "include")  # what `dagship deploy --dags` ships
BUILT_IN = (
    *("Dockerfile", "requirements.txt", "constraints.txt", "packages.txt"),
    *("plugins", "dagship", "vendor"),
)
_NOT_SOURCES = ("__pycache__", ".git", ".DS_Store", ".mypy_cache", ".pytest_cache", ".ruff_cache")


def names(root: Path, tops: Iterable[str], ignore: DockerIgnore | None = None) -> list[str]:
    """Return the files at or below `tops` that the rules, by default the project's, let through."""
    ignore = ignore or DockerIgnore.of(root)
    return sorted(name for top in tops for name in _files(root, top, ignore))


def hashes(root: Path, tops: Iterable[str], ignore: DockerIgnore | None = None) -> Hashes:
    return {name: _hash(root / name) for name in names(root, tops, ignore)}


def everything(root: Path) -> list[str]:
    return [path.name for path in root.iterdir()]


def image_hash(root: Path) -> str:
    """Return a hash of all that a build reads. Docker reads even a Dockerfile that is ignored."""
    return version(hashes(root, everything(root)) | hashes(root, ["Dockerfile"], DockerIgnore()))


def version(files: Hashes) -> str:
    return hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()[:12]


def differences(one: Hashes, other: Hashes) -> list[str]:
    return sorted({name for name, _ in one.items() ^ other.items()})


def top(name: str) -> str:
    return name.partition("/")[0]


def listed(files: Iterable[str], most: int = 10) -> str:
    """Return file names as a phrase. Deep ones go unnamed first, since tools make many of those."""
    files = sorted(files, key=lambda name: (name.count("/"), name))
    more = f" and {len(files) - most} more" if files[most:] else ""
    return ", ".join(sorted(files[:most])) + more


def pack(root: Path, files: Iterable[str]) -> bytes:
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w|gz") as archive:
        for name in files:
            archive.add(root / name, name)
    return content.getvalue()


def unpack(source: IO[bytes], folder: Path) -> None:
    with tarfile.open(fileobj=source, mode="r|gz") as archive:
        archive.extractall(folder, filter="tar")


def archived(content: bytes) -> Hashes:
    """Return the hashes of all that `unpack` would write, and raise TarError if that is unclear."""
    files: Hashes = {}
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:gz") as archive:
        for member in archive:
            is_copy = member.islnk() and member.linkname in files
            if member.name in files or not (member.isfile() or member.issym() or is_copy):
                raise tarfile.TarError(f"{member.name} is repeated, or is not a file")
            if member.issym():
                files[member.name] = f"link to {Path(member.linkname)}"
            elif is_copy:
                files[member.name] = files[member.linkname]
            elif file := archive.extractfile(member):
                files[member.name] = _digest(file, member.mode)
    return files


def _files(root: Path, name: str, ignore: DockerIgnore) -> Iterator[str]:
    """Like Docker, this keeps a link as a link."""
    path = root / name
    if path.name in _NOT_SOURCES:
        return
    if path.is_symlink() or path.is_file():
        if not ignore.excluding_line(name):
            yield name
    elif path.is_dir() and not ignore.excludes_all_of(name):
        for child in path.iterdir():
            yield from _files(root, f"{name}/{child.name}", ignore)


def _hash(file: Path) -> str:
    if file.is_symlink():
        return f"link to {file.readlink()}"
    try:
        with file.open("rb") as content:
            return _digest(content, file.stat().st_mode)
    except OSError as error:
        raise CommandError(f"can't read {file}: {error.strerror}") from None


def _digest(content: IO[bytes], mode: int) -> str:
    digest = hashlib.sha256()
    while block := content.read(2**20):
        digest.update(block)
    return digest.hexdigest() + (" executable" if mode & stat.S_IXUSR else "")
