"""A project's Manifest, which is kept until something changes that its DAG files have read."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from dagship import __version__, posix
from dagship.files import write_atomically
from dagship.local import changes, in_process
from dagship.project import Project, layout, venv
from dagship.project.manifest import Manifest
from dagship.terminal import working

WRITER = "dagship.local.manifest_writer"
TOO_SLOW = "its process took over"
LARGEST_HASHED = 2**23  # A larger file counts as changed when its size or its time has.


class Parse(msgspec.Struct):
    """A Manifest, with the paths and the environment variables that it was made from."""

    manifest: Manifest
    paths: set[str]
    variables: set[str]
    digest: str = ""


def load(
    project: Project,
    *,
    offline: bool = False,
    local_settings: bool = True,
    copy_of: Project | None = None,
) -> Manifest:
    """Return the Manifest. With `offline`, a file's use of the network fails.

    Without `local_settings`, the files get no connection or variable from airflow_settings.yaml.
    A copy of a project, as it was at another time, is parsed with the original's packages.
    """
    original = copy_of or project
    options = (offline, local_settings)
    # The embedded Airflow has its own executor, and a task may name one of the cluster's.
    settings = {name: value for name, value in project.variables.items() if "AIRFLOW_" in name}
    executor = {name: settings[name] for name in settings.keys() & {"AIRFLOW__CORE__EXECUTOR"}}
    name = changes.digest((options, executor, bool(copy_of)))[:16]
    file = project.state / "manifests" / f"{name}.json"
    code = (project.root, venv.fingerprint(original), layout.absent_modules(project.root))
    basis = (__version__, code, sorted(settings.items()))
    with suppress(FileNotFoundError, msgspec.DecodeError):
        saved = msgspec.json.decode(file.read_bytes(), type=Parse)
        if saved.digest == _digest(project, saved, basis):
            return saved.manifest

    posix.require("importing the project's DAGs")
    _, began = project.settings, time.time()  # A mistake in that file has a message of its own.
    python, question = venv.python(original), msgspec.json.encode(options)
    with working(f"Parsing the DAG files{' of the base' if copy_of else ''}"):
        # Otherwise the order of a set would differ from one Manifest to the next.
        answer = in_process.call(project, WRITER, question, python, PYTHONHASHSEED="0", **executor)
    parse = msgspec.json.decode(answer, type=Parse)
    parse.digest = _digest(project, parse, basis)
    files = filter(Path.is_file, map(Path, parse.paths))
    was_edited = any(file.stat().st_ctime >= began for file in files)  # during the parse
    # A file that has run out of time may only have met a busy machine.
    errors = "".join(parse.manifest.import_errors.values())
    if not (was_edited or "AirflowTaskTimeout" in errors or TOO_SLOW in errors):
        file.parent.mkdir(exist_ok=True)
        write_atomically(file, msgspec.json.encode(parse))
    return parse.manifest


def _digest(project: Project, parse: Parse, basis: object) -> str:
    contents = [(path, _content(Path(path))) for path in sorted(parse.paths)]
    variables = [(name, project.variables.get(name)) for name in sorted(parse.variables)]
    return changes.digest((basis, contents, variables))


def _content(path: Path) -> object:
    with suppress(OSError):
        if path.is_dir():
            return sorted({each.name for each in path.iterdir()} - changes.CACHES)
        if (status := path.stat()).st_size > LARGEST_HASHED or not path.is_file():
            return status.st_size, status.st_mtime_ns
        return hashlib.sha256(path.read_bytes()).digest()
    return None
