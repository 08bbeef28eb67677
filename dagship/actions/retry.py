"""Clearing a run's failed tasks, or marking some of them as successes, so that the run goes on."""

import logging
from collections.abc import Sequence
from itertools import chain

from dagship.actions import dags
from dagship.client.airflow import AirflowClient
from dagship.client.records import FAILED_STATES, DagRun, TaskInstance
from dagship.errors import CommandError
from dagship.target import Target
from dagship.why import Selection, Subject, spell_tasks

_RETRIED = (*FAILED_STATES, "up_for_retry")

log = logging.getLogger(__name__)


def retry(
    target: Target,
    dag_id: str,
    run_id: str | None,
    only: Sequence[Selection] = (),
    *,
    skip: bool = False,
    note: str | None = None,
    unpause: bool = False,
) -> DagRun:
    """Retry or skip the failed tasks of a run, by default the latest failed one, and return it."""
    client, dag = target.client, dags.runnable(target, dag_id)
    run = client.find_run(dag_id, run_id) if run_id else _latest(client, dag_id)
    tasks = client.tasks_of(run)
    cut_off = [task for task in tasks if task.was_cut_off(run)]
    if not (failed := [task for task in tasks if task.state in _RETRIED] + cut_off):
        raise CommandError(f"{dag_id} {run.run_id} has no failed task")
    chosen = _chosen(run, failed, only) if only else failed
    # If the tasks that a stopped run has skipped stayed so, it would turn green without them.
    cut_off = [task for task in cut_off if task not in chosen]
    dags.require_consent(target, dag, unpause)
    if skip:
        _skip(client, run, chosen, cut_off, note)
    else:
        # With all below them: a task that has succeeded there saw no input.
        log.info(f"Cleared {_names(client.retry(chosen + cut_off, note))} in {run.run_id}")
    dags.unpause(target, dag)
    return run


def _latest(client: AirflowClient, dag_id: str) -> DagRun:
    """Return the latest run that has failed, or that has a task between two tries."""
    waiting = client.tasks(dag_id, state="up_for_retry", order_by="-run_after").first(1)
    failed = client.runs(dag_id, state="failed", order_by="-run_after").first(1)
    if not (runs := [*map(client.run, waiting), *failed]):
        raise CommandError(f"{dag_id} has no failed run")
    return max(runs, key=lambda run: run.run_after)


def other_failure(client: AirflowClient, retried: DagRun) -> DagRun | None:
    failed = client.runs(retried.dag_id, state="failed", order_by="-run_after").first(2)
    return next((run for run in failed if run.run_id != retried.run_id), None)


def _chosen(
    run: DagRun, failed: list[TaskInstance], selections: Sequence[Selection]
) -> list[TaskInstance]:
    """Return the failed tasks that are selected. Refuse if any other task is."""
    by_key = {(task.task_id, task.map_index): task for task in failed}
    chosen = {}
    for task_id, spans in selections:
        every = [index for name, index in by_key if name == task_id] or [-1]
        for index in chain(*spans) if spans else every:
            if (task_id, index) not in by_key:
                [name] = spell_tasks([Subject(task_id=task_id, map_index=index)])
                raise CommandError(
                    f"{name} has not failed in {run.run_id}; these have: {_names(failed)}"
                )
            chosen[task_id, index] = by_key[task_id, index]
    return list(chosen.values())


def _skip(
    client: AirflowClient,
    run: DagRun,
    skipped: list[TaskInstance],
    cut_off: list[TaskInstance],
    note: str | None,
) -> None:
    for task in skipped:
        # As "skipped" it would take every task downstream with it. Airflow clears those itself.
        client.change_task(task, new_state="success", note=f"Passed over: {note}")
    if cut_off:
        client.clear(cut_off)
    if client.run(run).state == "failed":
        client.change_run(run, state="queued")
    log.info(f"Passed over {_names(skipped)} in {run.run_id}")


def _names(tasks: list[TaskInstance]) -> str:
    return ", ".join(sorted(spell_tasks(map(Subject.from_task, tasks))))
