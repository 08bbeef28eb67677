"""`dagship init` in an empty folder, and the environment that the project then runs in."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from dagship.deploy import image, sources
from dagship.errors import CommandError
from dagship.project import requirements
from dev.tests.plan.repository import commit

IMPORT_WHAT_RUNS_IN_AN_IMAGE = """
import importlib, pkgutil
import dagship.cli.monitor, dagship.cli.smoke, dagship.masking, dagship.monitor, dagship.runtime
for package in (dagship.monitor, dagship.runtime):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
"""


@pytest.fixture(scope="module")
def project(dagship, tmp_path_factory):
    folder = tmp_path_factory.mktemp("new") / "my project"
    dagship("init", folder, cwd=folder.parent)
    return folder


def test_it_is_small_and_has_no_trace_of_the_samples(project):
    files = [file for file in project.rglob("*") if file.is_file()]
    assert len(files) <= 42
    texts = {file: file.read_text() for file in files if file.suffix != ".whl"}
    assert sum(text.count("\n") for text in texts.values()) <= 2000
    samples = "gh ?archive|cityflow|taxi|drill|throttling us|duckdb|pyarrow"
    for file, text in texts.items():
        assert not re.search(rf"(?i){samples}|\bdocs/\w+\.md", text), file


@pytest.mark.slow
def test_the_commands_in_agents_md_work_and_the_editor_runs_one(dagship, project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    commit(copy)
    [block] = (it for it in MarkdownIt().parse((copy / "AGENTS.md").read_text()) if it.info == "sh")
    commands = [shlex.split(line, comments=True)[1:] for line in block.content.splitlines()]
    [launch] = json.loads((copy / ".vscode/launch.json").read_text())["configurations"]
    assert [word.replace("${input:dag}", "DAG") for word in launch["args"]] in commands
    assert [words[0] for words in commands][:4] == ["check", "test", "plan", "why"]
    for words in commands:  # The DAG has never run, which `why` says with status 1.
        named = [word.replace("DAG", "hello") for word in words]
        dagship(*named, cwd=copy, status=int(words[0] == "why"))
    assert Path(launch["python"].replace("${workspaceFolder}", str(copy))).exists()


def test_it_pins_only_what_airflow_and_its_own_requirements_need(dagship, project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    lock = copy / "constraints.txt"
    pinned = requirements.names(lock.read_text())
    dagship("lock", cwd=copy)
    # Under a newer Python, the lock drops what only Python 3.11.2 and older need.
    assert pinned - {"async-timeout"} <= requirements.names(lock.read_text()) <= pinned
    assert not pinned & {"uv", "mypy", "ruff", "playwright", "import-linter", "polars"}


def test_its_image_needs_no_uv_to_run_airflow_and_the_integrity_tests(dagship, project, tmp_path):
    """Follows the Dockerfile in a virtual environment, with Airflow in place of Astro Runtime."""
    home, python = tmp_path / "airflow", tmp_path / "venv/bin/python"
    for name in sources.names(project, sources.everything(project)):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(project / name, home / name)
    dagship.uv("venv", "--python", sys.executable, tmp_path / "venv")
    install = ["pip", "install", "-p", python, "-c", home / "constraints.txt"]
    [step] = [line for line in (home / "Dockerfile").read_text().splitlines() if ".whl" in line]
    dagship.uv(*install, *home.glob(step.removeprefix("RUN pip install --no-cache-dir ")))
    from_us = requirements.names(dagship.uv("pip", "freeze", "-p", python))
    assert "httpx" in from_us
    assert not from_us & {"argcomplete", "libcst", "uv"}

    dagship.uv(*install, "-r", home / "requirements.txt", "apache-airflow")
    dagship.uv("pip", "check", "-p", python)
    assert "uv" not in requirements.names(dagship.uv("pip", "freeze", "-p", python))
    in_image = {"cwd": home, "AIRFLOW_HOME": str(home), "PYTHONPATH": str(home)}
    dagship.run(python, "-c", IMPORT_WHAT_RUNS_IN_AN_IMAGE, **in_image)
    tested = dagship.run(python, "-m", "pytest", "tests/dags/test_integrity.py", **in_image)
    assert "skipped" not in tested.stdout


def test_check_finds_nothing(dagship, project):
    assert "No findings" in dagship("check", cwd=project).stderr


def test_its_image_is_named_after_it(project):
    assert image.name_by_sources(project, "").startswith("my-project:src-")


def test_lock_adds_the_teams_own_packages_and_keeps_the_other_pins(dagship, project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    lock, before = copy / "constraints.txt", requirements.read(copy / "constraints.txt")
    with (copy / "requirements.txt").open("a") as file:
        file.write("roman>=4,<5\n")
    with pytest.raises(CommandError, match="no version for roman"):
        requirements.require_locked(copy)

    assert "roman: none -> 4." in dagship("lock", cwd=copy).stdout

    requirements.require_locked(copy)
    versions = {(pin.name, str(pin.specifier)) for pin in before}
    added = {
        pin.name
        for pin in requirements.read(lock)
        if (pin.name, str(pin.specifier)) not in versions
    }
    assert added == {"roman"}
    assert "/" not in lock.read_text()
    assert "has no changes" in dagship("lock", cwd=copy).stdout
    assert "no package romen" in dagship("lock", "--upgrade", "romen", cwd=copy, status=2).stderr


def test_its_tests_pass_and_a_new_requirement_is_there_at_the_next_run(dagship, project):
    tested = dagship.run("make", "test", cwd=project)
    assert int(re.search(r"(\d+) passed", tested.stdout)[1]) >= 20
    if os.environ.get("DAGSHIP_REQUIRE_PROGRAMS"):
        skipped = [line for line in tested.stdout.splitlines() if line.startswith("SKIPPED")]
        assert all("make test-cluster" in line for line in skipped)

    # The command that make has installed, and this one, agree on what the venv must hold.
    assert "Resolving" not in dagship("exec", "true", cwd=project).stderr

    library = project / "local_library"
    library.mkdir()
    (library / "greetings.py").write_text("WORD = 'Hello'\n")
    (library / "pyproject.toml").write_text("[project]\nname = 'greetings'\nversion = '1'\n")
    hello = project / "dags/hello.py"
    hello.write_text(hello.read_text().replace("import logging", "import logging, greetings"))
    listed = project / "requirements.txt"
    before = listed.read_text()
    listed.write_text(f"{before}./local_library\n")

    outcome = json.loads(dagship("run", "hello", "--json", cwd=project).stdout)
    assert outcome["tasks"] == {"compose": "success", "greet": "success"}
    assert "greetings" not in dagship.uv("pip", "list", "-p", dagship.venv)

    listed.write_text(before)
    gone = dagship("exec", "python", "-c", "import greetings", cwd=project, status=1)
    assert "No module named 'greetings'" in gone.stderr

    listed.write_text(f"{before}apache-airflow<3\n")
    refused = dagship("exec", "python", cwd=project, status=2)
    assert "could not install requirements.txt beside Airflow 3.3" in refused.stderr


@pytest.mark.slow
def test_its_tests_pass_with_the_examples(dagship, tmp_path):
    dagship("init", "--examples", cwd=tmp_path)
    dagship("check", cwd=tmp_path)
    dagship.run("make", "test", cwd=tmp_path, DAGSHIP_REQUIRE_PROGRAMS="1")
