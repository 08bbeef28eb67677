"""The Python environment in which a project's Airflow runs.

It is the command's own environment if that satisfies the project's requirements. Otherwise uv
builds one in the state folder, and keeps it in step with them.
"""

import hashlib
import os
import shutil
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from dagship import posix
from dagship.backports import run_module
from dagship.paths import BUNDLED, PACKAGE
from dagship.project import resolution, uv, versions
from dagship.project.links import link, path_without
from dagship.project.project import Project
from dagship.project.pyproject import OVERRIDE
from dagship.project.requirements import TEST_REQUIREMENTS, TOOLS_MARKER
from dagship.terminal import say_once, working

_SITE = "site"  # in the state folder
_STAMP = "built-from"  # in the venv


def python(project: Project, *, for_tests: bool = False) -> Path:
    """Return an interpreter that has the project's Airflow and requirements."""
    project.create_state()
    # This copy of dagship, without the packages that lie beside it.
    link(project.state / _SITE / "dagship", PACKAGE)
    listed = project.dependencies
    airflow, venv = versions.airflow(listed), project.state / "venv"
    own, built = Path(sys.executable), venv / "bin/python"
    # Airflow without uv is an image, and so is the project's own.
    is_image = find_spec("airflow") and not find_spec("uv")
    if own == built or is_image or Path(sys.prefix, _STAMP).exists():
        return own
    if not airflow.source and project.root != BUNDLED:
        advice = f"To choose, set `airflow` under {OVERRIDE} in pyproject.toml."
        say_once(f"No file names an Airflow version, so this is {airflow.value}. {advice}")
    unused = [each.value.name for each in listed.lists if not each.source]
    if unused and listed.held.mounts:
        say_once(
            f"The DAGs get the packages of {' and '.join(unused)} here, but no file installs those "
            f"in the container. If it has them, set `requirements` under {OVERRIDE}."
        )
    base = uv.interpreter(project)
    # A lock file asks for just those versions, and so for a venv of its own.
    is_plain = not (listed.locks or listed.own_package or listed.held.selection)
    if base.path == own and is_plain and find_spec("airflow") and _has(project, own, for_tests):
        return own
    with (project.state / "venv.lock").open("a") as mutex:
        posix.lock(mutex)
        os.set_inheritable(mutex.fileno(), True)  # uv goes on if this command alone is killed.
        stamp, wanted = venv / _STAMP, f"{fingerprint(project)} {_own_requirements()}"
        # Two commands on different Pythons must not take turns in replacing the venv.
        good = () if project.python.value.stated else project.python.value.allowed
        has_python = any((venv / f"lib/python{it}").exists() for it in (base.version, *good))
        is_current = has_python and stamp.exists() and stamp.read_text() == wanted
        # The fingerprint misses a change in a local package that the requirements name.
        if not (is_current and (not is_plain or _has(project, built, for_tests=True))):
            stamp.unlink(missing_ok=True)
            _build(project, venv, base.path, is_kept=has_python and _is_usable(venv))
            stamp.write_text(wanted)
    return built


def fingerprint(project: Project) -> str:
    """Return a hash of all that decides the environment's packages."""
    files = [*project.requirement_files, project.root / TEST_REQUIREMENTS]
    contents = [file.read_bytes() for file in files if file.exists()]
    listed = project.dependencies
    lines = resolution.base(project), listed.packages, listed.held.selection
    inputs = [contents, lines, project.python.value.stated, project.state]
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def search_paths(project: Project, interpreter: Path) -> dict[str, str]:
    """Return PATH and PYTHONPATH for a process that runs the project's code."""
    first = {
        "PATH": [interpreter.parent],
        "PYTHONPATH": [*project.pythonpath, project.state / _SITE],
    }
    paths = {name: [path_without(os.pathsep, at) for at in first[name]] for name in first}
    return {
        name: os.pathsep.join(filter(None, (*folders, project.variables.get(name))))
        for name, folders in paths.items()
    }


def enter(project: Project) -> None:
    """Restart this command in the project's environment, unless it runs there already."""
    interpreter = python(project)
    if interpreter != Path(sys.executable):
        os.execv(interpreter, run_module(interpreter, "dagship", *sys.argv[1:]))


def _own_requirements() -> list[str]:
    """Return what this package needs in an image, whichever of its two wheels is installed."""
    listed = metadata.requires("dagship") or []
    return [it for it in listed if "extra ==" not in it and f"{it}{TOOLS_MARKER}" not in listed]


def _has(project: Project, interpreter: Path, for_tests: bool) -> bool:
    """Return whether an environment has all that the project's lists ask for."""
    flags = ["--dry-run", "--offline", "--no-index", f"--python={interpreter}"]
    flags += [f"--requirement={file}" for file in resolution.lists(project, for_tests)]
    named = [line for line in project.dependencies.packages if "://" not in line]
    flags += [line.replace(" ", "", 1) for line in project.dependencies.packages if line[:1] == "-"]
    done = uv.run(project, "pip", "install", *flags, *resolution.base(project), *named)
    return done.returncode == 0 and "Would install" not in done.stderr


def _build(project: Project, venv: Path, base: Path, is_kept: bool) -> None:
    # uv would take a package that it was killed in the middle of for an installed one.
    interrupted = project.state / "venv-interrupted"
    # Otherwise setuptools writes its egg-info among the project's files.
    (config := project.state / "setuptools.cfg").write_text(f"[egg_info]\negg_base = {venv}\n")

    def run(progress: str, *arguments: object) -> None:
        interrupted.touch()
        with working(progress):
            done = uv.run(project, *arguments, DIST_EXTRA_CONFIG=str(config))
        if done.returncode >= 0:
            interrupted.unlink(missing_ok=True)
        resolution.require_success(project, done)

    target = f"--python={venv / 'bin/python'}"
    if interrupted.exists() or not is_kept:
        interrupted.touch()
        shutil.rmtree(venv, ignore_errors=True)
        run(f"Creating {venv}", "venv", "--no-project", f"--python={base}", venv)
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "dagship.pth").write_text(os.path.relpath(project.state / _SITE, packages))
    options = [target, "--emit-index-url", "--emit-find-links"]
    with resolution.pinned(project, _own_requirements(), *options) as pins:
        count = sum(line[:1].isalnum() for line in pins.read_text().splitlines())
        run(f"Bringing {count} packages up to date", "pip", "sync", target, pins)
    if project.dependencies.own_package:
        run("Installing the project", "pip", "install", target, "--no-deps", "--editable=.")


def _is_usable(venv: Path) -> bool:
    """Return whether a virtual environment is whole, and where its scripts say that it is."""
    python, activate = venv / "bin/python", venv / "bin/activate"
    if not (python.exists() and activate.exists() and any(venv.glob("lib/*/site-packages"))):
        return False
    return f"='{venv}'" in activate.read_text().replace("'\"'\"'", "'")
