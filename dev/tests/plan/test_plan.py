"""A plan names each change in what the DAGs do, and nothing else."""

import json
import re
from datetime import UTC, datetime

import pytest
from markdown_it import MarkdownIt

from dev.tests.plan.repository import HEAD, commit, dagship, edit, example, git, write


def python(body, top=""):
    return f"{top}\nwith DAG('NAME'):\n    @task\n    def t():\n        {body}\n    t()\n"


def bash(arguments, top=""):
    return f"{top}\nwith DAG('NAME'):\n    BashOperator(task_id='t', {arguments})\n"


FACTORY = """
def make(table):
    @task
    def t():
        print(table)
    return t()
with DAG('NAME'):
    make('orders')
"""
OPERATOR = """
class Own(EmptyOperator):
    limit = LIMIT = 1
    def other(self, SIZE): ...
    def execute(self, context):
        return SIZE
SIZE = 10
with DAG('NAME'):
    Own(task_id='t')
"""
EDGES = """
with DAG('NAME'):
    a, b, c = (EmptyOperator(task_id=name) for name in 'abc')
    a >> b
"""
MAPPED = """
with DAG('NAME'):
    BashOperator.partial(task_id='t').expand(bash_command=['echo a', 'echo b'])
"""
WRAPPED = """
import functools
def logged(function):
    @functools.wraps(function)
    def wrapper():
        return function()
    return wrapper
with DAG('NAME'):
    @task
    @logged
    def t():
        return 1
    t()
"""
LOOP = """
with DAG('NAME'):
    for name in 'ab':
        task(task_id=name)(lambda name=name: print(name))()
"""
POSITIONAL = "with DAG('NAME'):\n    @task\n    def t(db_pass): ...\n    t('hunter-one')"
ALERT = "def alert(context):\n    print('failed')"
CONFIG = "import json, pathlib\nSIZES = json.loads(pathlib.Path('include/sizes.json').read_text())"
WEEKLY = "from weeks import Weeks\nweekly = DAG('weekly', schedule=Weeks())"
WEEKS = """
from airflow.plugins_manager import AirflowPlugin
from airflow.timetables.simple import NullTimetable
class Weeks(NullTimetable):
    DAYS = 7
class Plugin(AirflowPlugin):
    name, timetables = 'weeks', [Weeks]
"""
HELPERS = {
    "include/at_home.py": "def size():\n    return 1\n",
    "include/lazy/__init__.py": "from .inner import *",
    "include/lazy/inner.py": "from . import limits\ndef size():\n    return limits.MOST",
    "include/lazy/limits.py": "MOST = 1\nUNUSED = 1",
    "include/before.py": "def helper():\n    return 1",
    "include/shared.py": "DEFAULTS = {'retries': 2}",
    "include/sizes.json": '{"batch": 1}',
    "include/script.py": "print(1)",
    "dags/load.sh": "set -e\nexport A=1\necho one\n",
    "dags/old.sh": "echo stays",
    "helm/values.yaml": "executor: CeleryExecutor\n",
    "requirements.txt": "httpx\n",
    "README.md": "Orders",
    "dags/weekly.py": HEAD + WEEKLY,
    "plugins/weeks.py": WEEKS,
    ".gitignore": "dags/private.py\n",
    "dags/private.py": HEAD + python("pass").replace("NAME", "private"),
}
HELPER_EDITS = [
    ("include/lazy/limits.py", "1", "2"),
    ("include/shared.py", "2", "3"),
    ("include/sizes.json", "1", "2"),
    ("dags/load.sh", "one", "two"),
    ("plugins/weeks.py", "7", "14"),
]
SHARED = bash("bash_command='true', default_args=DEFAULTS", "from include.shared import DEFAULTS")
# name: (the file, a text in it, its replacement, the DAG's details)
CHANGED = {
    "body": (python("return 1"), "1", "2", ["t: runs dags/body.py:t, which changed"]),
    "lazy": (
        python("from include import lazy; return lazy.size()"),
        *("", ""),
        ["t: runs include/lazy/limits.py:MOST, which changed"],
    ),
    "closure": (FACTORY, "orders", "sales", ["t: uses table, whose value changed"]),
    "default": (
        FACTORY.replace("t():", "t(table=table):"),
        *("orders", "sales"),
        ["t: uses the defaults of t, whose value changed"],
    ),
    "config": (python("return SIZES", CONFIG), "", "", ["t: uses SIZES, whose value changed"]),
    "operator": (OPERATOR, "10", "20", ["t: runs dags/operator.py:SIZE, which changed"]),
    "wrapped": (WRAPPED, "return 1", "return 2", ["t: runs dags/wrapped.py:t, which changed"]),
    "callback": (
        bash("bash_command='true', on_failure_callback=alert", ALERT),
        *("failed", "broke"),
        ["t: runs dags/callback.py:alert, which changed"],
    ),
    "no_callback": (
        bash("bash_command='true', on_failure_callback=alert", ALERT),
        *(", on_failure_callback=alert", ""),
        ["t: on_failure_callback ['alert'] -> []"],
    ),
    "unwrapped": (WRAPPED, "    @logged\n", "", ["t: runs dags/unwrapped.py:t, which changed"]),
    "edges": (EDGES, "a >> b", "a >> c", ["b: no longer runs after a", "c: now runs after a"]),
    "set_later": (EDGES + "    a.pool_slots = 2", "= 2", "= 3", ["a: pool_slots 2 -> 3"]),
    "setting": (EDGES, "'NAME'", "'NAME', max_active_runs=1", ["max_active_runs 16 -> 1"]),
    "mapped": (
        MAPPED,
        *("echo b", "echo c"),
        ["t: expand.bash_command ['echo a', 'echo b'] -> ['echo a', 'echo c']"],
    ),
    "file": (
        bash("bash_command='load.sh'"),
        *("", ""),
        ["t: bash_command changed\n  -echo one\n  +echo two"],
    ),
    "shared_1": (SHARED, "", "", ["t: retries 2 -> 3"]),
    "shared_2": (SHARED, "", "", ["t: retries 2 -> 3"]),
    "secret_key": (
        bash("bash_command='true', env={'A': 'one', 'API_KEY': 'hunter-one'}"),
        *("one", "two"),
        ["t: env.A one -> two; uses env.API_KEY, whose value changed"],
    ),
    "secret_header": (
        bash("bash_command='true', env={'X-Auth-Key': 'hunter-one', 'pwd': 'hunter-one'}"),
        *("one", "two"),
        ["t: env.X-Auth-Key changed; env.pwd changed"],
    ),
    "condition": (
        python("pass", "def off(_):\n    return 1").replace(
            "@task", "@task.skip_if(off)\n    @task"
        ),
        *("return 1", "return 0"),
        ["t: runs dags/condition.py:off, which changed"],
    ),
    "loop": (LOOP, "'ab'", "'abc'", ["+ c"]),
    "secret_url": (
        bash("bash_command='psql postgres://u:hunter-one@db/x'"),
        *("one", "two"),
        ["t: bash_command changed"],
    ),
    "secret_inside": (
        bash("bash_command='true', executor_config={'credentials': {'a': 'hunter-one'}}"),
        *("one", "two"),
        ["t: executor_config.credentials.a changed"],
    ),
    "secret_argument": (POSITIONAL, "one", "two", ["t: op_kwargs.db_pass changed"]),
    "markup": (
        bash("bash_command='true'"),
        *("true", r"echo\n``````\n</details> @team <img src=x> \x1b[2J"),
        None,
    ),
    "mistake": (bash("bash_command='cat a'"), "cat a", "cat a | wc", None),
}
RETRIED = "import tenacity\n" + python("pass").replace("    def", "    @tenacity.retry\n    def")
FROM_HOME = (
    "import os, sys; sys.path.append(os.environ['AIRFLOW_HOME'] + '/include'); import at_home"
)
ENVIRON = bash("bash_command='true', env={**os.environ, 'AT': __file__}", "import os")
UNCHANGED = {
    "comment": (python("return 1"), "return 1", "'''Docs.'''\n        return (  # one\n 1)"),
    "hints": (python("return 1"), "def t():", "def t() -> int:"),
    "unused": (python("return 1", "def other():\n    return 5"), "5", "6"),
    "shadowed": (python("size = 1; return size", "size = 5"), "5", "6"),
    "only_in_production": (bash("bash_command='a' if 'PROD' in dir() else 'b'"), "'a'", "'c'"),
    "retried": (RETRIED, "", ""),
    "from_home": (python("return at_home.size()", FROM_HOME), "", ""),
    "moved": (python("return 1"), "", ""),
    "moved_helper": (
        python("return helper()", "from include.before import helper"),
        "before",
        "after",
    ),
    "moved_script": (bash("bash_command='old.sh'"), "old", "new"),
    "same_cron": (EDGES.replace("'NAME'", "'NAME', schedule='@daily'"), "@daily", "0 0 * * *"),
    "set_order": (bash("bash_command=' '.join({*'abcdefgh'})"), "", ""),
    "environment": (ENVIRON, "", ""),
    "churn": (bash("bash_command=f'echo {datetime.now(UTC)}'"), "", ""),
    "old_mistake": (bash("bash_command='cat a | wc'"), "\nwith", "\n\n\nwith"),
}


def sources(table):
    files = {f"dags/{name}.py": HEAD + row[0].replace("NAME", name) for name, row in table.items()}
    edits = [
        (f"dags/{name}.py", *(text.replace("NAME", name) for text in row[1:3]))
        for name, row in table.items()
    ]
    return files, edits


def plan(root, *options, status=1):
    done = dagship(root, "plan", *options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "hunter" not in done.stdout + done.stderr
    return json.loads(done.stdout) if "--json" in options else done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A project below the top of its repository, on a branch that main has since left."""
    root = tmp_path_factory.mktemp("repository") / "airflow"
    (files, edits), (more, more_edits) = (
        example(datetime.now(UTC).date()),
        sources(CHANGED | UNCHANGED),
    )
    write(root, files | more | HELPERS)
    commit(root.parent)
    git(root, "branch", "change")
    write(root, {"dags/later.py": HEAD + python("pass").replace("NAME", "later")})
    commit(root.parent)
    git(root, "switch", "change")
    edit(root, [*edits, *more_edits, *HELPER_EDITS, ("README.md", "Orders", "Sales")])
    moves = {"dags/moved.py": "dags/z.py", "include/before.py": "include/after.py"}
    for old, new in (moves | {"dags/old.sh": "dags/new.sh"}).items():
        (root / old).rename(root / new)
    return root


@pytest.fixture(scope="module")
def made(project):
    status = git(project, "status", "--porcelain")
    found = plan(project, "--json")
    assert git(project, "status", "--porcelain") == status
    return found


@pytest.fixture(scope="module")
def text(project, made):
    done = dagship(project, "plan")
    assert "Parsing" not in done.stderr  # Both sides are cached.
    return done.stdout


def test_the_example(text):
    for line in (
        "~ orders_elt schedule: daily at 05:00 -> hourly (1 -> 24 runs a day)",
        "load: retries 6 -> 0; runs include/rates.py:vat, which changed",
        "stage: outlets staging_orders -> staged_orders",
        "~ orders_report - export_marketing",
        "+ sales_v2 - sales (looks like a rename, so its history stays behind)",
        "! sales_v2 has catchup on: unpausing it starts 365 runs",
        "! nothing updates the asset staging_orders any more; 3 DAGs wait for it",
    ):
        assert line in " ".join(text.split())


@pytest.mark.parametrize("name", [name for name in CHANGED if CHANGED[name][3]])
def test_a_change_is_named(made, name):
    assert {"dag_id": name, "change": "changed", "details": CHANGED[name][3]} in made["dags"]


def test_nothing_else_is_a_change(made):
    kinds = dict.fromkeys([*CHANGED, "orders_elt", "orders_report", "weekly"], "changed")
    kinds |= {"sales": "removed", "sales_v2": "added"}
    assert {dag["dag_id"]: dag["change"] for dag in made["dags"]} == kinds


def test_the_warnings_are_those_of_the_change(made):
    assert [(each["dag_id"], each["rule"]) for each in made["warnings"]] == [
        ("sales_v2", "runs-at-once"),
        ("audit", "lost-producer"),
        ("mistake", "lost-shell-failure"),
        ("churn", "varying-value"),
        (None, "not-compared"),
    ]
    assert made["warnings"][-1]["message"].endswith(
        ": dags/only_in_production.py, dags/same_cron.py, dags/shadowed.py"
    )


def test_a_shared_change_is_said_once(text):
    assert text.count("retries 2 -> 3") == 1
    assert re.search("~ shared_1, shared_2 +t: retries 2 -> 3", text)


def test_in_a_comment_all_text_is_code_and_each_dag_has_a_graph(project, made):
    comment = plan(project, "--markdown")
    tokens = MarkdownIt().parse(comment)
    assert [each.content for each in tokens if each.type == "inline"] == ["dagship plan"]
    text, *graphs = (each for each in tokens if each.type == "fence")
    assert "@team <img src=x>" in text.content
    assert "\x1b" not in comment
    assert [graph.info for graph in graphs] == ["mermaid"] * len(made["dags"])
    [report] = [graph.content for graph in graphs if "orders#95;report" in graph.content]
    assert 't1["#45; export#95;marketing"]' in report
    assert "t2 --> t0\nt2 -.-> t1" in report


def test_it_says_what_it_could_not_compare(tmp_path, project):
    def after(*edits, status=1):
        edit(tmp_path, edits)
        return plan(tmp_path, status=status)

    # The database of another project saves the time to make one.
    (tmp_path / ".dagship").symlink_to(project / ".dagship")
    write(tmp_path, HELPERS | {"dags/one.py": HEAD + python("pass"), ".gitignore": ".dagship"})
    commit(tmp_path)
    assert "No DAG changes" in after(("include/script.py", "1)", "1)  # one"), status=0)
    unread = after(
        ("include/script.py", "1", "2"),
        ("helm/values.yaml", "\n", "\nuid: 1\n"),
        ("requirements.txt", "httpx", "httpx>0.1"),
        ("dags/one.py", "with DAG", "import absent\nwith DAG"),
    )
    assert "No DAG changes" not in unread
    assert "the Helm values could not be compared: helm/values.yaml" in unread
    assert "what uses them could not be compared: include/script.py" in unread
    assert "requirements.txt changed" in unread
    assert "one.py doesn't import here, so its DAGs were not compared" in unread
    assert "- NAME" not in unread


def test_a_change_that_shows_covers_up_none_that_only_production_takes(tmp_path, project):
    def source(name, top, retries):
        task = f"BashOperator(task_id='t', bash_command='echo one', retries={retries})"
        return f"{HEAD}import json, os\n{top}\nwith DAG('{name}'):\n    {task}\n"

    stage = "STAGE = os.getenv('STAGE', 'dev')"
    by_file = "json.load(open('dags/retries.json'))[Variable.get('stage', 'dev')]"
    sources = {
        "condition": (stage, "6 if STAGE == 'prod' else 0"),
        "constant": (f"{stage}\nPROD = 6", "PROD if STAGE == 'prod' else 0"),
        "data": ("", by_file),
        "inline": (stage, "{'prod': 6}.get(STAGE, 0)"),
        "product": (stage, "2 + 2 if STAGE == 'prod' else 0"),
        "plain": (stage, "6"),  # Both of its edits show.
        "same_everywhere": ("RETRIES = 6", "RETRIES"),
    }
    files = {f"dags/{name}.py": source(name, *sources[name]) for name in sources}
    (tmp_path / ".dagship").symlink_to(project / ".dagship")
    write(
        tmp_path, files | {"dags/retries.json": '{"prod": 6, "dev": 0}', ".gitignore": ".dagship"}
    )
    commit(tmp_path)
    edit(tmp_path, [(name, "echo one", "echo two") for name in files])
    sixes = [it for it in (*files, "dags/retries.json") if "6" in (tmp_path / it).read_text()]
    edit(tmp_path, [*((it, "6", "1") for it in sixes), ("dags/product.py", "2 + 2", "2 * 2")])
    [warning] = plan(tmp_path, "--json")["warnings"]
    assert warning["message"] == (
        "the parse reads AIRFLOW_VAR_STAGE, STAGE, so more may change in production than shows "
        "here: dags/condition.py, dags/constant.py, dags/inline.py, dags/product.py, "
        "dags/retries.json"
    )


def test_a_change_of_the_monorepos_helm_values_is_named(project, made):
    write(project.parent, {"helm/values.yaml": "executor: LocalExecutor", "web/app.js": ""})
    try:
        said = " ".join(each["message"] for each in plan(project, "--json")["warnings"])
    finally:
        git(project.parent, "clean", "-fd", "helm", "web")
    assert "../helm/values.yaml" in said
    assert "app.js" not in said


def test_without_a_base_it_refuses(tmp_path):
    write(tmp_path, {"dags/one.py": HEAD})
    assert "commit the project" in dagship(tmp_path, "plan").stderr
    commit(tmp_path)
    done = dagship(tmp_path, "plan", "--base=--absent")
    assert (done.returncode, done.stderr) == (2, "dagship: git knows no commit --absent\n")


def test_a_module_that_the_image_lacks_cannot_be_imported(tmp_path, project):
    (tmp_path / ".dagship").symlink_to(project / ".dagship")
    image = "FROM apache/airflow:slim-3.3\nCOPY dags dags\nENV PYTHONPATH=/opt/airflow\n"
    top, inside = python("pass").replace("NAME", "top"), python("from lib import rates")
    dags = {"dags/top.py": f"{HEAD}import lib.rates\n{top}", "dags/inside.py": HEAD + inside}
    write(tmp_path, dags | {"Dockerfile": image, "lib/rates.py": ""})
    for command in (["check", "--parse"], ["test", "NAME"]):
        done = dagship(tmp_path, *command)
        assert done.returncode == 1
        assert "The container doesn't get lib," in " ".join((done.stdout + done.stderr).split())
    write(tmp_path, {"Dockerfile": f"{image}COPY lib lib"})
    assert "import-error" not in dagship(tmp_path, "check", "--parse").stdout
