"""One timeout decides both when a worker counts as lost and how long the API may be down."""

import pytest

from dagship.testing import wait_for
from dagship.testing.stack.held import EVERYTHING, UP_TO_THE_GATE, Held, said

API_OUTAGE_SECONDS = 60
API_START_SECONDS = 30
NOTICE_SECONDS = 120


@pytest.fixture(scope="module")
def orphan(stack, held_dags):
    """A task whose worker was lost, disk and all. Its timeout runs while the API is down."""
    task = Held(stack)
    worker = stack.worker_of(task.wait_at_gate())
    task.wait_until_stored(UP_TO_THE_GATE)
    stack.lose_worker(worker)
    stack.restore()
    yield task
    task.finish()


@pytest.mark.usefixtures("orphan")
@pytest.mark.slow
def test_tasks_outlast_a_minute_without_the_api_server(stack, hold):
    ends_during, ends_after = tasks = hold(), hold()
    for task in tasks:
        task.wait_at_gate()

    with stack.api_outage(API_OUTAGE_SECONDS):
        ends_during.release()
    ends_during.wait_until("success")
    ends_after.release()

    for task in tasks:
        assert task.wait_until("success").try_number == 1
        task.wait_until_stored(EVERYTHING)


def test_a_lost_workers_task_is_retried_and_its_log_outlives_the_disk(stack, orphan):
    orphan.release()
    wait_for(lambda: orphan.get().try_number == 2, "the retry", timeout=180)
    orphan.wait_until("success")

    events = stack.api.get("eventLogs", run_id=orphan.run.run_id)["event_logs"]
    assert "heartbeat timeout" in [event["event"] for event in events]
    assert said(orphan.log(try_number=1)) == UP_TO_THE_GATE
    assert said(orphan.wait_for_log("past the gate", try_number=2)) == EVERYTHING


def test_the_timeout_lies_between_the_outage_to_survive_and_the_time_to_notice(astro_project):
    scheduler = astro_project.helm_values()["config"]["scheduler"]
    timeout = scheduler["task_instance_heartbeat_timeout"]
    assert timeout > API_OUTAGE_SECONDS + API_START_SECONDS
    assert (
        timeout + scheduler["task_instance_heartbeat_timeout_detection_interval"] < NOTICE_SECONDS
    )


def test_a_task_that_is_cut_off_gives_up_when_the_scheduler_gives_up_on_it(astro_project):
    """Sooner would waste work. Later, and it would run beside its own retry."""
    config = astro_project.helm_values()["config"]
    workers = config["workers"]
    waits = (workers["execution_api_retries"] - 1) * workers["max_failed_heartbeats"]
    for wait in (workers["execution_api_retry_wait_min"], workers["execution_api_retry_wait_max"]):
        timeout = config["scheduler"]["task_instance_heartbeat_timeout"]
        assert waits * wait == pytest.approx(timeout, abs=10)
