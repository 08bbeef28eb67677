"""Diagnosing a run that has not ended, and its tasks that aren't running."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from dagship import links
from dagship.client.records import TaskInstance
from dagship.why.causes import (
    ended,
    health,
    limits,
    missing_dag,
    queued,
    schedule,
    waiting,
    whole_run,
)
from dagship.why.causes.unreadable import log_problem
from dagship.why.facts import Run
from dagship.why.model import Diagnosis
from dagship.wording import seconds_since


def _parked(run: Run, task: TaskInstance) -> Diagnosis | None:
    latest = run.latest_try(task)
    # A worker that can't find the DAG puts the task back, just as a sensor does.
    put_back = task.state == "up_for_reschedule"
    failure = ended.recorded_failure(latest.log, run.reasons) if put_back else None
    return failure or waiting.parked(latest)


def _poking(run: Run, task: TaskInstance) -> Diagnosis | None:
    return (
        _parked(run, task)
        if task.is_poking or links.awaits_child(run.deployment.api, task)
        else None
    )


RULES: dict[str | None, list[Callable[[Run, TaskInstance], Diagnosis | None]]] = {
    None: [waiting.depends_on_past],
    "scheduled": [
        limits.pool,
        limits.max_active_tasks,
        limits.task_concurrency,
        limits.parallelism,
    ],
    "queued": [queued.not_taken],
    "running": [_poking],
    "deferred": [_parked],
    "up_for_reschedule": [_parked],
    "awaiting_input": [_parked],
}


def blocked_run(run: Run) -> list[Diagnosis]:
    """Return what holds up every task at once."""
    deployment = run.deployment
    found = [
        missing_dag.broken_or_stale(deployment, run.dag),
        schedule.paused(run.dag),
        health.component_down(deployment, "scheduler"),
        waiting.future_date(run),
    ]
    if not any(found) and run.record.state == "queued":
        found.append(whole_run.still_queued(run))
    return list(filter(None, found))


def waiting_tasks(run: Run, tasks: list[TaskInstance]) -> Iterator[Diagnosis]:
    # The instances of a mapped task that are in one state wait for one reason.
    reasons: dict[tuple[str, str | None], Diagnosis | None] = {}
    for task in tasks:
        kind = (task.task_id, task.state)
        if kind not in reasons:
            found = (rule(run, task) for rule in RULES.get(task.state, []))
            reasons[kind] = next(filter(None, found), None)
        if reason := reasons[kind]:
            yield reason.of_task(task)


def unreadable_logs(run: Run, tasks: list[TaskInstance]) -> Iterator[Diagnosis]:
    """Yield a diagnosis for each worker whose logs can't be read, trying one log of each."""
    by_worker = {
        task.hostname: task
        for task in tasks
        if task.hostname and seconds_since(task.start_date) > limits.GRACE_SECONDS / 2
    }
    for latest in run.latest_tries(list(by_worker.values())):
        if problem := log_problem(latest):
            summary = f"its state is {latest.task.state}, but {problem.summary}"
            yield replace(problem, summary=summary).of_task(latest.task)
