"""Each step that a diagnosis prints is run as it stands, and must act on what its card shows."""

import shlex
from datetime import datetime

import pytest

from dagship.runtime.why_tab import cards
from dagship.why import Deployment, Shell, diagnose_run
from dev.tests.why.asking import DAGS, causes, evidence, finished, reach, trigger


@pytest.fixture(scope="module")
def api(embedded):
    embedded.add_dags(DAGS / "why_repairs")
    return embedded.api


@pytest.fixture
def take(embedded):
    """A function that runs the one command of a diagnosis that has these words."""

    def take(diagnosis, words, new_value=""):
        lines = diagnosis["advice"].replace("NEW_VALUE", new_value).split("\n")
        [command] = [line for line in lines if ": dagship " in line and words in line][:1]
        done = embedded.dagship(*shlex.split(command.partition(": dagship ")[2]))
        assert done.returncode in (0, 1), done.stderr
        return done

    return take


def tries(api, run):
    return {
        (task.task_id, task.map_index): (task.state, task.try_number) for task in api.tasks_of(run)
    }


def card(diagnoses, text):
    [diagnosis] = [one for one in diagnoses if text in evidence(one)]
    return diagnosis


@pytest.fixture(scope="module")
def parts(api, why):
    run = finished(api, trigger(api, "why_parts", "bad"))
    return run, why.run(run)


def test_different_errors_from_one_line_are_different_cards(parts):
    _, found = parts
    assert len(found) == 3
    assert card(found, "part 1 is torn") is card(found, "part 2 is torn")
    assert card(found, "amount is negative") is not card(found, "amount is odd")


def test_the_tab_links_each_instance_that_a_step_acts_on(api, parts):
    [torn] = [
        one
        for one in diagnose_run(Deployment(api), "why_parts", "bad").diagnoses
        if "torn" in one.summary
    ]
    _, clear, mark, _ = cards.card(torn, Shell())["steps"]
    for step in (clear, mark):
        assert [span["text"] for span in step["spans"] if "to" in span] == ["load[1]", "load[2]"]


def test_retry_and_skip_act_on_their_own_card_alone(api, parts, take):
    run, found = parts
    expected = tries(api, run)
    take(card(found, "part 1"), "dagship retry")
    expected |= {("load", 1): ("success", 2), ("load", 2): ("success", 2)}
    assert tries(api, run) == expected
    take(card(found, "amount is negative"), "--skip")
    assert tries(api, run) == expected | {("load", 3): ("success", 1)}


@pytest.mark.parametrize(
    ("option", "message"),
    [("load[0]", "load[0] has not failed"), ("load[4,9]", "load[9] has not"), ("load[", "such as")],
)
def test_retry_refuses_a_task_that_has_not_failed(embedded, parts, option, message):
    done = embedded.dagship("retry", "why_parts", "bad", "--task", option)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_retry_in_a_mapped_group_leaves_the_other_instances_failures(api, why, take):
    run = finished(api, trigger(api, "why_group", "bad"))
    take(card(why.run(run), "the part is torn"), "dagship retry")
    assert tries(api, run)["part.load", 1] == ("success", 2)
    assert tries(api, run)["part.check", 0] == ("failed", 1)


@pytest.mark.parametrize("dag_id", ["why_outlet", "why_alias", "why_watched_later", "why_triggers"])
def test_skip_is_not_offered_if_another_dag_depends_on_this_one(api, why, dag_id):
    [diagnosis] = why.run(finished(api, trigger(api, dag_id, "bad")))
    assert "dagship retry" in diagnosis["advice"]
    assert "--skip" not in diagnosis["advice"]
    assert diagnosis["reason_class"] != "airflow"


def test_a_missing_ds_is_the_datas_if_the_run_has_a_date_and_may_be_if_not(api, why):
    dated, undated = (trigger(api, "why_own_key", None, d) for d in ("2026-01-05T00:00:00Z", None))
    assert why.run(finished(api, dated))[0]["reason"] == "missing-key"
    [diagnosis] = why.run(finished(api, undated))
    assert "dagship run" in diagnosis["advice"]
    assert "dagship retry" in diagnosis["advice"]


def test_skip_is_not_offered_while_a_sensor_waits_for_a_templated_dag_id(api, why):
    date = "2026-01-05T00:00:00Z"
    watched = finished(api, trigger(api, "why_watched", "bad", date))
    assert "--skip load" in why.run(watched)[0]["advice"]
    watcher = reach(api, trigger(api, "why_watcher", None, date), up_for_reschedule=1)
    try:
        assert "--skip" not in why.run(watched)[0]["advice"]
    finally:
        api.change_run(watcher, state="success")


def test_a_bad_param_gets_a_new_run_with_the_same_date_and_other_params(api, why, take):
    date = "2026-01-05T00:00:00Z"
    [diagnosis] = why.run(finished(api, trigger(api, "why_params", "a", date, size="ten", rows=5)))
    assert "dagship retry" not in diagnosis["advice"]
    assert take(diagnosis, "dagship run", new_value="10").returncode == 0
    run = api.find_run("why_params", None)
    assert (run.logical_date, run.conf) == (datetime.fromisoformat(date), {"size": "10", "rows": 5})


def test_a_run_with_params_is_told_that_a_retry_keeps_them(api, why, take):
    run = trigger(api, "why_params", size="7", api_key="open-sesame", note=["undeclared"], rows=0)
    [diagnosis] = why.run(finished(api, run))
    assert "A retry keeps the run's params" in diagnosis["advice"]
    assert "dagship retry" in diagnosis["advice"]
    assert "open-sesame" not in str(diagnosis)
    take(diagnosis | {"advice": diagnosis["advice"].replace('"rows": 0', '"rows": 2')}, "trigger")
    new = api.snapshot(finished(api, api.find_run("why_params", None))).run
    assert (new.state, new.conf["note"]) == ("success", ["undeclared"])


def test_the_pool_command_changes_only_the_slots(api, why, take):
    pool = {"name": "why_small", "description": "-- Ada's $HOME", "include_deferred": True}
    api.post("pools", pool | {"slots": 1})
    run = reach(api, trigger(api, "why_small_pool"), scheduled=2)
    take(card(why.run(run), "it needs 2"), "pools set")
    assert api.get("pools/why_small").items() >= (pool | {"slots": 3}).items()
    assert why.run(finished(api, run)) == []


def test_a_sensor_whose_run_was_marked_is_explained_and_all_that_was_stopped_resumes(
    api, why, take
):
    run = reach(api, trigger(api, "why_stopped"), up_for_reschedule=1, scheduled=1)
    api.change_run(run, state="failed")
    [diagnosis] = why.run(run, "--task", "rescheduled")
    assert diagnosis["evidence"][0].startswith("was marked as failed by")
    assert "a retry also clears: after, load" in evidence(diagnosis)
    api.post("pools", {"name": "why_closed", "slots": 1})
    take(diagnosis, "dagship retry")
    assert {state for state, _ in tries(api, run).values()} == {"success"}


def test_a_marked_sensor_is_explained_where_the_audit_log_does_not_show_it(api, why):
    run = reach(api, trigger(api, "why_stopped_deferred"), deferred=1)
    entity = {"dag_id": run.dag_id, "dag_run_id": run.run_id, "state": "failed"}
    api.patch("dags/~/dagRuns", {"actions": [{"action": "update", "entities": [entity]}]})
    assert causes(why.run(run)) == ["marked-failed"]
