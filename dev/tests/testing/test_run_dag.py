"""The fixtures `run_dag` and `render`, as a team's own tests use them."""

import subprocess
import sys

DAG = """
import json, urllib.request
from datetime import date
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Asset, Connection, Variable, task

with DAG("orders", schedule=None, params={"shop": "north"}):
    @task
    def extract(ds=None):
        api = Connection.get("shop")
        return json.load(urllib.request.urlopen(f"http://{api.host}:{api.port}/orders?day={ds}"))

    @task
    def gross(net):
        return net * float(Variable.get("vat"))

    @task
    def total(prices):
        Variable.set("done", "yes")
        return sum(prices), date(2026, 3, 5)

    total(gross.expand(net=extract()))
    BashOperator(task_id="tell", bash_command="touch MARK; echo {{ params.shop }} {{ ds }}",
                 env={"API_KEY": "{{ ds }}"})

with DAG("mart", schedule=[Asset("raw")]):
    @task
    def build(triggering_asset_events=None):
        return [event.extra for event in triggering_asset_events[Asset("raw")]]

    build()

with DAG("fresh", schedule=None):
    look = task(lambda: Variable.get("done", "no"), task_id="look")
    task.branch(lambda: "look", task_id="pick")() >> look()
"""
TESTS = """
import pathlib, pytest
from datetime import date

def test_one_task(run_dag):
    result = run_dag("orders", "total", upstream={"gross": [1, 2]})
    assert (result.state, result.states) == ("success", {"total": "success"})
    assert result.returned == {"total": (3, date(2026, 3, 5))}

def test_nothing_is_left_for_the_next_test(run_dag):
    assert run_dag("fresh").returned["look"] == "no"

def test_a_template_is_rendered_and_its_task_does_not_run(render):
    fields = render("orders", "tell", date="2026-03-05", params={"shop": "south"})
    assert fields["bash_command"].endswith("echo south 2026-03-05")
    assert fields["env"] == {"API_KEY": "2026-03-05"}
    assert not pathlib.Path("MARK").exists()

def test_an_asset_event(run_dag):
    assert run_dag("mart", events={"raw": {"day": 5}}).returned == {"build": [{"day": 5}]}

def test_the_whole_dag(run_dag, site):
    site.files["/orders"] = b"[10, 20]"
    result = run_dag("orders", connections={"shop": site.url}, variables={"vat": 2})
    assert result.returned["total"][0] == 60
    assert result.xcoms["gross[1]"] == {"return_value": 40}

def test_a_failure_and_no_real_connection(run_dag):
    result = run_dag("orders")
    assert (result.state, result.states["total"]) == ("failed", "upstream_failed")
    assert "missing-connection" in result.output

def test_a_missing_result_is_refused(run_dag):
    with pytest.raises(Exception, match="give the result of gross in `upstream`"):
        run_dag("orders", "total")
    with pytest.raises(Exception, match="gross is mapped"):
        run_dag("orders", "total", upstream={"gross": 5})
    with pytest.raises(Exception, match="pick chooses which tasks run"):
        run_dag("fresh", upstream={"pick": "look"})
"""


def test_a_teams_own_tests_pass(tmp_path):
    mark = str(tmp_path / "mark")
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/orders.py").write_text(DAG.replace("MARK", mark))
    (tmp_path / "test_orders.py").write_text(TESTS.replace("MARK", mark))
    (tmp_path / ".env").write_text("AIRFLOW_CONN_SHOP=http://127.0.0.1:1\n")
    command = [sys.executable, "-m", "pytest", "-p", "dagship.testing.plugin", "--durations=9"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    assert "7 passed" in done.stdout
