"""`run`, `logs`, `retry` and `why` against a real Airflow of each minor version."""

import re
from datetime import UTC, datetime

import pytest

from dagship.client.api import path
from dagship.client.records import RunKey
from dagship.testing import wait_for


def tasks_of(airflow, outcome):
    run = RunKey(outcome["dag_id"], outcome["run_id"])
    return {(one.task_id, one.map_index): one for one in airflow.api.tasks_of(run)}


def start(airflow, dag_id, date=None, **conf):
    airflow.api.patch(path("dags", dag_id), {"is_paused": False})
    return airflow.api.trigger(dag_id, conf, date)


def await_state(airflow, run, state):
    def reached():
        return state in airflow.api.snapshot(run).task_states().values()

    wait_for(reached, f"a {state} task in {run.dag_id}")


def test_a_failed_run_is_explained_repaired_and_retried(airflow, tmp_path):
    repaired = tmp_path / "repaired"
    run = airflow.json(
        "run", "repairable", "--param=rows=6", f"--param=repaired={repaired}", status=1
    )
    assert run["tasks"] == {"load": "failed", "report": "upstream_failed"}

    log = airflow.dagship("logs", "repairable", "load")
    assert "loading 7 rows" in log
    assert "ValueError: row 3 has no id" in log

    [diagnosis] = airflow.json("why", "repairable", status=1)["diagnoses"]
    assert (diagnosis["task_id"], diagnosis["cause"]) == ("load", "exception")
    assert "ValueError: row 3 has no id" in diagnosis["evidence"][0]

    repaired.touch()
    retried = airflow.json("retry", "repairable", "--note", "the id is back")
    assert retried["tasks"] == {"load": "success", "report": "success"}
    assert tasks_of(airflow, run)["load", -1].note == "the id is back"
    assert "ValueError" not in airflow.dagship("logs", "repairable", "load")
    assert "ValueError" in airflow.dagship("logs", "repairable", "load", "--try", "1")
    assert airflow.json("why", "repairable")["diagnoses"] == []
    assert airflow.json("why", "repairable", "--task", "load")["diagnoses"] == []


def test_the_line_that_raised_is_quoted(airflow, endings):
    [diagnosis] = airflow.json("why", "endings", "--task", "mapped", status=1)["diagnoses"]
    assert 'raise KeyError("no such zone")' in "\n".join(diagnosis["evidence"])


def test_a_failed_task_is_skipped(airflow, tmp_path):
    printed = airflow.dagship("run", "repairable", f"--param=repaired={tmp_path}/never", status=1)
    assert "ValueError: row 3 has no id" in printed
    run = airflow.json("retry", "repairable", "--skip", "load", "--note", "a bad file")
    assert run["tasks"] == {"load": "success", "report": "success"}
    load = tasks_of(airflow, run)["load", -1]
    assert load.try_number == 1
    assert "a bad file" in load.note
    assert "reported\u2028in one entry\n" in airflow.dagship("logs", "repairable", "report")


@pytest.fixture(scope="module")
def endings(airflow):
    run = start(airflow, "endings")
    wait_for(lambda: airflow.api.snapshot(run).finished, "the run to end", timeout=400)
    return {"dag_id": "endings", "run_id": run.run_id}


def test_each_way_to_fail_has_its_cause(airflow, endings):
    diagnoses = airflow.json("why", "endings", status=1)["diagnoses"]
    assert {one["task_id"]: one["cause"] for one in diagnoses} == {
        "bash": "exception",
        "exits": "exit",
        "killed": "killed",
        "mapped": "exception",
        "too_slow": "timeout",
    }
    [bash] = (one for one in diagnoses if one["task_id"] == "bash")
    assert "no such table: trips" in "\n".join(bash["evidence"])


def test_logs_of_a_mapped_task_and_of_an_earlier_try(airflow, endings):
    assert "KeyError: 'no such zone'" in airflow.dagship("logs", "endings", "mapped")
    assert "KeyError" not in airflow.dagship("logs", "endings", "mapped", "--map-index", "0")
    assert "second try" in airflow.dagship("logs", "endings", "flaky")
    assert "ConnectionError: first try" in airflow.dagship("logs", "endings", "flaky", "--try=1")


def test_retry_runs_only_the_failed_instance_of_a_mapped_task(airflow, endings):
    airflow.json("retry", "endings", status=1)
    tries = {key: task.try_number for key, task in tasks_of(airflow, endings).items()}
    assert (tries["mapped", 0], tries["mapped", 1], tries["flaky", -1]) == (1, 2, 2)
    assert tries["tidy", -1] == 2, "it had succeeded, but below the failure"


def test_a_running_task_is_followed(airflow, tmp_path):
    release = tmp_path / "release"
    run = start(airflow, "held", release=str(release))
    await_state(airflow, run, "running")
    with airflow.start("logs", "held", "hold", "--follow") as follower:
        try:
            assert any("holding" in line for line in follower.stdout)
        finally:
            release.touch()
        rest = follower.stdout.read()
    assert follower.returncode == 0
    assert "released" in rest
    assert "holding" not in rest


def test_a_run_that_waits_and_is_then_failed_by_hand(airflow):
    airflow.api.post("pools", {"name": "closed", "slots": 0})
    run = start(airflow, "stuck")
    await_state(airflow, run, "scheduled")
    [waiting] = airflow.json("why", "stuck", status=1)["diagnoses"]
    assert "closed" in waiting["evidence"][0]

    airflow.api.change_run(run, state="failed")
    [marked] = airflow.json("why", "stuck", status=1)["diagnoses"]
    assert marked["cause"] == "marked-failed"

    airflow.api.request("DELETE", "pools/closed")
    airflow.api.post("pools", {"name": "closed", "slots": 1})
    assert airflow.json("retry", "stuck")["tasks"] == {"waits": "success"}


def test_a_run_that_times_out(airflow):
    airflow.api.post("pools", {"name": "never_open", "slots": 0})
    assert "dagrun_timeout" in airflow.dagship("run", "overdue", status=1)


def test_a_sensor_that_fails_after_it_was_rescheduled(airflow):
    printed = airflow.dagship("run", "rescheduled", status=1)
    assert "PermissionError: the bucket is closed" in printed
    assert "poke 0" not in printed
    assert "poke 0" in airflow.dagship("logs", "rescheduled", "sensor")


def test_a_late_run_is_followed_into_the_dag_that_it_waited_for(airflow):
    def run(day, seconds, *names):
        date = datetime(2026, 3, day, tzinfo=UTC)
        runs = [start(airflow, name, date, seconds=seconds) for name in names]
        wait_for(lambda: all(airflow.api.snapshot(it).finished for it in runs), "the runs")

    for day in range(1, 4):
        run(day, 0, "leader")
        run(day, 0, "follower")
    run(4, 40, "follower", "leader")
    [late] = airflow.json("why", "follower", "2026-03-04", status=1)["diagnoses"]
    assert re.search(r"later than usual: leader.work worked 4\d s", late["evidence"][0])
    assert re.search(r"follower.wait: waited \d+ s for leader.work", "\n".join(late["evidence"]))
    assert [it["reason"] for it in airflow.json("runs", "leader")["runs"]] == ["late", *[None] * 3]

    alone = start(airflow, "follower", datetime(2026, 3, 5, tzinfo=UTC))
    wait_for(
        lambda: "no schedule" in airflow.start("why", "follower").communicate()[0], "a verdict"
    )
    airflow.api.change_run(alone, state="success")


def test_a_loops_failed_iteration_is_explained_and_retried_alone(airflow, tmp_path):
    if airflow.api.version() < "3.4":
        pytest.skip("loops came with Airflow 3.4")
    repaired = tmp_path / "repaired"
    printed = airflow.dagship("run", "looping", f"--param=repaired={repaired}", status=1)
    assert "ValueError: the second page is missing" in printed
    assert "counted to 2" in airflow.dagship("logs", "looping", "body.count")

    repaired.touch()
    run = airflow.json("retry", "looping", "--note", "the page is back")
    tasks = airflow.api.tasks_of(RunKey("looping", run["run_id"]))
    tries = {task.region_index: task.try_number for task in tasks if task.task_id == "body.count"}
    assert tries == {0: 1, 1: 2, 2: 1}


def test_a_triggerer_is_missed_only_once_there_has_been_one(airflow, endings):
    def causes():
        return {one["cause"] for one in airflow.json("why", status=1)["diagnoses"]}

    assert "triggerer-down" not in causes()
    airflow.triggerer.start()
    wait_for(lambda: "triggerer" in airflow.api.health().healthy, "the triggerer")
    airflow.triggerer.stop()
    wait_for(lambda: "triggerer" not in airflow.api.health().healthy, "the triggerer to stop")
    assert "triggerer-down" in causes()


def test_the_whole_deployment_and_a_missing_dag(airflow, endings):
    diagnoses = airflow.json("why", status=1)["diagnoses"]
    assert {"import-error", "exception"} <= {one["cause"] for one in diagnoses}
    [missing] = airflow.json("why", "broken", status=1)["diagnoses"]
    assert "not_installed" in "\n".join(missing["evidence"])


def test_a_repair_goes_through_an_asset_a_trigger_and_a_sensor(airflow, tmp_path):
    api, work = airflow.api, tmp_path / "work"
    api.post("variables", {"key": "work", "value": str(work)})
    for name in ("third", "second", "first", "last"):
        api.set_paused(name, False)
    wait_for(api.runs("last", state="success").count, "the chain to have run", timeout=300)
    work.write_text("")
    dates = ["--from=2026-03-01", "--to=2026-03-01", "--tz=UTC"]
    printed = airflow.dagship("backfill", "first", *dates, "--redo=all", "--downstream", "--yes")
    assert "last: 1 succeeded, 0 failed" in printed
    assert work.read_text().split() == ["first", "second", "third", "last"]
