"""What to offer for a diagnosis's failed tasks. Each step acts on those tasks and no others."""

from collections.abc import Sequence
from dataclasses import replace

from dagship.client.records import OPEN_STATES
from dagship.why.facts import Run
from dagship.why.model import Category, Diagnosis, Quote, Subject, steps
from dagship.why.model.steps import Step, StepKind
from dagship.why.triage import new_run
from dagship.wording import LISTED, abbreviate_list

_OWN_FAULTS = (Category.CODE, Category.DATA)


def with_offers(diagnosis: Diagnosis, run: Run) -> Diagnosis:
    """Return the diagnosis with a new run, a retry and a skip, each if it can help."""
    task, tasks = run.instance(diagnosis.subject), diagnosis.instances
    if diagnosis.frame and (not diagnosis.reason or diagnosis.reason.category in _OWN_FAULTS):
        diagnosis = diagnosis.extended(steps=[steps.replay(diagnosis.subject)])
    if task.state == "up_for_retry":
        return diagnosis.left_to_airflow("Airflow will try it again by itself.")
    advice, evidence, offered = [diagnosis.advice], [*diagnosis.evidence], [*diagnosis.steps]
    if task.state == "failed" and 0 < task.try_number <= task.max_tries:
        advice.append("Airflow does not retry this failure, though the task has tries left.")
    if new := new_run.offer(diagnosis, run):
        advice += new.advice
        offered.append(new.step)
    if when_to_retry := new.when_to_retry if new else diagnosis.retry_purpose:
        offered.append(retry(run, tasks, when_to_retry))
        if also := _also_cleared(run, tasks):
            named = tuple(replace(run.subject, task_id=name) for name in also[:LISTED])
            evidence.append(Quote("state", f"a retry also clears: {abbreviate_list(also)}", named))
        is_one_task = len({one.task_id for one in tasks}) == 1
        if task.state == "failed" and is_one_task and _nothing_depends_on(run, task.task_id):
            offered.append(steps.skip(tasks))
    offered.sort(key=lambda step: step.kind == StepKind.LOGS)
    return replace(diagnosis, advice="\n".join(advice), evidence=evidence, steps=offered)


def retry(run: Run, tasks: Sequence[Subject], purpose: str) -> Step:
    """Return the step that clears these tasks. Its command names them if others have failed."""
    below = _below(run, tasks)
    # In a mapped group, a failed task below may belong to another instance of the group.
    blocked = [task for task in run.tasks_in("upstream_failed") if task.task_id not in below]
    failed = set(map(Subject.from_task, run.tasks_in("failed") + blocked))
    is_all = run.record.state not in OPEN_STATES and failed <= set(tasks)
    step = steps.retry(tasks, purpose, is_all)
    if is_all and len(tasks) > 1 and not _also_cleared(run, tasks):
        return replace(step, tasks=())  # The web UI, too, can clear these in one go.
    cut_off = _cut_off(run)
    below |= _below(run, cut_off)
    return replace(step, tasks=(*tasks, *(task for task in cut_off if task.task_id not in below)))


def _below(run: Run, tasks: Sequence[Subject]) -> set[str]:
    task_ids = {task.task_id for task in tasks}
    return {name for task_id in task_ids for name in run.downstream(task_id, set(run.definitions))}


def _cut_off(run: Run) -> list[Subject]:
    """Return the tasks that a stopped run has skipped. Left so, they would let it turn green."""
    return [Subject.from_task(task) for task in run.tasks if task.was_cut_off(run.record)]


def _also_cleared(run: Run, tasks: Sequence[Subject]) -> list[str]:
    """Return the other tasks that a retry clears, but for those that only wait for these."""
    cut_off = _cut_off(run)
    reached = _below(run, [*tasks, *cut_off]) | {task.task_id for task in cut_off}
    reached -= {task.task_id for task in tasks}
    acted = {task.task_id for task in run.tasks if task.state not in (None, "upstream_failed")}
    return sorted(reached & acted)


def _nothing_depends_on(run: Run, task_id: str) -> bool:
    """Return whether no task follows this one, in its own DAG or another. In doubt, one does."""
    definition = run.definitions.get(task_id)
    if not definition or definition.downstream_task_ids or definition.depends_on_past:
        return False
    starts_a_dag = "trigger_dag_id" in (definition.template_fields or [])
    return not (starts_a_dag or _cut_off(run) or run.subject.dag_id in run.deployment.awaited)
