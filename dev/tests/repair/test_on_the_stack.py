"""Repairs across DAGs, and a replay, on Airflow with Postgres, Redis and Celery workers."""

import shutil
import signal
import subprocess
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

from dagship.testing import wait_for
from dagship.testing.embedded import Checkout

pytestmark = pytest.mark.slow

DAGS = Path(__file__).with_name("dags")
DAYS = ["2026-03-01", "2026-03-02", "2026-03-03"]
TABLES = ["raw", "staging", "mart", "report"]
REDO = ["backfill", "chain_load", "--from", DAYS[0], "--to", DAYS[-1], "--redo", "all"]
REPAIR = [*REDO, "--downstream", "--yes"]


class Chain:
    def __init__(self, stack):
        self.api, self.folder = stack.api, stack.folder / "tables"

    def feed(self, value):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "work").write_text("")
        for day in [*DAYS, "2026-03-04"]:
            (self.folder / f"input.{day}").write_text(value)

    def values(self, table):
        return {(self.folder / f"{table}.{day}").read_text() for day in DAYS}

    def work(self):
        return Counter((self.folder / "work").read_text().splitlines())

    def assert_repaired_once(self, value):
        assert {table: self.values(table) for table in TABLES} == {it: {value} for it in TABLES}
        assert self.work() == Counter(f"{table} {day}" for table in TABLES for day in DAYS)


@pytest.fixture(scope="module")
def chain(stack):
    stack.add_dags(DAGS)
    (chain := Chain(stack)).feed("bad")
    for name in ("stage", "mart", "report", "load"):
        stack.api.set_paused(f"chain_{name}", False)
    for count, day in enumerate([*DAYS, "2026-03-04"], 1):
        stack.api.trigger("chain_load", date=datetime.fromisoformat(f"{day}T00:00Z"))
        wait_for(lambda n=count: stack.api.runs("chain_stage").count() == n, "the next run", 300)
    wait_for(lambda: stack.api.runs("chain_report", state="success").count() == 4, "4 days", 200)
    return chain


@pytest.fixture
def checkout(stack, astro_project, tmp_path, site):
    checkout = Checkout(astro_project, tmp_path, site)
    checkout.env |= stack.env
    return checkout


@pytest.fixture
def without_convert(chain):
    """The consumer of two assets is deleted, so that all the rest can be repaired."""
    if chain.api.find_dag("chain_convert"):
        chain.api.request("DELETE", "dags/chain_convert")


def test_the_tree_and_what_cannot_be_repaired_come_first(chain, checkout):
    chain.feed("untouched")
    chain.api.set_paused("chain_convert", False)
    chain.api.set_paused("chain_report", True)
    try:
        done = checkout.dagship(*REDO, "--downstream")
        alone = checkout.dagship(*REDO, "--dry-run").stderr
    finally:
        chain.api.set_paused("chain_report", False)
    assert (done.returncode, "add --yes" in done.stderr) == (2, True)
    for line in (
        "chain_load: 3 runs",
        "chain_stage: up to 3 runs (by the asset chain_raw)",
        "chain_mart: up to 3 runs (triggered by start)",
        "└─ chain_report: ",
        "! chain_report can't be repaired: it is paused",
        "! chain_convert can't be repaired: it also waits for an update of chain_rates",
    ):
        assert line in done.stdout
    assert "This will set off chain_stage, chain_mart." in alone
    assert "chain_report" in alone.partition("This leaves")[2]
    assert chain.work() == {}


def test_every_table_is_repaired_once_but_a_stale_consumer_is_no_success(chain, checkout):
    chain.feed("good")
    done = checkout.dagship(*REPAIR)
    chain.assert_repaired_once("good")
    assert "chain_report: 3 succeeded, 0 failed\n" in done.stdout
    assert "chain_convert: 0 succeeded, 0 failed; stale: it waits for an update" in done.stdout
    assert done.returncode == 1


@pytest.mark.usefixtures("without_convert")
def test_a_repair_that_is_killed_twice_goes_on_and_does_nothing_twice(chain, checkout):
    chain.feed("better")
    for step, number in (("raw 2026-03-01", signal.SIGINT), ("raw 2026-03-03", signal.SIGKILL)):
        with checkout.start(*REPAIR, stdout=subprocess.DEVNULL) as command:
            wait_for(lambda it=step: it in chain.work(), step, 300)
            command.send_signal(number)
        assert command.returncode
    assert chain.values("report") != {"better"}
    backfill = chain.api.latest_backfill("chain_load")
    wait_for(lambda: chain.api.has_closed(backfill), "Airflow to close the backfill")
    done = checkout.dagship(*REPAIR)
    assert done.returncode == 0, done.stdout + done.stderr
    chain.assert_repaired_once("better")
    assert not any("dagship" in (run.note or "") for run in chain.api.runs("chain_load").all())


@pytest.mark.usefixtures("without_convert")
def test_a_failure_on_the_way_leaves_the_rest_stale_until_the_repair_goes_on(chain, checkout):
    chain.feed("best")
    (down := chain.folder / "mart.down").touch()
    done = checkout.dagship(*REPAIR)
    down.unlink()
    assert done.returncode == 1
    assert "chain_report: 0 succeeded, 0 failed; stale: chain_mart is not repaired" in done.stdout
    again = done.stdout.rpartition("To go on after the fix: dagship ")[2].split()
    assert checkout.dagship(*again, "--yes").returncode == 0
    chain.assert_repaired_once("best")


def test_an_outage_is_retried_upstream_first(chain, checkout):
    chain.feed("unused")
    (down := chain.folder / "mart.down").touch()
    date = datetime(2026, 3, 2, tzinfo=UTC)
    for name in ("chain_mart", "chain_report"):
        chain.api.clear_run(run := chain.api.run_at(name, date))
        wait_for(lambda it=run: chain.api.run(it).state == "failed", f"{name} to fail", 300)
    down.unlink()
    listed = checkout.dagship("retry", "--since=1h", "--reason=connection-refused", "--dry-run")
    assert "connection-refused: 1 run" in listed.stdout
    assert "chain_report" not in listed.stdout
    assert checkout.dagship("retry", "--since=1h").returncode == 2
    done = checkout.dagship("retry", "--since=3m", "--yes")
    assert "2 succeeded, 0 did not" in done.stdout, done.stdout + done.stderr
    assert list(chain.work())[-2:] == ["mart 2026-03-02", "report 2026-03-02"]


def test_retried_producers_lose_no_update(chain, checkout):
    chain.feed("last")
    (down := chain.folder / "raw.down").touch()
    assert checkout.dagship(*REDO).returncode == 1
    down.unlink()
    assert checkout.dagship("retry", "chain_load", "--since=1h", "--yes").returncode == 0
    wait_for(lambda: chain.values("staging") == {"last"}, "each day to be staged", 60)


def test_a_failure_is_replayed_in_another_checkout_up_to_a_breakpoint(chain, checkout):
    api = chain.api
    run = api.trigger("prices", {"shop": "north"}, datetime(2026, 3, 5, tzinfo=UTC))
    wait_for(lambda: api.snapshot(run).finished, "the run to fail", 300)
    real = checkout.dagship("why", "prices", run.run_id).stdout
    error = real.partition("ValueError: ")[2].partition("\n")[0]
    command = real.partition("Replay it here: dagship ")[2].partition("\n")[0].split()
    shutil.copy(DAGS / "prices.py", checkout.project / "dags")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with checkout.start(*command, "--pdb", **pipes) as replay:
        printed, _ = replay.communicate("p ('seen', text, ds, params['shop'])\nc\n", timeout=300)
    assert f"('seen', '{error.split()[0]}', '2026-03-05', 'north')" in printed
    assert f"ValueError: {error}" in printed
    api.change_run(run, state="success")


def test_what_only_looks_repaired_is_redone_or_called_stale(chain, checkout):
    api = chain.api
    api.post("variables", {"key": "shape_version", "value": "old"})
    for name in ("consumer", "group", "root"):
        api.set_paused(f"shape_{name}", False)
    for name in ("consumer", "group", "root", "reset"):
        wait_for(api.runs(f"shape_{name}", state="success").count, f"a run of {name}", 200)
    api.patch("variables/shape_version", {"key": "shape_version", "value": "new"})
    dates = ("--from", DAYS[0], "--to", DAYS[0], "--tz=UTC")
    done = checkout.dagship("backfill", "shape_root", *dates, "--redo=all", "--downstream", "--yes")
    assert done.returncode == 1
    assert "has kept its old conf" in done.stdout
    assert "fixed has not updated shape_done again" in done.stdout
    assert api.xcom(api.task(api.find_run("shape_group"), "version"), "return_value") == "new"
    child, after = api.find_run("shape_child"), api.task(api.find_run("shape_root"), "after")
    assert after.start_date > child.end_date


def test_a_run_that_its_trigger_has_replaced_is_not_retried(chain, checkout):
    api = chain.api
    run = api.trigger("shape_parent")
    wait_for(lambda: api.run(run).state == "failed", "the parent to fail with its child")
    api.post("variables", {"key": "shape_is_up", "value": "yes"})
    for name in ("shape_parent", "shape_fragile"):
        assert checkout.dagship("retry", name, "--since=1h", "--yes").returncode == 0
    assert [it.try_number for it in api.tasks("shape_fragile").all()] == [1, 1]
    assert checkout.dagship("why", "shape_fragile").returncode == 0
