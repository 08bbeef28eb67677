"""A task that waits for something other than a slot."""

import re
from functools import partial

from dagship.backports import from_iso
from dagship.client.records import FINISHED_STATES, TaskInstance
from dagship.why.causes import health, partners
from dagship.why.causes.context import last_output
from dagship.why.causes.limits import unmet_dependencies
from dagship.why.facts import Run, TaskTry
from dagship.why.model import Cause, Diagnosis, Quote, Subject, steps
from dagship.wording import LISTED, abbreviate_list, format_duration, format_time, seconds_since

_CALLABLE = re.compile(r"Poking callable: <function (?:\S+\.)?(\S+) at 0x\w+>.*")
_PARKED = {
    "running": "is waiting for its condition",
    "deferred": "is waiting for its trigger to fire",
    "up_for_reschedule": "is waiting for its next poke",
    "awaiting_input": "is waiting for a person's answer, under Required Actions in the web UI",
}


def depends_on_past(run: Run, task: TaskInstance) -> Diagnosis | None:
    definition = run.definitions.get(task.task_id)
    if not (definition and definition.depends_on_past):
        return None
    if not (reason := unmet_dependencies(run, task).get("Previous Dagrun State")):
        return None
    until = run.record.logical_date or run.record.run_after
    earlier = run.deployment.api.runs(task.dag_id, logical_date_lte=until, order_by="-logical_date")
    others = (other for other in earlier.first(2) if other.run_id != task.run_id)
    before = next(others, None)
    evidence = [Quote("state", reason)]
    if before:
        named = (Subject.from_run(before),)
        evidence.append(Quote("held by", f"{before.run_id} ({before.state})", named))
    return Diagnosis(
        Cause.DEPENDS_ON_PAST,
        "waits for its own success in the run before",
        "wait" if before and before.state != "failed" else "fix",
        "It starts by itself once that has succeeded, or has been skipped.",
        evidence,
        [steps.why("That run", task.dag_id, before.run_id)] if before else [],
    )


def upstream(run: Run, task: TaskInstance) -> Diagnosis | None:
    """Return the diagnosis of a task that waits for the tasks above it."""
    parents = run.parents(task.task_id)
    above = [t for t in run.tasks if t.task_id in parents and t.state not in FINISHED_STATES]
    if task.state or not above:
        return None
    names = abbreviate_list(f"{t.name} ({t.state or 'not started'})" for t in above)
    return Diagnosis(
        Cause.WAITING,
        f"is waiting for {names}",
        "wait",
        "It starts by itself once the tasks above it have ended as its trigger rule requires.",
        [Quote("held by", names, tuple(map(Subject.from_task, above[:LISTED])))],
    )


def parked(latest: TaskTry) -> Diagnosis | None:
    """Return the diagnosis of a sensor, or of a task that waits for a trigger or a person."""
    task, state = latest.task, str(latest.task.state)
    if state == "deferred" and (down := health.component_down(latest.run.deployment, "triggerer")):
        return down
    summary, evidence = _PARKED[state], [Quote("state", state)]
    if trigger := task.trigger:
        since = format_time(trigger.created_date)
        evidence.append(Quote("trigger", f"{trigger.classpath}, since {since}"))
    last = latest.log.checks[-1][0] if latest.log.checks else ""
    if called := _CALLABLE.match(last):
        summary = f"is waiting for {called[1]}() to return true"
    elif last:
        summary += f": {last}"
    if state in ("running", "up_for_reschedule"):
        evidence += _next_check(list(latest.log.checks))
    evidence += [quote for quote in last_output(latest.log)[-2:] if quote.text != last]
    slot = "It holds a worker's slot" if state == "running" else "It holds no worker"
    advice = f"{slot} meanwhile, and goes on by itself."
    logs = steps.logs(Subject.from_task(task))
    time = latest.log.checks[-1][1] if latest.log.checks else ""
    ask = partial(partners.of_task, latest.run, task, from_iso(time) if time else None)
    if partner := latest.run.deployment.if_permitted(ask, None):
        return partner.extended(f"{slot} meanwhile.", evidence, [logs])
    return Diagnosis(Cause.WAITING, summary, "wait", advice, evidence, [logs])


def _next_check(checks: list[tuple[str, str]]) -> list[Quote]:
    """Return when the sensor looks again, going by its log, since the API does not say."""
    # A sensor may log several lines for one check, and its lines may hold times or addresses.
    times = [from_iso(time) for text, time in checks if time and text[:16] == checks[-1][0][:16]]
    if not times:
        return []
    ago = seconds_since(times[-1])
    due = "one poke_interval after that"
    if len(times) > 1:
        left = seconds_since(times[-2]) - 2 * ago
        due = f"in about {format_duration(left)}" if left > 0 else "due now"
    return [Quote("checks", f"the last was {format_duration(ago)} ago, and the next is {due}")]


def future_date(run: Run) -> Diagnosis | None:
    dates = {"logical date": run.record.logical_date, "run_after": run.record.run_after}
    for name, date in dates.items():
        if date and seconds_since(date) < -1:
            return Diagnosis(
                Cause.FUTURE_DATE,
                f"the run's {name} is in the future, and no task starts before it",
                "wait",
                "To run now, trigger a run with no logical date, or with one in the past.",
                [Quote("state", f"{name} {format_time(date)}")],
            )
    return None
