"""Runs that aren't moving, and runs whose colour misleads."""

import re
from contextlib import contextmanager

import pytest

from dagship.client.airflow import run_path
from dagship.testing import wait_for
from dev.tests.why.asking import DAGS, Why, causes, evidence, finished, reach, trigger


@pytest.fixture(scope="module")
def api(embedded):
    embedded.add_dags(DAGS / "why_waiting")
    return embedded.api


@contextmanager
def held(release):
    try:
        yield str(release)
    finally:
        release.touch()


@pytest.fixture(scope="module")
def started(api):
    """The runs that need no slot for long, all at once."""
    names = "deferred run_timeout hidden skipped retrying not_on_the_worker paused"
    runs = {name: trigger(api, f"why_{name}") for name in names.split()}
    return runs | {
        "past": trigger(api, "why_past", "first", "2021-01-01T00:00:00Z"),
        "empty": trigger(api, "why_empty", "early", "2019-01-01T00:00:00Z"),
        "future": trigger(api, "why_empty", "late", "2099-01-01T00:00:00Z"),
    }


@pytest.mark.parametrize(
    ("name", "expected", "quote"),
    [
        ("hidden", ["exception", "hidden-failure"], "clean_up (all_done)"),
        ("skipped", ["all-skipped"], "skipped: after, skip"),
        ("empty", ["empty-run"], "start_date is 2020-01-01"),
        ("run_timeout", ["run-timeout"], "dagrun_timeout is 3 s"),
    ],
)
def test_a_finished_run_that_misleads(api, why, started, name, expected, quote):
    diagnoses = why.run(finished(api, started[name]))
    assert causes(diagnoses) == expected
    assert quote in evidence(diagnoses[-1])


@pytest.mark.parametrize(
    ("name", "state", "cause", "quote"),
    [
        ("paused", None, "paused", "dagship airflow dags unpause why_paused"),
        ("future", None, "future-date", "2099-01-01 00:00 UTC"),
        ("deferred", "deferred", "waiting", "DateTimeTrigger"),
        ("retrying", "up_for_retry", "exception", "try it again by itself"),
        ("not_on_the_worker", "up_for_reschedule", "exit", "could not find this DAG"),
    ],
)
def test_an_open_run(api, why, started, name, state, cause, quote):
    [diagnosis] = why.run(reach(api, started[name], **({state: 1} if state else {})))
    assert diagnosis["cause"] == cause
    assert quote in str(diagnosis)


def test_a_task_says_which_task_above_it_it_waits_for(api, why, started):
    run = reach(api, started["deferred"], deferred=1)
    own, above = why.run(run, "--task", "later")
    assert (own["task_id"], own["evidence"][0]) == ("later", "is waiting for then (not started)")
    assert (above["task_id"], above["cause"]) == ("sleeps", "waiting")


def test_a_sensor_says_what_it_waits_for_and_when_it_looks_again(api, why, tmp_path):
    def both_have_looked_twice():
        found = why.run(run)
        print(found)
        timed = [one for one in found if re.search("the next is (in about|due)", evidence(one))]
        return timed if len(timed) == 2 else None

    with held(tmp_path / "release") as release:
        run = trigger(api, "why_sensing", release=release)
        for diagnosis in wait_for(both_have_looked_twice, "two checks of each sensor"):
            assert diagnosis["cause"] == "waiting"
            assert diagnosis["evidence"][0] == "is waiting for arrived() to return true"
    finished(api, run)


def test_depends_on_past_names_the_run_before(api, why, started):
    finished(api, started["past"])
    trigger(api, "why_past", "second", "2021-01-02T00:00:00Z")
    diagnosis = why.until("depends-on-past", "why_past", "second")
    assert "held by: first (failed)" in evidence(diagnosis)


@pytest.mark.parametrize(
    ("dag_id", "cause", "quote"),
    [
        ("why_by_hand", "not-triggered", "dagship run why_by_hand"),
        ("why_asset", "waiting-for-assets", "why_orders"),
        ("why_over", "schedule-ended", "2020-01-02"),
    ],
)
def test_a_dag_that_has_never_run(api, why, dag_id, cause, quote):
    [diagnosis] = why(dag_id)
    assert diagnosis["cause"] == cause
    assert quote in str(diagnosis)


def test_not_due_gives_the_next_run_and_its_interval_in_both_zones(api, embedded):
    [diagnosis] = Why(embedded.env | {"TZ": "JST-9"}, embedded.project)("why_not_due")
    assert diagnosis["cause"] == "not-due"
    assert "next run at 2099-01-02 00:00 UTC (2099-01-02 09:00 JST)" in evidence(diagnosis)
    assert "interval from 2099-01-01 00:00 UTC" in evidence(diagnosis)


def test_a_task_that_is_stopped_is_not_blamed_for_it(api, why, tmp_path):
    with held(tmp_path / "release") as release:
        marked = reach(api, trigger(api, "why_crowd", release=release), running=2)
        fast = trigger(api, "why_fail_fast", release=release, gate=str(tmp_path / "gate"))
        reach(api, fast, running=2)
        assert why.run(marked) == []
        (tmp_path / "gate").touch()
        api.patch(f"{run_path(marked)}/taskInstances/hold/1", {"new_state": "failed", "note": "no"})
        [diagnosis] = why.run(marked)
        assert diagnosis["cause"] == "marked-failed"
        assert "map index 1" in evidence(diagnosis)
        assert causes(why.run(finished(api, fast))) == ["exception", "fail-fast"]


def test_a_success_that_was_marked_failed_afterwards(api, why):
    run = finished(api, trigger(api, "why_empty"))
    api.patch(f"{run_path(run)}/taskInstances/nothing", {"new_state": "failed"})
    assert causes(why.run(run))[0] == "marked-failed"


def test_with_no_argument_it_finds_the_latest_failure(api, why):
    run = finished(api, trigger(api, "why_hidden"))
    found = why()
    assert causes(d for d in found if run.run_id in evidence(d))[0] == "exception"
    assert not {"waiting", "not-due", "future-date", "dag-processor-down"} & set(causes(found))


def test_a_manual_run_does_not_hide_a_failed_scheduled_one(api, why):
    dag_id = "why_fails_when_scheduled"
    [failed] = wait_for(api.runs(dag_id, state="failed").all, "the scheduled run")
    finished(api, trigger(api, dag_id))
    diagnosis = why(dag_id)[0]
    assert diagnosis["cause"] == "exception"
    assert failed.run_id in evidence(diagnosis)


def test_each_limit_is_named_with_its_holders(api, why, tmp_path):
    api.post("pools", {"name": "why_pool", "slots": 1})
    with held(tmp_path / "release") as release:
        limits = trigger(api, "why_limits", "a", release=release)
        single = reach(api, trigger(api, "why_one_at_a_time", "b", release=release), running=1)
        behind = trigger(api, "why_one_at_a_time", "c", release=release)
        reach(api, limits, running=2, scheduled=4)
        # That leaves one of the embedded Airflow's four slots.
        reach(api, trigger(api, "why_crowd", "d", release=release), running=1, queued=1)

        found = {one["task_id"]: one for one in why.run(limits)}
        assert {task_id: one["cause"] for task_id, one in found.items()} == {
            "no_pool": "pool-missing",
            "too_big": "pool-too-small",
            "pooled": "pool-full",
            "limited": "task-concurrency",
        }
        assert "held by: why_limits.pooled[" in evidence(found["pooled"])
        assert "held by: why_limits.limited[" in evidence(found["limited"])
        assert causes(why.run(single)) == ["max-active-tasks"]
        [runs] = why.run(behind)
        assert (runs["cause"], runs["evidence"][-1]) == ("max-active-runs", "held by: b")
        busy = why.until("workers-busy", "why_crowd", "d")
        assert "running on that queue: 4" in evidence(busy)
        assert "[core] parallelism" in busy["advice"]
        api.change_run(limits, state="failed")
        assert causes(why.run(limits)) == ["marked-failed"] * 2
    finished(api, behind)
