"""What `Project` makes of a repository's files."""

import json
import os
import sys

import pytest

from dagship.cli.main import main
from dagship.errors import CommandError
from dagship.project import Project, layout, resolution, uv, venv, versions

RUNTIME = "FROM astrocrpublic.azurecr.io/runtime:"
OFFICIAL = "FROM apache/airflow:3.3.2\n"
DEPENDS = "[project]\nname = 'shop'\ndependencies = ['{}']\n"
POETRY = "[tool.poetry.dependencies]\n"
LOCKED = "[[package]]\nname = 'apache-airflow'\nversion = '3.2.1'\n"
BUILDS = "services: {a: {image: !reset null, build: {context: ., args: {V: 3.1.3}}}}"
OVERRIDES = "services: {scheduler: {image: 'apache/airflow:3.2.2'}}"
COMPOSE = """
x-common: &common
  image: ${IMAGE:-apache/airflow:3.1.8-python3.10}
  environment: [PYTHONPATH=/opt/airflow/lib, _PIP_ADDITIONAL_REQUIREMENTS=roman humanize==4.9]
  volumes:
    - ${HERE:-.}/flows:/opt/airflow/dags:ro
    - {type: bind, source: ./extras, target: /opt/airflow/plugins}
    - ./shared:/opt/airflow/lib
    - logs:/opt/airflow/logs
services:
  scheduler: {<<: *common, ports: !reset []}
  seed: {image: "python:3.9", networks: [airflow], environment: [PYTHONPATH=/app]}
"""
HOME_ON_PATH = "ENV PYTHONPATH=/opt/airflow"


@pytest.fixture
def info(tmp_path, capsys, monkeypatch):
    """A function that writes files, and returns `info --json` with paths from the top folder."""
    monkeypatch.setattr("signal.signal", lambda *_: None)  # `main` would replace pytest's handlers

    def info(files, cwd="."):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        monkeypatch.chdir(tmp_path / cwd)
        status, printed = main(["info", "--json"]), capsys.readouterr()
        top = json.dumps(str(tmp_path))[1:-1]
        answer = printed.out.replace(f"{top}/", "").replace(top, ".")
        return printed.err if status else json.loads(answer)

    return info


@pytest.mark.parametrize(
    ("files", "number"),
    [
        ({"Dockerfile": f"\ufeff# {RUNTIME}3.0-1\r\n{RUNTIME}3.2-4-python-3.12-slim\r\n"}, "3.2"),
        ({"Dockerfile": "ARG V='3.1.8'\nfrom --platform=x apache/airflow:slim-${V} AS a"}, "3.1.8"),
        ({"Dockerfile": f"FROM golang:1.24 AS build\n{RUNTIME}3.0-10\n"}, "3.0"),
        ({"Dockerfile": RUNTIME + "${TAG:-3.1-5}\n"}, "3.1"),
        ({"Dockerfile": "ARG V=3.1.8\nFROM apache/airflow:$V\nARG V\nENV V=$V\n"}, "3.1.8"),
        ({"Dockerfile": "FROM python:3.12\nRUN pip install 'apache-airflow==3.2.0'"}, "3.2.0"),
        ({"Dockerfile": "ARG V=3.1.3\rARG I=apache/airflow:${V}\rFROM ${I}"}, "3.1.3"),
        ({"docker/Dockerfile": "FROM ${A:-apache/airflow:${B:-3.1.3}}"}, "3.1.3"),
        ({"Dockerfile": "ARG V=3.0.1\nFROM apache/airflow:$V", "compose.yml": BUILDS}, "3.1.3"),
        ({"compose.yml": COMPOSE, "compose.override.yml": OVERRIDES}, "3.2.2"),
        ({"requirements.txt": "-r a/b.txt", "a/b.txt": "Apache_Airflow[s3]==3.1.2 # x"}, "3.1.2"),
        ({"requirements.txt": "apache-airflow>=3.0.6,<3.2"}, "3.1"),
        ({"pyproject.toml": DEPENDS.format("apache-airflow>=3"), "uv.lock": LOCKED}, "3.2.1"),
        ({"pyproject.toml": "[tool.poetry.dependencies]\napache-airflow = '~3.1'"}, "3.1"),
        ({"pyproject.toml": "[tool.dagship]\nairflow = '3.2'", "Dockerfile": OFFICIAL}, "3.2"),
    ],
)
def test_the_airflow_version(info, files, number):
    found = info({"dags/a.py": ""} | files)
    assert found["airflow"] == number
    assert found["sources"]["airflow"]


def test_a_version_that_no_file_names_is_said_to_be_a_default(info, tmp_path, capsys):
    found = info({"dags/a.py": "", "Dockerfile": "FROM registry.invalid/our-base\n"})
    assert (found["airflow"], found["sources"]["airflow"]) == ("3.3", "")
    venv.say_once.cache_clear()
    venv.python(Project.at(tmp_path))
    assert "No file names an Airflow version" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("files", "number"),
    [
        ({"Dockerfile": f"{RUNTIME}3.3-12-python-3.13", ".python-version": "3.12"}, "3.13"),
        ({"Dockerfile": f"{RUNTIME}3.3-12"}, "3.14"),
        ({".python-version": "3.10.4\r\n"}, "3.10"),
        ({"pyproject.toml": "[project]\nrequires-python = '>= 3.14.1'"}, "3.14"),
        ({"pyproject.toml": "[tool.poetry.dependencies]\npython = '~3.10'"}, "3.10"),
        ({"pyproject.toml": f"{POETRY}python = '>=3.14 <4'"}, "3.14"),
        ({"Dockerfile": f"FROM python:3.10 AS docs\n{OFFICIAL}"}, versions.OWN_PYTHON),
        ({}, versions.OWN_PYTHON),
    ],
)
def test_the_python_version(info, files, number):
    assert info({"dags/a.py": ""} | files)["python"] == number


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a/dags/x.py": "", "b/dags/x.py": ""}, ["a/dags and b/dags", "`dags`"]),
        ({"requirements.txt": "apache-airflow==3.3.2", "flows/x.py": ""}, ["`dags`"]),
        (
            {"dags/x.py": "", "Dockerfile": OFFICIAL, "requirements.txt": "apache-airflow==3.1.8"},
            ["3.3.2 in Dockerfile and 3.1.8 in requirements.txt", "`airflow`"],
        ),
        ({"dags/x.py": "", "requirements.txt": "apache-airflow<3"}, ["names Airflow 2"]),
        ({"dags/x.py": "", "pyproject.toml": f"{POETRY}apache-airflow = '^2.10'"}, ["Airflow 2"]),
        ({"dags/x.py": "", "pyproject.toml": "[[tool.poetry.source]]"}, ["poetry lock"]),
        ({"dags/x.py": "", "Dockerfile": "FROM apache/airflow:3.0.6-python3.13"}, ["`python`"]),
        (
            {"dags/x.py": "", "pyproject.toml": "[project]\na=1", "uv.lock": "", "poetry.lock": ""},
            ["`requirements`"],
        ),
        ({"dags/x.py": "", "pyproject.toml": "[tool.dagship]\nairflow = 3.1"}, ["quoted"]),
        ({"dags/x.py": "", "pyproject.toml": "[tool.dagship]\ndag = 'x'"}, ["`dag`"]),
        ({"dags/x.py": "", "pyproject.toml": "[tool.dagship]\ndags = 'x'"}, ["x, which doesn't"]),
    ],
)
def test_what_is_unclear_is_refused_with_the_key_to_set(info, files, words):
    said = info(files)
    assert [word for word in words if word not in said] == []


def test_compose_gives_the_folders_the_versions_and_the_packages(info):
    code = {"flows/a.py": "import airflow.providers.cncf.kubernetes", "extras/b.py": ""}
    found = info({"compose.yaml": COMPOSE, "shared/c.py": "", "dags/old.py": ""} | code, "flows")
    del found["sources"]
    assert found == {
        **{"root": ".", "dags": "flows", "plugins": "extras", "pythonpath": ["shared"]},
        **{"airflow": "3.1.8", "python": "3.10", "requirements": []},
        "packages": ["roman", "humanize==4.9", "apache-airflow-providers-cncf-kubernetes"],
    }


def test_compose_leads_to_a_dockerfile_elsewhere(info):
    dockerfile = f"{OFFICIAL}WORKDIR /x\nCOPY needs/ .\nRUN true \\\n && pip install -r prod.txt"
    compose = "services: {airflow: {build: {context: ., dockerfile: ops/Airflow}}}"
    files = {"Dockerfile": "FROM node:22", "ops/Airflow": dockerfile, "needs/prod.txt": ""}
    found = info({"dags/a.py": "", "docker-compose.yml": compose, "requirements.txt": ""} | files)
    assert (found["airflow"], found["requirements"]) == ("3.3.2", ["needs/prod.txt"])


@pytest.mark.parametrize("folder", ["/opt/airflow/shop/flows", "/Users/ada/work/shop/flows"])
def test_airflow_cfg_names_the_dags(info, folder):
    config = f"[core]\ndags_folder = {folder}\nlog = %(asctime)s\n"
    assert info({"airflow.cfg": config, "shop/flows/a.py": ""})["dags"] == "shop/flows"


@pytest.mark.parametrize("cwd", [".", "etl", "etl/dags/shop", "etl/tests"])
def test_a_monorepo_has_one_root_from_anywhere(info, cwd):
    files = {"etl/Dockerfile": OFFICIAL, "etl/dags/shop/dags/a.py": "", "etl/tests/dags/t.py": ""}
    found = info(files | {"web/index.html": "", ".git/HEAD": ""}, cwd)
    assert (found["root"], found["dags"]) == ("etl", "etl/dags")


def test_another_repository_below_the_folder_is_not_taken(info):
    assert "no folder of DAGs" in info({"theirs/.git/HEAD": "", "theirs/dags/a.py": ""})


@pytest.mark.parametrize(
    ("more", "pythonpath"), [("", []), ("ENV PYTHONPATH=$PYTHONPATH:${AIRFLOW_HOME}", ["."])]
)
def test_the_root_is_importable_only_if_it_is_in_the_image(info, more, pythonpath):
    dockerfile = f"{OFFICIAL}COPY dags dags\nCOPY lib lib\n{more}"
    found = info({"Dockerfile": dockerfile, "dags/a.py": "", "lib/b.py": ""})
    assert found["pythonpath"] == pythonpath


@pytest.mark.parametrize(
    ("files", "absent"),
    [
        ({"Dockerfile": f"{OFFICIAL}COPY dags dags\n{HOME_ON_PATH}"}, ["lib"]),
        ({"Dockerfile": f"{OFFICIAL}COPY dags dags\nCOPY lib lib\n{HOME_ON_PATH}"}, []),
        ({"Dockerfile": f"{RUNTIME}3.3-1", ".dockerignore": "lib/b.py"}, ["lib/b.py"]),
        ({"Dockerfile": f"{RUNTIME}3.3-1", ".dockerignore": "*\n!dags"}, ["lib"]),
        ({"Dockerfile": f"{RUNTIME}3.3-1", ".dockerignore": "dags\nlib"}, []),  # They come by git.
        ({"Dockerfile": OFFICIAL}, []),
    ],
)
def test_the_modules_that_the_container_lacks(info, tmp_path, files, absent):
    info({"dags/a.py": "", "lib/b.py": "", "lib/c.py": ""} | files)
    assert layout.absent_modules(tmp_path) == [tmp_path / name for name in absent]


@pytest.mark.parametrize(
    ("dockerfile", "lists"),
    [
        (f"{RUNTIME}3.3-1", ["requirements.txt"]),
        (f"{OFFICIAL}COPY . .\nRUN pip install -r requirements.txt", ["requirements.txt"]),
        (f"{OFFICIAL}COPY . .\nRUN pip install '.[all]'", ["pyproject.toml"]),
        (f"{OFFICIAL}RUN uv sync --frozen", ["pyproject.toml"]),
        (f"{OFFICIAL}COPY dbt.txt /tmp\nRUN pip -q install -r /tmp/dbt.txt 2>&1", ["dbt.txt"]),
        (f"{OFFICIAL}COPY . /a\nRUN cd /a && pip install --timeout 9 -r dbt.txt", ["dbt.txt"]),
        (
            f"FROM x AS dev\nRUN pip install -r dbt.txt\n{OFFICIAL}RUN /opt/dbt/bin/pip install dbt"
            "\nRUN pip install --no-index ours && pip install -r requirements.txt",
            ["requirements.txt"],
        ),
        (
            f"{RUNTIME}3.3-1\nRUN python -m venv v && v/bin/pip install -r dbt.txt dbt-core",
            ["requirements.txt"],
        ),
    ],
)
def test_the_laptop_gets_only_what_the_image_installs(info, dockerfile, lists):
    files = {"requirements.txt": "", "dbt.txt": "", "pyproject.toml": DEPENDS.format("roman")}
    found = info({"dags/a.py": "", "Dockerfile": dockerfile} | files)
    assert (found["requirements"], found["packages"]) == (lists, [])


@pytest.mark.parametrize("lines", ["COPY dags/* dags/", "COPY dags dags\nCOPY lib/**.py dags"])
def test_the_dags_are_the_folder_that_is_copied(info, lines):
    files = {"dags/a.py": "", "dags/sub/b.py": "", "lib/c.py": ""}
    assert info({"Dockerfile": OFFICIAL + lines} | files)["dags"] == "dags"


def test_the_monorepos_compose_file_counts_with_its_env_file(info):
    volumes = "['${PWD}/etl/dags:/opt/airflow/dags', './etl/lib:/lib']"
    compose = f"services: {{a: {{build: etl, env_file: a.env, volumes: {volumes}}}}}"
    files = {"etl/Dockerfile": OFFICIAL, "etl/dags/a.py": "", "etl/lib/b.py": ""}
    found = info({"compose.yml": compose, "a.env": "PYTHONPATH=/lib"} | files)
    assert (found["root"], found["pythonpath"]) == ("etl", ["etl/lib"])


def test_an_image_that_is_built_from_the_top_has_the_libraries_there(info):
    lines = "COPY etl/dags dags\nCOPY libs /libs\nENV PYTHONPATH=/a\n"
    lines += "ENV PYTHONPATH=${PYTHONPATH:+${PYTHONPATH}:}/libs"
    found = info({"etl/Dockerfile": OFFICIAL + lines, "etl/dags/a.py": "", "libs/b.py": ""})
    assert (found["root"], found["pythonpath"]) == ("etl", ["libs"])
    assert "move [tool.dagship]" in info({"pyproject.toml": "[tool.dagship]\npython = '3.12'"})


def test_a_python_that_is_missing_is_named(tmp_path, monkeypatch, capsys):
    (tmp_path / "Dockerfile").write_text("FROM apache/airflow:3.3.2-python3.10")
    for name in ("PATH", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("UV_PYTHON")
    (project := Project.at(tmp_path)).create_state()
    assert str(uv.interpreter(project).path) == sys.executable
    assert "Python 3.10 (Dockerfile) can't be had" in capsys.readouterr().err

    (tmp_path / "pyproject.toml").write_text("[project]\nrequires-python = '<3.11'")
    with pytest.raises(CommandError, match=r"uv python install 3\.10"):
        uv.interpreter(project)


@pytest.mark.parametrize("form", ["variable", "file", "Dockerfile", "requirements"])
def test_only_the_companys_index_is_asked(tmp_path, monkeypatch, site, form):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_DEFAULT", "UV_IND"))]:
        monkeypatch.delenv(name)
    (tmp_path / "pip.conf").write_text("[global]\nextra-index-url =\n")
    if form == "file":
        (tmp_path / "pip.conf").write_text(f"[global]\nextra-index-url =\nindex_url = {site.url}/")
    else:
        monkeypatch.setenv("PIP_INDEX_URL", f"{site.url}/{'' if form == 'variable' else 'other/'}")
    if form == "Dockerfile":
        (tmp_path / "Dockerfile").write_text(f"{OFFICIAL}ENV PIP_INDEX_URL={site.url}/")
    own = f"--index-url {site.url}/" if form == "requirements" else ""
    (tmp_path / "requirements.txt").write_text(f"{own}\nour-private-hooks\n")
    with pytest.raises(CommandError, match="not found"):
        resolution.lock(Project.at(tmp_path), None)
    assert site.requests
    assert not [path for path, _ in site.requests if "other" in path]
