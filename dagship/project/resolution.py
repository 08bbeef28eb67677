"""Choosing a version of each package that a project needs. uv does the choosing."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from dagship.backports import tomllib
from dagship.errors import CommandError
from dagship.masking import mask
from dagship.paths import BUNDLED
from dagship.project import pyproject, uv
from dagship.project.airflow_version import TESTED
from dagship.project.dependencies import POETRY_LOCK, UV_LOCK
from dagship.project.project import Project
from dagship.project.requirements import CONSTRAINTS, TEST_REQUIREMENTS
from dagship.project.versions import PYTHONS
from dagship.terminal import working

# Both leave out the groups for development, as an image does.
_EXPORTS = {
    UV_LOCK: "export --frozen --no-hashes --no-emit-project --no-default-groups --no-header",
    POETRY_LOCK: "tool run --with=poetry-plugin-export poetry export --without-hashes",
}


def base(project: Project) -> list[str]:
    """Return the requirements that stand for the base image."""
    lines = [project.airflow.requirement, *project.dependencies.from_image(project.layout)]
    # The images hold SQLAlchemy back, and the laptop should run what the image will.
    has_own = any(each.value.name == "sqlalchemy" for each in project.dependencies.named())
    is_free = has_own and not project.airflow.is_astro_runtime
    return lines if is_free else [*lines, "sqlalchemy<2.1"]


def lists(project: Project, for_tests: bool = True) -> list[Path]:
    """Return the files that uv reads as they are."""
    own = project.dependencies
    files = [each.value for each in own.lists if each.value not in own.locks]
    if project.root / POETRY_LOCK in own.locks:  # Poetry itself compares the two.
        files = [file for file in files if file.name != pyproject.FILE]
    tests = project.root / TEST_REQUIREMENTS
    return [*files, tests] if for_tests and tests.exists() else files


def lock(project: Project, upgrade: list[str] | None) -> None:
    """Write constraints.txt. Each pin stays, unless `upgrade` names it or is an empty list."""
    project.create_state()
    if locks := project.dependencies.locks:
        raise CommandError(f"{locks[0].name} pins this project, so use the tool that wrote it")
    # The oldest Python on which the lock will be used: the image's, or else this machine's.
    oldest = min(project.python.value.stated or PYTHONS[-1], uv.interpreter(project).version)
    options = ["--universal", f"--python-version={oldest}", "--no-annotate"]
    options += ["--custom-compile-command=dagship lock"]
    options += ["--upgrade"] if upgrade == [] else [f"-P{name}" for name in upgrade or ()]
    with pinned(project, [], *options) as pins:
        shutil.copyfile(pins, project.root / CONSTRAINTS)


@contextmanager
def pinned(project: Project, more: list[str], *options: str) -> Iterator[Path]:
    """Yield a file that pins the requirements, Airflow and the packages in `more`."""
    with tempfile.TemporaryDirectory() as folder:
        given, pins = Path(folder, "image.in"), Path(folder, "pins.txt")
        given.write_text("\n".join(lines := base(project)))
        # uv keeps the pins that it finds in its output file, wherever the requirements allow.
        resolve = ["pip", "compile", "--quiet", *options, f"--output-file={pins}", given]
        if (project.root / CONSTRAINTS).exists():
            shutil.copyfile(project.root / CONSTRAINTS, pins)
        elif project.airflow.minor != TESTED and (released := _release_time(project, given)):
            # Airflow leaves most of its dependencies unbounded, and works with those of its time.
            uv.run(project, *resolve, f"--exclude-newer={(released + timedelta(1)).isoformat()}")
        else:
            shutil.copyfile(BUNDLED / CONSTRAINTS, pins)
        lines += [*uv.local_wheels(project), *project.dependencies.packages, *more]
        given.write_text("\n".join(lines))
        files = [os.path.relpath(file, project.root) for file in lists(project)]
        selection, locks = project.dependencies.held.selection, project.dependencies.locks
        files += selection if pyproject.FILE in files and not locks else []
        for file in locks:
            if file.name == POETRY_LOCK:
                selection = [it.replace("--extra=", "--extras=") for it in selection]
                selection = [it.replace("--group=", "--with=") for it in selection]
            export = [*_EXPORTS[file.name].split(), *selection]
            done = uv.run(project, *export, POETRY_VIRTUALENVS_CREATE="false")
            require_success(project, done)
            files.append(str(exported := Path(folder, f"{file.name}.txt")))
            exported.write_text(done.stdout)
        with working("Resolving the requirements"):
            require_success(project, uv.run(project, *resolve, *files))
        yield pins


def _release_time(project: Project, given: Path) -> datetime | None:
    """Return when the project's Airflow was released, if the package index tells."""
    done = uv.run(project, "pip", "compile", "--no-deps", "--format=pylock.toml", given)
    packages = tomllib.loads(done.stdout).get("packages", [])
    wheels = (each["wheels"][0] for each in packages if each["name"] == "apache-airflow")
    return next((wheel.get("upload-time") for wheel in wheels), None)


def require_success(project: Project, done: subprocess.CompletedProcess[str]) -> None:
    if done.returncode:
        names = [os.path.relpath(each.value, project.root) for each in project.dependencies.lists]
        problem = f"could not install {' and '.join(names) or 'the packages'} beside Airflow"
        advice = "\nIf the wrong files are named here, see `dagship info`." if names[1:] else ""
        raise CommandError(f"{problem} {project.airflow}:\n{mask(done.stderr.strip())}{advice}")
