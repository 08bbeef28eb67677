"""The installed command in repositories of the kinds that teams really have."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from dagship.deploy import sources

slow = pytest.mark.slow  # Each of these installs an Airflow.


@pytest.fixture
def layouts(tmp_path):
    subprocess.run(["sh", Path(__file__).with_name("make-layouts"), tmp_path], check=True)
    return {int(folder.name.split("-")[0]): folder for folder in tmp_path.iterdir()}


def contents(root):
    files = (file for file in root.rglob("*") if file.is_file())
    own = (file for file in files if not {".dagship", "__pycache__"} & set(file.parts))
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in own}


def python_says(dagship, root, code, **env):
    return dagship("exec", "python", "-c", code, cwd=root, **env).stdout.strip()


@pytest.mark.parametrize("flags", [[], ["--deploy"]])
def test_the_image_still_gets_all_that_it_copies(dagship, layouts, flags):
    dagship("init", *flags, cwd=(root := layouts[1]))
    lines = [line.split() for line in (root / "Dockerfile").read_text().splitlines()]
    copied = [line[-2] for line in lines if line[:1] == ["COPY"]]
    assert copied[:3] == ["airflow.cfg", "dbt", "dags"]
    assert [name for name in copied if not sources.names(root, [name])] == []


@slow
def test_dags_in_a_package_run_on_the_airflow_that_pyproject_names(dagship, layouts):
    root = layouts[2]
    (root / "src/shop/dags/sales.py").write_text(
        f"import humanize, shop\n{(root / 'src/shop/dags/sales.py').read_text()}"
    )
    before = contents(root)
    assert "worked" in dagship("test", "sales", cwd=root / "src/shop").stdout
    assert json.loads(dagship("run", "sales", "--json", cwd=root).stdout)["state"] == "success"
    assert python_says(dagship, root, "import airflow; print(airflow.__version__)") == "3.1.5"
    assert contents(root) == before


def test_init_gives_dags_in_a_package_no_image_and_no_sample(dagship, layouts):
    before = contents(root := layouts[2])
    dagship("init", cwd=root)
    assert {name.partition("/")[0] for name in contents(root).keys() - before.keys()} == {
        *(".github", ".gitignore", ".vscode", "AGENTS.md", "Makefile", "tests", "vendor")
    }
    assert "need Airflow 3.3" in dagship("init", "--deploy", cwd=root, status=2).stderr


def test_init_changes_nothing_on_airflow_2(dagship, layouts):
    before = contents(root := layouts[3])
    assert "names Airflow 2.10.5" in dagship("init", cwd=root, status=2).stderr
    assert contents(root) == before


@slow
@pytest.mark.parametrize("version", ["3.10", "3.13", "3.14"])
def test_the_images_python_is_used(dagship, layouts, version):
    root = layouts[4]
    (root / "Dockerfile").write_text(f"FROM apache/airflow:3.3.0-python{version}\n")
    if version != "3.13":  # The requirement is for that Python alone.
        (root / "requirements.txt").unlink()
    (root / "dags/broken.py").write_text(
        (root / "dags/sales.py").read_text().replace("sales", "broken").replace("print(", "int(")
    )
    own = {"UV_PYTHON": ""}
    assert python_says(dagship, root, "import sys; print(sys.version)", **own).startswith(version)
    assert "worked" in dagship("test", "sales", "--date=2026-01-05T06:00Z", cwd=root, **own).stdout
    assert 'int("worked")' in dagship("test", "broken", cwd=root, status=1, **own).stdout
    assert "ValueError" in dagship("run", "broken", cwd=root, status=1, **own).stdout
    modules = "pkgutil.walk_packages(dagship.__path__, 'dagship.')"
    optional = "('.demo', '.runtime', '.testing', '.starter', '.bundled', '__main__')"
    wanted = f"(m.name for m in {modules} if not any(map(m.name.__contains__, {optional})))"
    python_says(dagship, root, f"import dagship, pkgutil; [*map(__import__, {wanted})]", **own)


@slow
def test_a_new_requirement_clears_the_import_error(dagship, layouts):
    root, listing = layouts[5], ("airflow", "dags", "list-import-errors")
    (root / "pyproject.toml").unlink()
    assert "humanize" in dagship(*listing, cwd=root, status=1).stdout
    (root / "requirements.txt").write_text("humanize\n")
    assert "humanize" not in dagship(*listing, cwd=root).stdout


def test_init_at_the_root_of_a_monorepo_adopts_the_project_in_it(dagship, layouts):
    before = contents(root := layouts[6])
    dagship("init", cwd=root)
    added = contents(root).keys() - before.keys()
    workflows = {name for name in added if not name.startswith("airflow/")}
    assert len(added) <= 10
    assert ".github/workflows/airflow-dagship.yml" in workflows
    for name in workflows:
        assert 'working-directory: "airflow"' in (root / name).read_text()


@slow
@pytest.mark.parametrize("flags", [[], ["--deploy"]])
def test_a_pin_in_an_included_file_holds(dagship, layouts, flags):
    dagship("init", *flags, cwd=(root := layouts[7]))
    code = "import importlib.metadata as m; print(m.version('apache-airflow-providers-postgres'))"
    assert python_says(dagship, root, code) == "6.3.0"


@slow
def test_what_init_wrote_passes_on_airflow_3_1(dagship, layouts):
    dagship("init", cwd=(root := layouts[8]))
    summary = dagship.run("make", "test", cwd=root).stdout.splitlines()[-1]
    assert "passed" in summary
    assert "skipped" not in summary


@slow
def test_one_broken_file_is_one_failure(dagship, layouts):
    dagship("init", cwd=(root := layouts[10]))
    done = dagship.run("make", "test", cwd=root, status=2)
    assert "No file names an Airflow version" in done.stderr
    assert "dags/sales.py:1" in done.stdout
    assert " 1 failed, " in done.stdout.splitlines()[-1]
    assert "error" not in done.stdout.splitlines()[-1]


@pytest.mark.parametrize("flags", [[], ["--deploy"]])
def test_the_teams_pytest_passes_without_dagship(dagship, layouts, tmp_path, flags):
    root = layouts[11]
    if flags:
        (root / "Dockerfile").write_text("FROM apache/airflow:3.3.2\n")
    dagship("init", *flags, cwd=root)
    dagship.uv("venv", "--python", sys.executable, tmp_path / "theirs")
    dagship.uv("pip", "install", "-p", tmp_path / "theirs", "pytest")
    assert "1 passed" in dagship.run(tmp_path / "theirs/bin/pytest", cwd=root).stdout


@slow
@pytest.mark.parametrize("tool", ["uv", "poetry"])
def test_a_lock_file_decides_and_the_projects_package_is_installed(dagship, layouts, tool):
    root, uv = layouts[2], dagship.venv / "bin/uv"
    wanted, extra = "dependencies = ['apache-airflow==3.3.2']\n", "roman==4.1"
    install = "uv sync --extra etl" if tool == "uv" else "poetry install -E etl"
    (root / "Dockerfile").write_text(f"FROM apache/airflow:slim-3.3.2\nRUN {install}\n")
    described = "[project]\nname = 'shop'\nversion = '7'\nrequires-python = '>=3.11,<3.14'\n"
    backend = "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n"
    lock = [uv, "lock"] if tool == "uv" else [uv, "tool", "run", "poetry", "lock"]
    for _ in range(2):  # The lock keeps the version that the project no longer insists on.
        extras = f"optional-dependencies.etl = ['{extra}']\n"
        (root / "pyproject.toml").write_text(backend + described + wanted + extras)
        dagship.run(*lock, cwd=root, POETRY_VIRTUALENVS_CREATE="false")
        extra = "roman"
    before = contents(root)
    code = "from importlib.metadata import version; print(version('roman'), version('shop'))"
    assert python_says(dagship, root, code) == "4.1 7"
    assert contents(root) == before
