"""Versions, unusual syntax, broken files, and what is never read."""

import os
import random

import pytest

from dagship.check import Project, check
from dagship.check.config import catalog
from dagship.check.files import MAX_FILE_BYTES
from dagship.errors import CommandError
from dagship.project import airflow_version, dependencies, versions
from dev import REPO

CHART = "repository: https://airflow.apache.org"
MISTAKE = "IMPORTS\nDAG('a', start_date=datetime.now())\n"


@pytest.mark.parametrize(
    ("name", "text", "version"),
    [
        ("Dockerfile", "# apache/airflow:3.0.0\nFROM apache/airflow:slim-2.9.3-python3.11", (2, 9)),
        ("Dockerfile", "ARG V=2.10.5\nFROM apache/airflow:${V}", (2, 10)),
        ("Dockerfile", "FROM astrocrpublic.azurecr.io/runtime:3.1-5", (3, 1)),
        ("Dockerfile", "FROM quay.io/astronomer/astro-runtime:12.6.0", (2,)),
        ("compose.yml", "services:\n a:\n  image: ${IMAGE:-apache/airflow:3.0.2}", (3, 0)),
        ("requirements.txt", "apache-airflow-providers-fab==1.5\napache-airflow[s3]~=2.8", (2, 8)),
        ("pyproject.toml", '[tool.poetry.dependencies]\napache-airflow = "^2.7"', (2, 7)),
        ("uv.lock", 'name = "apache-airflow"\nversion = "3.1.2"', (3, 1)),
        ("helm/Chart.yaml", f"dependencies:\n- name: airflow\n  version: 1.16.0\n  {CHART}", (2,)),
        ("up.sh", f"{CHART}\nhelm install a apache-airflow/airflow \\\n --version 1.15.0", (2,)),
        ("helm/values.yaml", "images: {airflow: {repository: mirror/airflow, tag: 2.9.3}}", (2, 9)),
        ("app.yaml", f"apiVersion: a\n{CHART}\nchart: airflow\ntargetRevision: 1.16.0", (2,)),
        ("flux.yaml", "apiVersion: a\nkind: HelmRelease\nchart: airflow\nversion: 1.15.0", (2,)),
        ("main.tf", 'image_version = "composer-2.9.1-airflow-2.9.3"', (2, 9)),
        ("helm/values.yaml", "airflowVersion: 2.10.5", (2, 10)),
        ("helm/values.yaml", "images: {airflow: {tag: 2.9.1}}", (2, 9)),
        ("dags/a.py", "from airflow import DAG\nDAG('a', schedule_interval=None)", (2,)),
    ],
)
def test_works_out_the_version(write, name, text, version):
    root = write({name: text})
    assert Project(root).version_at(root / "dags/a.py")[: len(version)] == version


@pytest.mark.parametrize(
    "files",
    [
        {"values.yaml": "images: {airflow: {repository: ours/etl, tag: 2.0.1}}"},
        {"Chart.yaml": f"- name: airflow\n version: 1.22.0\n{CHART}"},
        {"requirements.txt": "apache-airflow>=2.7", "dags/a.py": MISTAKE},
    ],
)
def test_an_own_tag_a_lower_bound_or_a_new_chart_does_not_mean_airflow_2(write, files):
    root = write(files)
    assert Project(root).version_at(root / "dags/a.py") == catalog.airflow_version()


@pytest.mark.parametrize(
    ("image", "minor"),
    [
        ("apache/airflow:slim-3.1.7-python3.12", (3, 1)),
        ("registry.invalid:5000/mirror/airflow:3.1.7", (3, 1)),
        ("registry.invalid/mirror/runtime:3.0-10", (3, 0)),
        ("registry.invalid/ours/airflow:1.4.0", None),
        ("mcr.microsoft.com/dotnet/runtime:8.0.1", None),
    ],
)
def test_check_and_the_project_read_a_base_image_alike(write, image, minor):
    root = write({"Dockerfile": f"FROM {image}"})
    stated = [item.version[:2] for item in Project(root).version_evidence]
    assert stated == ([minor] if minor else [])
    expected = ".".join(map(str, minor)) if minor else airflow_version.TESTED
    assert versions.airflow(dependencies.of_project(root)).value.minor == expected


@pytest.mark.parametrize(
    "code",
    [
        '"""Once this had\nfrom airflow.sdk import DAG\n"""',
        'NOTE = "airflow 2 had DAG(schedule_interval=None)"',
        "try:\n    import new\nexcept ImportError:\n    from airflow.contrib import old",
    ],
)
def test_text_that_only_looks_like_code_gives_no_version(write, code):
    assert Project(write({"dags/a.py": code})).version_evidence == []


def test_each_deployment_in_a_repository_has_its_own_version(expect):
    setting = "ENV AIRFLOW__CORE__DAG_CONCURRENCY=1"
    files = {"old/Dockerfile": "FROM apache/airflow:2.10.5", "old/.env": setting[4:]}
    files["new/Dockerfile"] = f"FROM apache/airflow:3.3.2\n{setting}  # found"
    expect("removed-config-key", files)


def test_newer_syntax_is_read_with_its_lines_in_place(expect_in_dag):
    code = """
        type Rows[T] = list[
            T
        ]
        class Box[T]: ...
        def first[
            T,
        ](rows: Rows[T]) -> T:
            return Variable.get("a")  # found
        first([])
        name = "a" f"{Variable.get("b")}" f'{"\\n".join(  # found
            rows
        )}'
        Variable.get("c")  # found
        """
    expect_in_dag("parse-time-io", code)


def test_newer_syntax_within_single_lines_is_read(expect_in_dag):
    code = """
        def name[T](row: T):
            return f"{row["id"]}-{Variable.get("suffix")}"  # found
        name({})
        try:
            query = t"select {Variable.get("column")}"  # found
        except KeyError, ValueError:
            pass
        """
    expect_in_dag("parse-time-io", code)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
LONG_ALIASES = f"a: &a {'x' * 1_000_000}\nb: [{'*a, ' * 20_000}]"
BROKEN = {
    "syntax": ("dags/b.py", b"import airflow\ndef f(:\n  'hunter2'", 2),
    "syntax after newer syntax": ("dags/b.py", b"type A = int\nx = = 1", 2),
    "nested Python": ("dags/b.py", b"x = " + b"(" * 50_000, 1),
    "binary": ("dags/b.py", b"\0\xff\xfe", 1),
    "too large": ("dags/b.py", b"#" * (MAX_FILE_BYTES + 1), 1),
    "YAML": ("values.yaml", b"executor: CeleryExecutor\nfernetKey: hunter2: x", 2),
    "nested YAML": ("values.yaml", b"a: " + b"[" * 5000, 1),
    "circular YAML": ("values.yaml", b"a: &a [*a]", 1),
    "expanding YAML": ("values.yaml", BOMB.encode(), 1),
    "YAML that repeats a long string": ("values.yaml", LONG_ALIASES.encode(), 1),
    "cfg": ("airflow.cfg", b"[core]\nhunter2", 2),
    "UTF-16": (".env", "AIRFLOW__CORE__PARALLELISM=1".encode("utf-16"), 1),
}


@pytest.mark.parametrize("kind", BROKEN)
def test_a_broken_file_is_reported_unquoted_and_the_rest_goes_on(write, kind):
    name, content, line = BROKEN[kind]
    root = write({"dags/a.py": MISTAKE})
    (root / name).write_bytes(content)
    found = check(Project(root))
    assert {(each.rule, each.path, each.line) for each in found} == {
        ("dynamic-start-date", "dags/a.py", 3),
        ("unreadable-file", name, line),
    }
    assert "hunter2" not in repr(found)


def test_a_secret_that_strays_into_a_name_is_not_shown(findings):
    files = {
        "airflow.cfg": "[core]\nfernet_key =\naHVudGVy3g4x=",
        "values.yaml": "uid: 1\nairflowVersion: 3.3.2\npass:hunter2 : x",
    }
    shown = repr(findings(files)).lower()
    assert "hunter2" not in shown
    assert "ahvudgvy" not in shown


def test_what_is_not_the_project_s_own_is_not_read(write):
    folders = [".git", ".venv", ".dagship", "node_modules", "lib/site-packages", "myenv"]
    root = write({f"{folder}/dags/a.py": MISTAKE for folder in folders} | {"myenv/pyvenv.cfg": ""})
    os.mkfifo(root / "values.yaml")
    (root / "loop").symlink_to(root)
    (root / ".env").symlink_to(root / "gone")
    assert check(Project(root)) == []


def places(root):
    return [(each.rule, each.path) for each in check(Project(root))]


@pytest.mark.parametrize("target", ["../elsewhere/code", "code", ".hidden"])
def test_a_linked_dags_folder_is_read_once_under_that_name(write, target):
    root = write({"project/Dockerfile": "", f"project/{target}/a.py": MISTAKE}) / "project"
    (root / "dags").symlink_to(target)
    (root / "dags/itself").symlink_to(".")
    (root / "dags/above").symlink_to(root.parent)
    (root / "dags/endless").symlink_to("endless")
    (root / "alias").symlink_to("dags")
    write({"neighbour/dags/b.py": MISTAKE})
    assert places(root) == [("dynamic-start-date", "dags/a.py")]


def test_a_folder_that_is_also_linked_keeps_its_own_name(write):
    root = write({"dags/a.py": MISTAKE})
    (root / "a-link").symlink_to("dags")
    assert places(root) == [("dynamic-start-date", "dags/a.py")]


def test_a_dags_link_that_leads_nowhere_is_reported(tmp_path):
    (tmp_path / "dags").symlink_to("gone")
    assert places(tmp_path) == [("unreadable-file", "dags")]


@pytest.mark.parametrize("start", ["dags", "chart/templates"])
def test_a_very_deep_folder_is_refused_and_the_rest_goes_on(write, start):
    chart = {"chart/Chart.yaml": "", "chart/values.yaml": "airflowVersion: 3.3.2\nours: 1"}
    root = write({"dags/a.py": MISTAKE, "chart/templates/a.yaml": "", **chart})
    folders = [root / start / ("d/" * depth) for depth in range(1, 1200)]
    for folder in folders:
        folder.mkdir()
    try:
        found = check(Project(root), "dynamic-start-date", "unreadable-file")
    finally:  # pytest's own clean-up would overflow the stack
        for folder in reversed(folders):
            folder.rmdir()
    assert {each.rule for each in found} == {"dynamic-start-date", "unreadable-file"}
    assert sum("more than 64 folders deep" in each.message for each in found) == 1


def test_aliases_inside_a_string_are_not_expanded_without_limit(findings):
    inner = "".join(f"  {line}\n" for line in BOMB.splitlines()[:15])
    values = f"airflowVersion: 3.3.2\nx-a: &a |\n{inner}x-b: [{'{extraEnv: *a}, ' * 300}]"
    assert findings({"values.yaml": values}, "removed-config-key", "unreadable-file") == []


def test_a_chart_whose_values_expand_without_limit_is_refused(write):
    root = write({"chart/values.yaml": f"airflowVersion: 3\nworkers: 1\nuid: 1\n{BOMB}"})
    with pytest.raises(CommandError, match="aliases"):
        Project(root, chart_path=root / "chart")


def test_a_long_chain_of_tasks_is_followed(expect_in_dag):
    expect_in_dag("parse-time-io", " >> ".join(["a"] * 900) + " >> Variable.get('a')  # found")


def test_values_of_any_shape_cause_no_crash(findings):
    keys = """executor workers celery keda enabled replicas sets env name value config core
        parallelism apiServer resources limits memory logs persistence extraEnv extraSecrets
        data services
        triggerer startupProbe images airflow airflowVersion command webserver scheduler""".split()  # noqa: SIM905
    leaves = ["~", "0", "-1", "true", "1.5", "x", "''", "[]", "{}", "CeleryExecutor", "'{{ a }}'"]
    rng = random.Random(5)

    def shape(depth):
        if depth == 0 or rng.random() < 0.25:
            return rng.choice(leaves)
        if rng.random() < 0.2:
            return f"[{shape(depth - 1)}]"
        return "{" + ", ".join(f"{key}: {shape(depth - 1)}" for key in rng.sample(keys, 6)) + "}"

    for _ in range(60):
        found = findings({"values.yaml": shape(3)}, values=["values.yaml"])
        assert "unreadable-file" not in {each.rule for each in found}


def test_this_project_is_clean():
    project = Project(REPO)
    assert check(project) == []
    assert project.dag_files.parsed


def test_a_broken_file_that_is_not_airflow_s_is_not_reported(findings):
    template = "from airflow import configuration\n{{- if .Values.legacy }}"
    assert findings({"kafka-values.yaml": "a: [", "files/webserver_config.py": template}) == []


def test_a_dag_that_imports_a_test_library_is_checked_and_a_test_is_not(expect):
    dag = "from unittest import mock\n" + MISTAKE
    found = dag.replace("now())", "now())  # found")
    quoted = '"""\nimport pytest\n"""\n' + found.partition("\n")[2]
    files = {"dags/sales.py": found, "pipelines/stock.py": quoted}
    expect("dynamic-start-date", files | {"dags/test_sales.py": dag, "qa/fixtures.py": dag})
