"""The pytest plugin. `dagship docs testing` describes its fixtures."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from dagship.check import Parsed
from dagship.errors import CommandError
from dagship.local import in_process
from dagship.local.runner.server import Outcome
from dagship.project import Project
from dagship.testing import chart, limits, loopback, policies, required
from dagship.testing.embedded import Checkout
from dagship.testing.runner import Runner
from dagship.testing.site import Site
from dagship.testing.stack.airflow_stack import Stack, running_stack
from dagship.testing.stack.held import HELD_DAGS, Held

pytest_plugins = ["dagship.testing.cluster_fixtures", "dagship.testing.emulators"]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: takes minutes, so `make test` leaves it out")
    config.addinivalue_line("markers", "cluster: uses a deployed release; `make test-cluster`")
    sys.path[:0] = map(str, Project.find(config.rootpath).pythonpath)  # as in the image
    # Importing Airflow writes to its home, which would otherwise be ~/airflow.
    home = tempfile.TemporaryDirectory(prefix="dagship-airflow-")
    config.add_cleanup(home.cleanup)
    os.environ.update(AIRFLOW_HOME=home.name, AWS_EC2_METADATA_DISABLED="true")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    for item in items:
        fixtures = getattr(item, "fixturenames", ())
        if "release" in fixtures:
            item.add_marker("cluster")
        # Two lanes for xdist: the stack's tests mostly wait, so the rest run beside them.
        if config.pluginmanager.hasplugin("xdist") and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group("stack" if "stack" in fixtures else "rest"))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "deployment" in metafunc.fixturenames:
        names = []
        with suppress(CommandError):  # The fixture raises it again, and so stops no other test.
            names = list(limits.environments(Project.find(metafunc.config.rootpath)))
        # With no parameter, pytest would skip the test.
        metafunc.parametrize("deployment", names or ["none"], indirect=True, scope="session")


@pytest.fixture(scope="session")
def astro_project(pytestconfig: pytest.Config) -> Project:
    """The project under test."""
    return Project.find(pytestconfig.rootpath)


@pytest.fixture(scope="session")
def parsed_dags(
    astro_project: Project, pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Parsed:
    """The project's Manifest. pytest's cache keeps it, with the database that parsing needs."""
    return policies.parse(astro_project, _state(pytestconfig, tmp_path_factory))


def _state(config: pytest.Config, folders: pytest.TempPathFactory) -> Path:
    cache = getattr(config, "cache", None)
    return cache.mkdir("dagship") if cache else folders.mktemp("state")


@pytest.fixture(scope="session")
def dag_problems(parsed_dags: Parsed) -> dict[str, list[str]]:
    """For each rule on the DAGs, its problems."""
    return policies.dag_problems(parsed_dags)


@pytest.fixture(scope="session")
def deployment(request: pytest.FixtureRequest, parsed_dags: Parsed) -> limits.Deployment:
    """The Helm values with the DAGs and pools. A test runs once for each environment."""
    project = parsed_dags.project
    if not (environments := limits.environments(project)):
        required(project.root / "helm/environments/production.yaml")
        pytest.skip("no environment runs on a cluster")
    return limits.Deployment(environments[request.param], parsed_dags)


@pytest.fixture(scope="session")
def helm_chart(astro_project: Project) -> chart.Chart:
    """The official chart, which validates and renders the project's values."""
    return chart.Chart.find(astro_project)


@pytest.fixture(scope="session")
def manifests(helm_chart: chart.Chart) -> chart.Manifests:
    """What the chart renders from helm/values.yaml."""
    return helm_chart.render()


@pytest.fixture
def site(astro_project: Project, monkeypatch: pytest.MonkeyPatch) -> Iterator[Site]:
    """A web server on loopback. The settings that name SITE_URL are set in this process."""
    with Site() as site:
        for name, value in loopback.declared(astro_project.root, site.url, "").items():
            if site.url in value:
                monkeypatch.setenv(name, value)
        yield site


@pytest.fixture(scope="session")
def _runner_process(
    astro_project: Project, pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator["subprocess.Popen[bytes]"]:
    state = _state(pytestconfig, tmp_path_factory)
    variables = loopback.inherited(home=state) | {"UV_PYTHON": sys.executable}
    isolated = replace(astro_project, state=state, variables=variables)
    with in_process.start(isolated, "dagship.local.runner.server") as process:
        yield process


@pytest.fixture
def _runner(
    _runner_process: "subprocess.Popen[bytes]", astro_project: Project, site: Site, tmp_path: Path
) -> Runner:
    return Runner(_runner_process, loopback.declared(astro_project.root, site.url, str(tmp_path)))


@pytest.fixture
def run_dag(_runner: Runner) -> Callable[..., Outcome]:
    """A function that runs a DAG or a task as `dagship test` does, and returns how it ended."""
    return _runner.run


@pytest.fixture
def render(_runner: Runner) -> Callable[..., dict[str, Any]]:
    """A function that returns a task's templated fields as Airflow renders them."""
    return _runner.render


@pytest.fixture(scope="session")
def embedded(
    astro_project: Project, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Checkout]:
    """`dagship up` on a copy of the project, shared by all tests."""
    with Site() as site:
        checkout = Checkout(astro_project, tmp_path_factory.mktemp("embedded"), site)
        # Parsing every file twice a minute would take the CPU that the tests need.
        env = {"AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600"}
        # As in a CI runner that is a pod, where everything must work as it does on a laptop.
        env["KUBERNETES_SERVICE_HOST"] = "127.0.0.1"
        with checkout.up("--port", 0, env=env):
            yield checkout


@pytest.fixture(scope="session")
def stack(parsed_dags: Parsed, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stack]:
    """Airflow with Celery workers. All tests share it, so each restores what it breaks."""
    # Airflow's API never lists a file that gives no DAG, and only one of two that share an id.
    dags = parsed_dags.manifest.every_dag
    ids = Counter(dag.dag_id for dag in dags)
    files = {dag.file for dag in dags if ids[dag.dag_id] == 1}
    with running_stack(parsed_dags.project, tmp_path_factory.mktemp("stack"), files) as stack:
        yield stack


@pytest.fixture(scope="session")
def held_dags(stack: Stack) -> None:
    """The DAGs that `hold` runs, added to the stack."""
    stack.add_dags(HELD_DAGS)


@pytest.fixture
def hold(stack: Stack, held_dags: None) -> Iterator[Callable[..., Held]]:
    """A function that starts a run whose task lasts until the test releases it."""
    started: list[Held] = []

    def start(dag_id: str = "held") -> Held:
        started.append(Held(stack, dag_id))
        return started[-1]

    yield start
    stack.restore()
    for run in started:
        run.release()
    for run in started:
        run.finish()
