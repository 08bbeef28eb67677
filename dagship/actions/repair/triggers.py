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
    # A cleared run keeps its params, and so would not do the work that was asked for.
    if (task.rendered_fields.get("conf") or {}) != (child.conf or {}):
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
        below = client.definitions(task.dag_id)[task.task_id].downstream_task_ids or []
        client.change_task(task, new_state="success", note=NOTE)
        if task.state == "skipped" and below:  # Airflow clears only those below a failure.
            client.retry([it for it in client.tasks_of(task) if it.task_id in below], None)
        if client.run(task).state == "failed":
            client.change_run(task, state="queued")
    else:
        return child.is_open
    return True
