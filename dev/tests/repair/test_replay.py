"""`dagship test --from-run`, in a checkout that knows nothing of the run."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from dagship.local.home import USER
from dagship.testing import wait_for
from dagship.testing.embedded import Checkout
from dev.tests.why.asking import finished, reach, unpaused

FILE = Path(__file__).with_name("dags") / "prices.py"
DATE = datetime(2026, 3, 5, tzinfo=UTC)


@pytest.fixture(scope="module")
def failed(embedded, tmp_path_factory):
    shutil.copy(FILE, folder := tmp_path_factory.mktemp("prices"))
    embedded.add_dags(folder)
    api = embedded.api
    unpaused(api, "prices_feed", logical_date=DATE)
    before = finished(api, unpaused(api, "prices", logical_date=DATE.replace(day=4)))
    api.change_run(before, state="success")
    run = finished(api, unpaused(api, "prices", logical_date=DATE, shop="north"))
    wait_for(api.runs("prices_read", state="failed").count, "the asset's run")
    yield run
    for each in (run, api.find_run("prices_read")):
        api.change_run(each, state="success")


@pytest.fixture(scope="module")
def laptop(embedded, astro_project, tmp_path_factory):
    checkout = Checkout(astro_project, tmp_path_factory.mktemp("laptop"), embedded.site)
    edited = FILE.read_text().replace("is stored", "was stored")
    (checkout.project / "dags/prices.py").write_text(edited)
    checkout.env |= {"AIRFLOW_API_URL": embedded.url, "AIRFLOW_API_USER": USER}
    checkout.env["AIRFLOW_API_PASSWORD"] = embedded.home.password()
    checkout.env["AIRFLOW_CONN_SHOP"] = "postgres://me:swordfish@localhost/shop"
    return checkout


def test_the_failed_instance_gets_the_runs_inputs_and_none_stays(embedded, failed, laptop):
    text = embedded.api.xcom(embedded.api.task(failed, "fetch"), "return_value")[1]
    before = embedded.api.events().count()
    done = laptop.dagship("test", "prices", "--from-run=2026-03-05", "--json")
    assert json.loads(done.stdout)["tasks"] == {"parse": "failed"}
    assert f"ValueError: {text} in north on 2026-03-05 in {failed.run_id}" in done.stderr
    assert "--- parse[0]" not in done.stderr
    assert "shop (localhost)" in done.stderr
    assert "swordfish" not in done.stderr
    assert "version 1 of the DAG, and prices.py differs from that" in done.stderr
    assert embedded.api.events().count() == before
    files = (file for file in laptop.project.rglob("*") if file.is_file())
    assert [file for file in files if text.encode() in file.read_bytes()] == []


def test_a_group_is_replayed_and_a_template_that_differs_is_shown(failed, laptop):
    done = laptop.dagship("test", "prices", "--from-run", failed.run_id, "--task=store")
    assert done.returncode == 0, done.stderr
    assert "total 3" in done.stdout
    assert "  -echo north is stored\n  +echo north was stored" in done.stderr
    assert done.stderr.count("differs from the real run") == 1


def test_asset_events_come_with_their_source(embedded, failed, laptop):
    run = embedded.api.find_run("prices_read")
    done = laptop.dagship("test", "prices_read", "--from-run", run.run_id)
    assert "ValueError: march.csv of 2026-03-05 is bad" in done.stdout


def test_the_run_before_is_replayed_and_other_history_is_refused(failed, laptop):
    replay = ("test", "prices", "--from-run", failed.run_id)
    assert "since 2026-03-04" in laptop.dagship(*replay, "--task=since").stdout
    done = laptop.dagship(*replay, "--task=history")
    assert (done.returncode, "which a replay lacks" in done.stderr) == (2, True)


def test_a_masked_param_is_not_taken_for_a_value(embedded, failed, laptop):
    run = finished(embedded.api, unpaused(embedded.api, "prices", shop="***"))
    embedded.api.change_run(run, state="success")
    done = laptop.dagship("test", "prices", "--from-run", run.run_id)
    assert (done.returncode, "masked the param shop" in done.stderr) == (2, True)


def test_a_task_that_is_backing_off_is_retried_at_once(embedded, failed):
    reach(embedded.api, unpaused(embedded.api, "prices_backoff"), up_for_retry=1)
    done = embedded.dagship("retry", "prices_backoff", "--json", "--timeout=120")
    assert json.loads(done.stdout)["tasks"] == {"flaky": "success"}
