"""Making a process one of the embedded Airflow's, so that it can import Airflow and the DAGs."""

import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from dagship.backports import run_module
from dagship.errors import CommandError
from dagship.local import database, plugins, settings
from dagship.local.home import Home
from dagship.masking import mask
from dagship.project import Project, venv


def enter(project: Project) -> Home:
    """Take on the project's venv and the embedded settings. Airflow is imported after."""
    _ = project.settings  # A mistake in that file is better told before the wait.
    venv.enter(project)
    home = Home(project.state)
    variables = _variables(project, Path(sys.executable))
    os.environ.clear()
    os.environ.update(variables)
    sys.path[:0] = variables["PYTHONPATH"].split(os.pathsep)
    if variables["DAGSHIP_ABSENT"]:  # as Python does for a process that starts with these settings
        importlib.import_module("dagship.local.hiding.sitecustomize")
    database.migrate(home)
    return home


def call(
    project: Project, module: str, question: bytes, python: Path | None = None, **changes: str
) -> bytes:
    """Return what a module's `answer` makes of the question, in a new process of that kind."""
    python = python or venv.python(project)
    command = run_module(python, __name__, module)
    variables = _variables(project, python) | changes
    # Not pipes, which stay open for as long as any process that a DAG file has started.
    with tempfile.TemporaryFile() as answer, tempfile.TemporaryFile("w+", errors="replace") as log:
        done = subprocess.run(
            command, input=question, env=variables, cwd=project.root, stdout=answer, stderr=log
        )
        answer.seek(0)
        log.seek(0)
        if done.returncode:
            ending = "\n".join(mask(log.read()).splitlines()[-15:])
            raise CommandError(f"{module} ended with status {done.returncode}:\n{ending}")
        return answer.read()


def start(project: Project, module: str) -> "subprocess.Popen[bytes]":
    """Start a module in a new process of that kind, with pipes for its input and its output."""
    python, pipe = venv.python(project), subprocess.PIPE
    command, variables = run_module(python, module), _variables(project, python)
    return subprocess.Popen(command, env=variables, cwd=project.root, stdin=pipe, stdout=pipe)


def _variables(project: Project, python: Path) -> dict[str, str]:
    home = Home(project.state)
    home.create()
    plugins.register(project)
    port = instance.port if (instance := home.running()) else settings.USUAL_PORT
    return settings.variables(project, python, port, schedules=True)


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # Airflow and DAG files print too.
        answer.write(importlib.import_module(sys.argv[1]).answer(sys.stdin.buffer.read()))
    os._exit(0)  # Python would take half a second to unload Airflow.
