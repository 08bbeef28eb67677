"""Each kind of delay, planted in a real Airflow of its own, and runs that have none."""

import json
import re
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from dagship.client.records import OPEN_STATES, Pool
from dagship.monitor import metrics
from dagship.monitor.webhook import Notifier
from dagship.testing import wait_for
from dagship.testing.embedded import Checkout
from dagship.testing.site import Site
from dagship.why import Deployment, ask_airflow, diagnose_run
from dev.tests.why.asking import DAGS, Why, evidence, finished, reach, trigger, unpaused

pytestmark = pytest.mark.slow

PLANTED, WORKERS = 20, 8
DATES = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=n) for n in count())
ALONE = ["work", "limit", "retry", "deferral", "reschedule", "by_sensor", "by_deferred", "source"]


@pytest.fixture(scope="module")
def airflow(astro_project, tmp_path_factory):
    settings = {"AIRFLOW__CORE__PARALLELISM": str(WORKERS), "AIRFLOW__API__EXPOSE_CONFIG": "True"}
    settings["AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL"] = "3600"
    with Site() as site:
        checkout = Checkout(astro_project, tmp_path_factory.mktemp("late"), site)
        with checkout.up("--port", 0, env=settings):
            checkout.add_dags(DAGS / "why_late")
            checkout.add_dags(DAGS / "why_silent")
            checkout.api.save_pools([Pool("late_pool", 1)])
            for _ in range(3):
                run_together(checkout.api, [*ALONE, "pool", "worker", "runs"], 0)
            yield checkout


@pytest.fixture(scope="module")
def why(airflow):
    return Why(airflow.env, airflow.project)


def run_together(api, names, seconds):
    date = next(DATES)
    for name in names:
        trigger(api, f"late_{name}", logical_date=date, seconds=seconds)
    until_idle(api)


def until_idle(api):
    def is_idle():
        chain = [api.runs(f"late_{name}").count() for name in ("source", "by_trigger")]
        return chain[0] == chain[1] and not api.runs(state=OPEN_STATES).count()

    wait_for(is_idle, "all runs to end", timeout=300)


def assert_names(diagnoses, words, planted=PLANTED):
    [late] = diagnoses
    assert late["cause"] == "late"
    took = re.search(words.replace("N", r"(\d+) s"), late["evidence"][0])
    assert took, late
    assert abs(int(took[1]) - planted) <= 3
    return evidence(late)


@pytest.fixture(scope="module")
def planted(airflow):
    run_together(airflow.api, ALONE, PLANTED)


@pytest.mark.parametrize(
    ("dag", "words", "seconds"),
    [
        ("work", "late_work.work worked N", PLANTED),
        ("limit", "quick waited N for max_active_tasks", PLANTED),
        ("retry", "flaky lost N to failed tries", 15),
        ("deferral", "defers was deferred for N", PLANTED),
        ("reschedule", "poll waited N for its sensor's condition", PLANTED),
        *((f"by_{link}", "late_source.work worked N", PLANTED) for link in ("asset", "trigger")),
        *((f"by_{link}", "late_source.work worked N", PLANTED) for link in ("sensor", "deferred")),
    ],
)
def test_a_delay_is_named_with_its_time(planted, why, dag, words, seconds):
    said = assert_names(why(f"late_{dag}"), words, seconds)
    assert "the rest: as usual" in said
    assert "aside" not in said, "it was slow too, but off the critical path"


def test_a_slow_task_has_its_memory_and_cpu(planted, why):
    assert re.search(r"resources: \d+ MB.*mostly waited", evidence(why("late_work")[0]))


def test_a_pool_and_what_held_it(airflow, why):
    reach(airflow.api, trigger(airflow.api, "late_holder", seconds=PLANTED + 1), running=1)
    run_together(airflow.api, ["pool"], 0)
    said = assert_names(why("late_pool"), "waited N for the pool late_pool")
    assert "held by late_holder.work (1 of 1 slots)" in said


def test_no_free_worker(airflow, why):
    api = airflow.api
    for _ in range(WORKERS // 2):
        trigger(api, "late_work", seconds=round(PLANTED / 0.8) + 1)
    wait_for(lambda: api.tasks(state="running").count() == WORKERS, "all workers to be busy")
    run_together(api, ["worker"], 0)
    assert "late_work." in assert_names(why("late_worker"), "waited N for a free worker")


def test_an_open_run_has_an_expected_end_and_is_alerted_on(airflow, why, site, monkeypatch):
    api = airflow.api
    slow = reach(api, trigger(api, "late_runs", seconds=PLANTED + 1), running=1)
    behind = trigger(api, "late_runs", seconds=0)
    assert "is expected to end at about" in why.command(slow.dag_id, slow.run_id).stdout
    monkeypatch.setattr(ask_airflow, "FAR_LATE", 11)
    readings = {metrics.LATE: wait_for(lambda: metrics.LATE.read(api), "a far late run")}
    notifier = Notifier(site.url, "staging")
    for second in (0, 120):
        notifier.update(readings, second)
    assert "later than usual: late_runs.work worked" in json.loads(site.posts[0])["text"]
    said = assert_names(why.run(finished(api, behind)), "waited N for max_active_runs")
    assert f"held by {slow.run_id}" in said


def test_runs_that_were_partly_redone_do_not_set_the_usual_time(airflow, why):
    api = airflow.api
    runs = [trigger(api, "late_redone", seconds=12) for _ in range(3)]
    for run in runs:
        api.clear([api.task(finished(api, run), "quick")])
    until_idle(api)
    assert why.run(finished(api, trigger(api, "late_redone", seconds=12))) == []


def test_a_first_run_behind_a_limit_gets_its_account(airflow, why):
    [found] = why.run(finished(airflow.api, unpaused(airflow.api, "branch_totals")))
    assert found["cause"] == "held-up"
    assert "for max_active_tasks" in found["evidence"][0]
    assert "history: too little" in evidence(found)


def test_fifty_ordinary_runs_are_not_late(airflow):
    api, found = airflow.api, []
    for number in range(10):  # Five DAGs go at once, and so disturb each other.
        names = ["holder", "limit", "deferral", "reschedule", "work"]
        run_together(api, names, seconds=number * 7 % 4)
        for name in names:
            run = api.find_run(f"late_{name}")
            found += diagnose_run(Deployment(api), run.dag_id, run.run_id, timed=True).diagnoses
    assert found == []
