"""Runs that raised nothing: waits that can't end, and green tasks that did no work."""

import json
from datetime import UTC, datetime

import pytest

from dev.tests.why.asking import DAGS, causes, evidence, finished, reach, trigger, unpaused

SIX = datetime(2026, 3, 5, 6, tzinfo=UTC)


@pytest.fixture(scope="module")
def runs(embedded):
    api = embedded.api
    embedded.add_dags(DAGS / "why_silent")
    ending = ("burnt", "ledger_backup", "price_refresh", "swallows", "cut_short")
    finished(api, unpaused(api, "mill", logical_date=SIX))
    started = {name: unpaused(api, name, logical_date=SIX) for name in (*ending, "deliver")}
    trigger(api, "switched_off", logical_date=SIX)
    api.post("dags/at_five/dagRuns", {"logical_date": "2026-03-05T05:00:00Z"})
    for name in ending:
        finished(api, started[name])
    started["hopeful"] = unpaused(api, "hopeful", logical_date=SIX)
    reach(api, started["hopeful"], up_for_reschedule=6, deferred=1)
    yield started
    for name in ("hopeful", "deliver", "burnt"):
        api.change_run(started[name], state="success")
    for name in ("switched_off", "at_five"):
        api.delete_run(api.find_run(name))


@pytest.fixture(scope="module")
def waits(runs, why):
    return {one["task_id"]: one for one in why.run(runs["hopeful"])}


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("other_hour", "execution_delta=timedelta(hours=1)"),
        ("failed", "burnt.oven, which has ended as failed"),
        ("paused", "switched_off is paused"),
        ("other_state", "check its allowed_states"),
        ("typo", "Did you mean oven?"),
        ("deferred", "at 2026-03-04 06:00 UTC, but burnt has no run for that date"),
    ],
)
def test_a_wait_that_cannot_end(waits, task, words):
    assert waits[task]["cause"] == "endless-wait"
    assert words in evidence(waits[task]) + waits[task]["advice"]


def test_a_sensors_title_is_what_it_waits_for(waits):
    title = waits["delivery_has_come"]["evidence"][0]
    assert title == "is waiting for delivery_has_come() to return true"


def test_a_partner_with_no_schedule(runs, why):
    found = why.until("endless-wait", "deliver")
    assert "bake has no run for that date and no schedule to make one" in found["evidence"][0]


def test_an_asset_that_nothing_updates(runs, why):
    found = why.until("endless-wait", "catalogue_index")
    assert found["evidence"][0].endswith("catalogue_load.load updates library_catalogue")


def test_the_missing_one_of_two_assets(runs, why):
    [found] = why("dough")
    assert found["evidence"][0] == "it waits for an update of yeast, and has that of flour"


def test_a_paused_consumer_has_missed_an_event(runs, why):
    assert "from mill in" in evidence(why.until("missed-event", "pancakes"))


def test_a_join_that_a_branch_always_skips(runs, why):
    [found] = why("price_refresh")
    assert (found["task_id"], found["cause"]) == ("publish", "skipped")
    assert "trigger rule all_success, since full was skipped" in found["evidence"][0]
    assert "none_failed_min_one_success" in found["advice"]
    [asked] = why("price_refresh", "--task", "full")
    assert asked["evidence"][0] == "was skipped: the branch which chose incremental"


def test_a_short_circuit_further_up_is_named(runs, why):
    [found] = why("cut_short", "--task", "tidy")
    assert found["evidence"][0].endswith(
        "along with load: gate has short-circuited the tasks below it"
    )


def test_a_green_tasks_output_ends_in_an_error(runs, why):
    [shell] = why("ledger_backup", "--task", "pack")
    assert "cat: ledger-that-is-absent.csv: No such file" in shell["evidence"][0]
    [python] = why("swallows", "--task", "at_the_end")
    assert "ValueError: invalid literal" in python["evidence"][0]
    assert why("swallows", "--task", "and_recovers") == []
    assert "no log of a task that succeeded" in why.command("swallows").stdout


def test_airflows_own_warning(runs, why):
    assert "dag-warning" in causes(why("menu_snapshot"))


def test_a_date_names_a_run_and_runs_gives_its_reason(runs, why, embedded):
    [found] = why("burnt", "5 March 2026")
    assert "too hot" in found["evidence"][0]
    assert "too hot" in embedded.dagship("logs", "burnt", "oven", "--run=2026-03-05").stdout
    assert "has no run for 2026-03-06" in why.command("burnt", "2026-03-06").stderr
    done = embedded.dagship("runs", "burnt", "--failed", "--since=2d", "--json")
    [listed] = json.loads(done.stdout)["runs"]
    assert (listed["run_id"], listed["summary"]) == (runs["burnt"].run_id, "ValueError: too hot")
    assert json.loads(embedded.dagship("runs", "mill", "--failed", "--json").stdout)["runs"] == []
