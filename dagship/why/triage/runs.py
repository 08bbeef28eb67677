"""Diagnosing one run, root cause first."""

from dataclasses import replace

from dagship.client.records import FAILED_STATES, FINISHED_STATES, OPEN_STATES, TaskInstance
from dagship.errors import CommandError
from dagship.why.causes import green, late, stopped, whole_run
from dagship.why.causes.waiting import upstream
from dagship.why.facts import Run, critical_path
from dagship.why.model import Diagnosis
from dagship.why.model.timeline import Timeline
from dagship.why.triage import failed, offers, unfinished
from dagship.why.triage.grouping import within_run
from dagship.wording import LISTED, abbreviate_list

_SETTLED = (None, *FINISHED_STATES)


def diagnose_run(
    run: Run, task_id: str | None = None, map_index: int | None = None, every_log: bool = False
) -> list[Diagnosis]:
    tasks = _chosen(run, task_id, map_index) if task_id else run.tasks
    states = {task.state for task in tasks}
    found = failed.failed_tasks(run, tasks, every_log)
    if "upstream_failed" in states and "failed" not in states:
        left_behind = within_run(whole_run.left_behind(run, tasks))
        found += [offers.with_offers(diagnosis, run) for diagnosis in left_behind]
    if run.record.state in OPEN_STATES:
        if not task_id or not states <= set(FINISHED_STATES):
            waiting = unfinished.waiting_tasks(run, tasks)
            found += unfinished.blocked_run(run) or within_run(waiting)
        if task_id and not any(diagnosis.task_id == task_id for diagnosis in found):
            held = upstream(run, tasks[0])
            found[:0] = [held.of_task(tasks[0])] if held else []
    elif not task_id or "skipped" in states or not (found or states <= {"success", "removed"}):
        found += filter(None, _ended(run))
    if task_id and not found and "skipped" in states:
        found += [green.skipped(run, task) for task in tasks if task.state == "skipped"][:1]
    elif not task_id and not found:
        found += [one for one in green.skips(run) if one.action == "fix"]
    if task_id:
        succeeded = [task for task in tasks if task.state == "success"][: failed.MOST_LOGS]
        found += within_run(one for it in run.latest_tries(succeeded) for one in green.doubts(it))
    watched = ("running", "success") if task_id else ("running",)
    with_logs = [task for task in tasks if task.state in watched]
    found += within_run(unfinished.unreadable_logs(run, with_logs))
    return [one if one.task_id else replace(one, subject=run.subject) for one in found]


def lateness(
    run: Run, known: list[Diagnosis], task_id: str | None = None, map_index: int | None = None
) -> tuple[list[Diagnosis], Timeline | None]:
    """Return a run's timeline, and its diagnosis unless a known one tells of the same delay."""
    until = [it for it in run.tasks if it.task_id == task_id and map_index in (None, it.map_index)]
    timeline = run.deployment.if_permitted(lambda: critical_path.timeline(run, until), None)
    if not timeline or not (found := late.diagnose(run, timeline)):
        return [], timeline
    explained = {it.task_id for one in known for it in (one.subject, *one.instances)}
    blamed = {it.task_id for it in found.instances if it.dag_id == run.record.dag_id}
    is_told = "" in explained or blamed & explained or (known and not found.instances)
    return [] if is_told else [found], timeline


def looked_at(run: Run, timeline: Timeline | None, task_id: str | None) -> list[str]:
    """Return what an all-clear can say of a run, beyond its states."""
    seen = []
    if timeline:
        against = f"against the {timeline.compared} runs before"
        against = "with too few earlier runs to judge it" if timeline.usual is None else against
        seen.append(f"its time, {against}: it {late.headline(timeline)}")
    if task_id:
        return [*seen, "the end of the task's output, and the memory that it has logged"]
    skips = [f"{one.task_id} {one.summary}" for one in green.skips(run)]
    seen += [f"its skipped tasks: {text}" for text in skips[:LISTED]]
    return [*seen, "no log of a task that succeeded; --task reads one"]


def _ended(run: Run) -> list[Diagnosis | None]:
    if run.record.state == "success":
        return [whole_run.hidden_failure(run), whole_run.did_nothing(run)]
    if run.tasks_in(*FAILED_STATES):
        return [whole_run.timed_out(run)] if run.tasks_in("skipped") else []
    return [
        stopped.marking(run) or whole_run.timed_out(run) or whole_run.failed_without_a_task(run)
    ]


def _chosen(run: Run, task_id: str, map_index: int | None) -> list[TaskInstance]:
    """Return a task's instances, then those above it that have failed it or hold it up."""
    tasks = [
        task
        for task in run.tasks
        if task.task_id == task_id and map_index in (None, task.map_index)
    ]
    if not tasks:
        known = abbreviate_list(task.task_id for task in run.tasks)
        raise CommandError(f"{run.subject} has no such instance of {task_id}; its tasks: {known}")
    if any(task.state == "upstream_failed" for task in tasks):
        blocked = {task.task_id for task in run.tasks_in("upstream_failed")}
        tasks += [
            task
            for task in run.tasks_in("failed")
            if task_id in run.downstream(task.task_id, blocked)
        ]
    elif not tasks[0].state:
        idle = {task.task_id for task in run.tasks_in(None)}
        active = {task.task_id for task in run.tasks if task.state not in _SETTLED}
        above = {name for name in active - {task_id} if task_id in run.downstream(name, idle)}
        tasks += [task for task in run.tasks if task.task_id in above]
    return tasks
