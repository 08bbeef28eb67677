"""Airflow's own backfill on the Celery stack, disturbed, ends with the lake of a calm one.

It covers ten hours around midnight. DAGSHIP_BACKFILL_HOURS=168 makes that a week.
"""

import gzip
import os
import random
from datetime import UTC, datetime, timedelta

import pytest

from dagship.testing import wait_for
from dagship.testing.site import Site
from include.gharchive import daily, hourly, hours
from tests.gharchive.sample_hours import hour_file, site_path

COUNT = int(os.environ.get("DAGSHIP_BACKFILL_HOURS", 10))
MOMENTS = [datetime(2024, 3, 1, 19, tzinfo=UTC) + timedelta(hours=n) for n in range(COUNT)]
HOURS = [hours.at(moment) for moment in MOMENTS]
MISSING = HOURS[3::50]
PUBLISHED = [hour for hour in HOURS if hour not in MISSING]
FAULTS = ["stall", 503, "reset", "short", 429, 500]
KILLS = 1 + COUNT // 60
RUNS = "dags/gharchive_hourly/dagRuns"


@pytest.fixture
def site(stack, monkeypatch):
    with Site(stack.site_port) as site:
        monkeypatch.setenv("GHARCHIVE_URL", site.url)
        for number, hour in enumerate(PUBLISHED):
            types = random.Random(hour).choices(["PushEvent", "WatchEvent", "ForkEvent"], k=500)
            damage = gzip.compress(b'{"id": "cut' if number % 4 == 0 else b"")
            site.files[site_path(hour)] = hour_file(hour, *types, repo=f"a/{number % 3}") + damage
        yield site


@pytest.fixture
def calm_lake(site, lake_folder):
    for hour in PUBLISHED:
        hourly.extract(hour)
        hourly.transform(hour)
    for day in daily.fingerprints():
        daily.roll_up(day)
    files = [file for file in lake_folder.rglob("*") if file.is_file()]
    files = [file for file in files if file.parent.name != "locks"]
    return {file.relative_to(lake_folder).as_posix(): file.read_bytes() for file in files}


@pytest.fixture
def switched_on(stack):
    def pause(is_paused):
        for dag_id in ("gharchive_hourly", "gharchive_daily"):
            stack.api.patch(f"dags/{dag_id}", {"is_paused": is_paused})

    # A task that the killed worker had only just received stays queued until this timeout.
    stack.parts["scheduler"].restart(
        AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT="60",
        AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT_CHECK_INTERVAL="10",
    )
    pause(False)
    yield
    pause(True)
    # The scheduled run would wait for hours, and count against later tests' limits.
    for run in stack.api.runs("gharchive_hourly", state=["queued", "running"]).all():
        stack.api.change_run(run, state="failed")
    stack.restore()


def lake_on_s3(s3):
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket="dagship", Prefix="lake/")
    keys = [item["Key"] for page in pages for item in page.get("Contents", [])]
    return {
        key.removeprefix("lake/"): s3.get_object(Bucket="dagship", Key=key)["Body"].read()
        for key in keys
        if "gharchive/" in key
    }


def kill_a_writing_worker(stack, s3):
    """Between the first and the last of a transform's files, or just after. True if it hit one."""
    running = stack.api.tasks("gharchive_hourly", task_id="transform", state="running").all()
    fresh = [task for task in running if task.logical_date and task.try_number == 1]
    if not fresh:
        return False
    task = max(fresh, key=lambda task: task.start_date)
    counts = hours.counts_key(hours.at(task.logical_date))
    waiting = {"Delay": 0.02, "MaxAttempts": 3000}
    s3.get_waiter("object_exists").wait(
        Bucket="dagship", Key=f"lake/{counts}", WaiterConfig=waiting
    )
    worker = stack.worker_of(task)
    stack.lose_worker(worker)
    for name in (worker, f"{worker}-logs"):
        stack.parts[name].start()
    return stack.api.task(task, "transform").state != "success"


@pytest.mark.slow
def test_a_disturbed_backfill_ends_with_the_same_lake(stack, site, calm_lake, switched_on):
    api, s3 = stack.api, stack.s3()
    for number, hour in enumerate(PUBLISHED):
        if number % 20 < len(FAULTS):
            site.faults[site_path(hour)] = [FAULTS[number % 20]]
    span = {"from_date": MOMENTS[0].isoformat(), "to_date": MOMENTS[-1].isoformat()}
    api.post("backfills", {"dag_id": "gharchive_hourly", "max_active_runs": 16, **span})
    for _ in range(KILLS):
        wait_for(lambda: kill_a_writing_worker(stack, s3), "a transform to kill", timeout=600)
    twins = [api.trigger("gharchive_hourly", {"hour": PUBLISHED[0]}) for _ in range(2)]

    def open_runs():
        unfinished = {"state": ["queued", "running"], "run_type": ["backfill", "manual"]}
        return api.get(RUNS, limit=1, **unfinished)["total_entries"]

    wait_for(lambda: not open_runs(), "the backfill", timeout=600 + 20 * COUNT)
    backfilled = api.runs("gharchive_hourly", run_type="backfill", order_by="logical_date").all()
    assert [run.state for run in backfilled] == [
        "failed" if hour in MISSING else "success" for hour in HOURS
    ]
    assert [api.snapshot(twin).run.state for twin in twins] == ["success"] * 2
    assert not any(site.faults.values())
    tasks = api.tasks("gharchive_hourly", task_id="transform").all()
    assert len({task.hostname for task in tasks if task.state == "success"}) == 2

    def daily_has_caught_up():
        queued = api.find("dags/gharchive_daily/assets/queuedEvents") or {}
        active = api.runs("gharchive_daily", state=["queued", "running"]).all()
        return not queued.get("queued_events") and not active

    wait_for(daily_has_caught_up, "the last roll-up", timeout=600)
    disturbed = lake_on_s3(s3)
    assert sorted(disturbed) == sorted(calm_lake)
    assert [key for key in calm_lake if disturbed[key] != calm_lake[key]] == []
