"""A TriggerDagRunOperator that runs again with a fixed date, and finds its old run in the way.

Without `reset_dag_run` it then fails or skips. Its work is done for it: that run is cleared, and
the task is marked as a success.
"""

import logging
from collections.abc import Callable

from dagship import links
from dagship.client import tasklog
from dagship.client.airflow import AirflowClient
from dagship.client.records import DagRun, TaskInstance

NOTE = "Its run existed, so dagship has cleared that run in its place."

log = logging.getLogger(__name__)


def in_the_way(client: AirflowClient, task: TaskInstance) -> DagRun | None:
    """Return the run that has made a trigger fail or skip, if a clearing can stand in for that."""
    has_run = task.state in ("failed", "skipped") and task.start_date != task.end_date
    if not (has_run and (child := links.child_of(client, task))):
        return None
    if links.has_other_conf(client, task, child):
        return None
    lines = (str(entry["event"]) for entry in tasklog.entries(client, task, task.try_number))
    return child if any(line.startswith("Dag Run already exists") for line in lines) else None


def stand_in(
    client: AirflowClient, task: TaskInstance, may_go: Callable[[DagRun], bool] = lambda _: True
) -> bool:
    """Take the next step for such a trigger. Return whether there was one, or one is to come."""
    if not (child := in_the_way(client, task)) or client.is_paused(child.dag_id):
        return False
    if child.queued_at and task.start_date and child.queued_at < task.start_date:
        if may_go(child):
            log.info(f"Clearing {child.dag_id} {child.run_id} in the place of {task.task_id}")
            client.clear_run(child)
    elif child.state == "success" or not links.awaits_child(client, task):
        _mark(client, task)
        if client.run(task).state == "failed":
            client.change_run(task, state="queued")
    else:
        return child.is_open
    return True


def _mark(client: AirflowClient, task: TaskInstance) -> None:
    names = client.definitions(task.dag_id)[task.task_id].downstream_task_ids or []
    below = [it for it in client.tasks_of(task) if it.task_id in names]
    # Airflow itself clears only the tasks that the failure has kept from running.
    reached = client.downstream_of(below) if below else []
    went_on = links.awaits_child(client, task) and any(it.state == "success" for it in reached)
    client.change_task(task, new_state="success", note=NOTE)
    if below and (went_on or task.state == "skipped"):
        client.retry(below, None)
