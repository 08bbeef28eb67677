"""The embedded Airflow, `dagship test` and the Manifest, in a project of each minor version."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from dev.tests.versions import releases
from dev.tests.versions.conftest import MINORS

HERE = Path(__file__).parent
SETTINGS = {"airflow": {"variables": [{"variable_name": "factor", "variable_value": "7"}]}}
TOTAL = "the total at 2026-03-05T06:00:00+00:00 is 42"


class Laptop:
    """A project that names its Airflow in a Dockerfile, and whose venv the command builds."""

    def __init__(self, root, release):
        self.root, self.release = root, release
        shutil.copytree(HERE / "dags", root / "dags")
        shutil.copytree(HERE / "laptop_dags", root / "dags", dirs_exist_ok=True)
        (root / "Dockerfile").write_text(f"FROM apache/airflow:{release}\n")
        (root / "airflow_settings.yaml").write_text(json.dumps(SETTINGS))

    def dagship(self, *args, status=0):
        """Return what the command prints, once it has ended with that status."""
        env = {name: value for name, value in os.environ.items() if "AIRFLOW" not in name}
        env["DAGSHIP_HOME"] = str(self.root / ".dagship")
        done = subprocess.run(
            [sys.executable, "-m", "dagship", *args],
            cwd=self.root,
            env=env,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == status, done.stdout + done.stderr
        # A crash also ends with status 1.
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout


@pytest.fixture(scope="module", params=MINORS)
def laptop(request, tmp_path_factory):
    if not os.environ.get("DAGSHIP_TEST_VERSIONS"):
        pytest.skip("`make test-versions` runs this test")
    release = releases.install(request.param).name
    laptop = Laptop(tmp_path_factory.mktemp(f"project-{release}-"), release)
    code = "from importlib.metadata import version; print(version('apache-airflow'))"
    assert laptop.dagship("exec", "python", "-c", code).strip() == release
    return laptop


def test_a_dag_is_tested_and_then_one_of_its_tasks(laptop):
    assert TOTAL in laptop.dagship("test", "sums", "--date=2026-03-05")
    alone = laptop.dagship("test", "sums", "--task=total")
    assert TOTAL in alone
    assert "--- numbers" not in alone
    assert "--- scaled[2]: success" in laptop.dagship("test", "sums", "--task=scaled")


def test_a_tested_task_fails_and_is_explained(laptop):
    printed = laptop.dagship("test", "repairable", "--param=repaired=never", status=1)
    assert "--- report: upstream_failed" in printed
    assert 'raise ValueError("row 3 has no id")' in printed


def test_a_tested_task_defers(laptop):
    printed = laptop.dagship("test", "defers")
    assert "--- wait: deferred" in printed
    assert "resumed" in printed


def test_a_tested_dag_gets_its_asset_event(laptop):
    assert "started by 1 event" in laptop.dagship("test", "consumer")


def test_a_tested_loop_passes_its_results_on(laptop):
    if laptop.release < "3.4":
        pytest.skip("loops came with Airflow 3.4")
    assert "counted to 3" in laptop.dagship("test", "looping", "--param=repaired=dags")


def test_the_files_that_airflow_would_parse_are_parsed(laptop):
    folder = laptop.root / "dags/more"
    folder.mkdir()
    broken = "from airflow.sdk import dag\nimport not_installed\n"
    (folder / "broken.py").write_text(broken)
    (folder / "ignored.py").write_text(broken)
    (folder / ".airflowignore").write_text("ignored.py\n")
    (folder / "helper.py").write_text("import not_installed\n")
    with zipfile.ZipFile(folder / "packed.zip", "w") as archive:
        archive.writestr("packed.py", broken)
    try:
        findings = json.loads(laptop.dagship("check", "--parse", "--json", status=1))["findings"]
    finally:
        shutil.rmtree(folder)
    errors = [each["path"] for each in findings if each["rule"] == "import-error"]
    assert errors == ["dags/more/broken.py", "dags/more/packed.zip"]


def test_the_embedded_airflow_starts_for_a_run_and_again_for_its_log(laptop):
    run = json.loads(laptop.dagship("run", "sums", "--date=2026-03-05", "--json"))
    assert run["tasks"] == {"numbers": "success", "scaled": "success", "total": "success"}
    assert TOTAL in laptop.dagship("logs", "sums", "total")


def test_a_task_is_tested_on_the_last_try_of_a_real_run(laptop):
    assert json.loads(laptop.dagship("run", "retried", "--json"))["state"] == "success"
    assert "got try 2" in laptop.dagship("test", "retried", "--task=show")


def test_the_embedded_airflow_resumes_a_deferred_task(laptop):
    run = json.loads(laptop.dagship("run", "defers", "--json"))
    assert run["tasks"] == {"wait": "success", "after": "success"}


@pytest.mark.skipif("DAGSHIP_TEST_VERSIONS" not in os.environ, reason="see `make test-versions`")
def test_the_xcoms_of_a_run_outlast_an_upgrade_to_the_newest_version(tmp_path):
    older, newer = (releases.install(minor).name for minor in MINORS[-2:])
    laptop = Laptop(tmp_path, older)
    laptop.dagship("run", "sums", "--date=2026-03-05")
    (tmp_path / "Dockerfile").write_text(f"FROM apache/airflow:{newer}\n")
    assert TOTAL in laptop.dagship("test", "sums", "--task=total")
    assert "--- scaled[2]: success" in laptop.dagship("test", "sums", "--task=scaled")
    assert (tmp_path / ".dagship/migrated-to").read_text() == newer


def test_a_run_is_replayed_with_its_xcoms(laptop):
    for _ in range(2):  # The second time, the run is cleared, and must keep its mapped tasks.
        run = json.loads(laptop.dagship("run", "sums", "--date=2026-03-05", "--json"))
    assert TOTAL in laptop.dagship("test", "sums", "--from-run", run["run_id"], "--task=total")
    one = laptop.dagship("test", "sums", "--from-run=2026-03-05", "--task=scaled", "--map-index=2")
    assert ("--- scaled[2]: success" in one, "scaled[1]" in one) == (True, False)
