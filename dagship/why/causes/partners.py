"""A task that waits for another DAG, and whether that wait can end."""

import difflib
from contextlib import suppress
from datetime import datetime, timedelta

from dagship import links
from dagship.client.api import ApiError
from dagship.client.records import (
    FAILED_STATES,
    OPEN_STATES,
    BackfillRequest,
    DagDetails,
    DagRun,
    TaskInstance,
)
from dagship.why.facts import Run
from dagship.why.model import Cause, Diagnosis, Quote, Subject, steps
from dagship.wording import format_time

MOST_STARTERS = 20
_POKE_TIME = timedelta(seconds=1)


def of_task(run: Run, task: TaskInstance, checked: datetime | None) -> Diagnosis | None:
    """Return the state of what a sensor or a trigger waits for. It has last looked at `checked`."""
    api = run.deployment.api
    if not (awaited := links.awaited_by(api, task)):
        child = links.child_of(api, task) if links.awaits_child(api, task) else None
        if not child:
            return None
        return _in_run(run, links.Awaited(child.dag_id), api.dag(child.dag_id), child)
    dag = api.find_dag(awaited.dag_id)
    if not dag or dag.is_stale:
        return _misnamed(awaited, awaited.dag_id, "no file defines", run.deployment.dag_ids)
    defined = run.deployment.definitions(dag.dag_id)
    for name in awaited.task_ids if defined else ():
        if name not in defined:
            return _misnamed(awaited, name, f"{dag.dag_id} has no task", set(defined))
    found = [
        _in_run(run, awaited, dag, other, checked if len(awaited.dates) == 1 else None)
        if (other := api.run_at(dag.dag_id, date))
        else _no_run(run, awaited, dag, date)
        for date in awaited.dates
    ]
    if found:
        return min(found, key=lambda one: one.action == "wait")
    if dag.is_paused:
        return _paused(awaited, dag)
    summary = f"is waiting for {awaited}, for a date that neither the API nor its log shows"
    advice = f"It goes on only if {dag.dag_id} gets a successful run with exactly that date."
    return Diagnosis(
        Cause.WAITING, summary, "check", advice, [], [steps.why("That DAG", dag.dag_id)]
    )


def with_partner(found: Diagnosis, run: Run, task: TaskInstance) -> Diagnosis:
    """Return a failed sensor's or trigger's diagnosis, with the other run as that is now."""
    api, others = run.deployment.api, list[DagRun | None]()
    fields = getattr(run.definitions.get(task.task_id), "template_fields", None) or ()
    with suppress(ApiError):
        if links.SENSOR in fields and (awaited := links.awaited_by(api, task)):
            others = awaited.runs(api)
        elif links.TRIGGER in fields:
            others = [links.child_of(api, task)]
    if not (other := min(filter(None, others), key=lambda it: it.state == "success", default=None)):
        return found
    text = f"{other.dag_id} {other.run_id}, whose state is now {other.state}"
    ask = [] if other.state == "success" else [steps.why("That run", other.dag_id, other.run_id)]
    return found.extended(
        evidence=[Quote("other run", text, (Subject.from_run(other),))], steps=ask
    )


def _in_run(
    run: Run,
    awaited: links.Awaited,
    dag: DagDetails,
    other: DagRun,
    checked: datetime | None = None,
) -> Diagnosis:
    states = {other.state}
    if awaited.task_ids or awaited.group:
        tasks = awaited.among(run.deployment.api, run.deployment.api.tasks_of(other))
        states = {it.state or "not started" for it in tasks}
    state = ", ".join(sorted(states)) or "absent"
    evidence = [Quote("waits for", f"{other.run_id} ({state})", (Subject.from_run(other),))]
    ask = [steps.why("That run", other.dag_id, other.run_id)]
    if states & {*FAILED_STATES, "skipped"} or (not other.is_open and states != {"success"}):
        summary = f"is waiting for {awaited}, which has ended as {state}"
        advice = "Repair that run, and this task goes on. With failed_states it would fail at once."
        return Diagnosis(Cause.ENDLESS_WAIT, summary, "fix", advice, evidence, ask)
    if checked and other.end_date and other.end_date < checked - _POKE_TIME:
        summary = f"is waiting for {awaited}, which had succeeded before its last check"
        advice = "It waits for another state than that one, so check its allowed_states."
        return Diagnosis(Cause.ENDLESS_WAIT, summary, "fix", advice, evidence)
    if dag.is_paused and states != {"success"}:
        return _paused(awaited, dag).extended(evidence=evidence)
    advice = "It goes on by itself at its next check after that has succeeded."
    return Diagnosis(Cause.WAITING, f"is waiting for {awaited}", "wait", advice, evidence, ask)


def _no_run(run: Run, awaited: links.Awaited, dag: DagDetails, date: datetime) -> Diagnosis:
    waits = f"is waiting for {awaited} at {format_time(date)}"
    start = [steps.trigger(dag.dag_id, "Run that date", date.isoformat().replace("+00:00", "Z"))]
    start[:0] = [steps.unpause(dag.dag_id)] if dag.is_paused else []
    coming = dag.next_dagrun_logical_date
    if not coming and (starter := _starter(run, dag.dag_id)) and not dag.is_paused:
        advice = f"{starter} triggers {dag.dag_id}. The wait ends only if it gives that very date."
        return Diagnosis(
            Cause.WAITING, waits, "check", advice, [], [steps.why("That DAG", starter)]
        )
    if not coming:
        summary = f"{waits}, but {dag.dag_id} has no run for that date and no schedule to make one"
        advice = (
            "The wait won't end unless somebody starts a run with exactly that logical date. To "
            "follow a DAG whenever it runs, schedule on an asset that it updates."
        )
        return Diagnosis(Cause.ENDLESS_WAIT, summary, "fix", advice, [], start)
    if coming <= date:
        if dag.is_paused:
            return _paused(awaited, dag)
        advice = f"{dag.dag_id} has yet to reach that date. Its next is {format_time(coming)}."
        ask = [steps.why("That DAG", dag.dag_id)]
        return Diagnosis(Cause.WAITING, waits, "wait", advice, [], ask)
    own, api = run.record.logical_date or date, run.deployment.api
    before = api.runs(dag.dag_id, logical_date_lte=own, order_by="-logical_date").first(10)
    nearest = next((it.logical_date for it in before if it.stands_for_a_period), None) or coming
    is_due = nearest.timetz() == date.timetz()
    with suppress(ApiError):  # Only a user who may backfill can ask the DAG's timetable.
        is_due = bool(api.plan_backfill(BackfillRequest(dag.dag_id, date, date, "completed", 1)))
    evidence = [Quote("schedule", f"{dag.dag_id}: {dag.timetable_summary}")]
    evidence += [Quote("state", f"{dag.dag_id} is paused too")] if dag.is_paused else []
    if is_due:
        summary = f"{waits}, but the schedule of {dag.dag_id} has passed that date without a run"
        advice = "The scheduler doesn't go back, so the wait won't end until that date is run."
        return Diagnosis(Cause.ENDLESS_WAIT, summary, "fix", advice, evidence, start)
    summary = f"{waits}, but {dag.dag_id} runs at other times, such as {format_time(nearest)}"
    advice = f"The wait won't end. For that run, give the sensor {_delta(own - nearest)}."
    return Diagnosis(Cause.ENDLESS_WAIT, summary, "fix", advice, evidence)


def _starter(run: Run, dag_id: str) -> str | None:
    """Return a DAG that has triggered this one's latest run, or is going and names it."""
    api = run.deployment.api
    for latest in api.runs(dag_id, order_by="-run_after").first(1):
        if parent := links.parent_of(api, latest):
            return parent.dag_id
    for name in sorted({it.dag_id for it in api.runs(state=OPEN_STATES).first(MOST_STARTERS)}):
        fields = (it.template_fields or () for it in run.deployment.definitions(name).values())
        if any(links.TRIGGER in each for each in fields) and dag_id in api.source(name):
            return name
    return None


def _delta(lag: timedelta) -> str:
    seconds = int(lag.total_seconds())
    sizes = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
    unit = next(unit for unit, size in sizes.items() if seconds % size == 0)
    return f"execution_delta=timedelta({unit}={seconds // sizes[unit]})"


def _paused(awaited: links.Awaited, dag: DagDetails) -> Diagnosis:
    summary = f"is waiting for {awaited}, but {dag.dag_id} is paused"
    advice = "The wait won't end while it is. Find out why it was paused, and unpause it."
    return Diagnosis(Cause.ENDLESS_WAIT, summary, "fix", advice, [], [steps.unpause(dag.dag_id)])


def _misnamed(awaited: links.Awaited, name: str, lack: str, known: set[str]) -> Diagnosis:
    close = "".join(f" Did you mean {it}?" for it in difflib.get_close_matches(name, known, n=1))
    summary = f"is waiting for {awaited}, but {lack} {name}"
    return Diagnosis(Cause.ENDLESS_WAIT, summary, "fix", f"Correct the sensor's argument.{close}")
