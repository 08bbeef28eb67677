"""The edit-and-run loop: `dagship test` and `dagship run` beside `airflow dags test`.

Each runs the new project's DAG of two tasks, in a copy of this project with a migrated database.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from dagship.init import template
from dagship.local import settings
from dagship.project import Project
from dagship.testing.embedded import Checkout
from dagship.testing.site import Site
from dev import REPO

REPEATS = 3
BASELINE = "`airflow dags test`"
FIXTURE_TESTS = """
import pytest

pytestmark = pytest.mark.parametrize("repeat", range(6))

def test_the_whole_DAG(run_dag, repeat):
    assert run_dag("hello").state == "success"

def test_one_task(run_dag, repeat):
    assert run_dag("hello", "compose").state == "success"

def test_rendering_a_task(render, repeat):
    assert render("hello", "compose")
"""
Command = Callable[[], subprocess.CompletedProcess[str]]


def seconds(command: Command) -> float:
    began = time.perf_counter()
    done = command()
    if done.returncode:
        raise RuntimeError(f"{done.args} exited with {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - began


def medians(commands: dict[str, Command]) -> dict[str, float]:
    """Return each command's median time. The commands take turns, to share any noise."""
    rounds = [{name: seconds(one) for name, one in commands.items()} for _ in range(REPEATS)]
    return {name: statistics.median(times[name] for times in rounds) for name in commands}


def stock_airflow(checkout: Checkout) -> Command:
    """Return Airflow's own command, with the same settings and none of dagship's start-up."""
    project = Project(checkout.project, checkout.home.folder, checkout.env)
    env = settings.variables(project, Path(sys.executable), port=8080, schedules=False)
    command = [sys.executable, "-m", "airflow", "dags", "test", "hello"]
    return lambda: subprocess.run(
        command, cwd=checkout.project, env=env, capture_output=True, text=True
    )


def in_pytest(checkout: Checkout) -> dict[str, float]:
    """Return the median time of a test with each fixture. The first test imports Airflow."""
    (checkout.project / "test_fixtures.py").write_text(FIXTURE_TESTS)
    report = checkout.project / "junit.xml"
    options = ["-p", "dagship.testing.plugin", f"--junitxml={report}", "test_fixtures.py"]
    command = [sys.executable, "-m", "pytest", *options]
    subprocess.run(command, cwd=checkout.project, check=True, capture_output=True)
    times: dict[str, list[float]] = {}
    for case in list(ElementTree.parse(report).iter("testcase"))[1:]:
        name = case.attrib["name"].partition("[")[0].removeprefix("test_").replace("_", " ")
        times.setdefault(f"under pytest, {name}", []).append(float(case.attrib["time"]))
    return {name: statistics.median(each) for name, each in times.items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Site() as site:
        checkout = Checkout(Project.at(REPO), Path(folder), site)
        hello = template.files(examples=False)["dags/hello.py"]
        (checkout.project / "dags/hello.py").write_bytes(hello)

        def run() -> subprocess.CompletedProcess[str]:
            return checkout.dagship("run", "hello", "--unpause")

        seconds(run)  # migrates the database
        times = medians(
            {
                BASELINE: stock_airflow(checkout),
                "`dagship test`": lambda: checkout.dagship("test", "hello"),
                "`dagship run`, which starts and stops an Airflow": run,
            }
        )
        with checkout.up("--port", 0):
            seconds(run)  # unpauses the DAG, whose scheduled run would compete
            times |= medians({"`dagship run`, with `dagship up` running": run})
        times |= in_pytest(checkout)
    print(f"| Command | Time | Against {BASELINE} |\n|---|---|---|")
    for name, taken in times.items():
        print(f"| {name} | {taken:.1f} s | {taken / times[BASELINE]:.2f} |")


if __name__ == "__main__":
    main()
