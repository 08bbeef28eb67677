"""Splitting a task instance's time into phases, from timestamps that Airflow partly overwrites.

A deferral overwrites `scheduled_when` and `queued_when`, and each poke of a rescheduled sensor
overwrites `start_date` too. From Airflow 3.2, the audit log has each start and each deferral.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from dagship.client.records import EventLog, TaskInstance
from dagship.why.model.timeline import Phase

Spans = dict[Phase, list[tuple[datetime, datetime]]]
Turn = tuple[datetime | None, Phase]  # a moment, and the phase that begins at it

STARTED = "running"
MARKS = [STARTED, "deferred", "awaiting_input"]  # in the audit log
_PROMPT = timedelta(seconds=3)  # for the scheduler to see that a task is ready


def may_have_paused(task: TaskInstance, ready: datetime) -> bool:
    """Return whether a try's own timestamps may hide a deferral or earlier pokes."""
    scheduled = task.scheduled_when
    is_parked = task.state in (*MARKS[1:], "up_for_reschedule")
    if is_parked or not scheduled:
        return is_parked
    return scheduled - ready > _PROMPT or ready <= (task.start_date or scheduled) < scheduled


def split(
    task: TaskInstance,
    ready: datetime,
    end: datetime,
    marks: Sequence[EventLog] = (),
    failed_tries: Sequence[TaskInstance] = (),
) -> Spans:
    """Return the phases from the moment at which a task was ready until `end`."""
    turns: list[Turn] = []
    since, idle = ready, Phase.SCHEDULER
    for failed in failed_tries:
        for at, phase in _turns(failed, since, idle, []):
            turns.append((at, Phase.RETRY if phase == Phase.WORK else phase))
        since, idle = failed.end_date or since, Phase.RETRY
    turns += _turns(task, since, idle, marks)
    if task.state == "up_for_retry":
        turns = [(at, Phase.RETRY if phase == Phase.WORK else phase) for at, phase in turns]
    known = sorted(((at, it) for at, it in turns if at and at < end), key=lambda turn: turn[0])
    spans: Spans = defaultdict(list)
    for (start, phase), (stop, _) in pairwise([*known, (end, idle)]):
        if stop > start:
            spans[phase].append((start, stop))
    return dict(spans)


def _turns(
    task: TaskInstance, ready: datetime, idle: Phase, marks: Sequence[EventLog]
) -> list[Turn]:
    def recent(at: datetime | None) -> datetime | None:  # An older one is of an earlier try.
        return at if at and at >= ready else None

    scheduled, queued = recent(task.scheduled_when), recent(task.queued_when)
    starts = [mark.when for mark in marks if mark.event == STARTED and recent(mark.when)]
    pauses = [mark.when for mark in marks if mark.event != STARTED and recent(mark.when)]
    pauses = pauses or ([task.trigger.created_date] if task.trigger else [])
    first = min(filter(None, [*starts, recent(task.start_date)]), default=None)
    is_sensor = "Sensor" in (task.operator or "") or task.state == "up_for_reschedule"
    is_sensor |= len(starts) > 1 and not pauses
    busy = Phase.SENSING if is_sensor else Phase.WORK
    deferrals: list[Turn] = [(at, Phase.DEFERRED) for at in pauses]
    if not (first and scheduled and first < scheduled):
        if is_sensor and not starts and idle != Phase.RETRY and may_have_paused(task, ready):
            idle = Phase.SENSING
        waits: list[Turn] = [(ready, idle), (scheduled, Phase.LIMIT), (queued, Phase.WORKER)]
        return [*waits, (first, busy), *deferrals]
    # It has been scheduled again, so nothing tells what its first start had to wait for.
    turns: list[Turn] = [(ready, idle if idle == Phase.RETRY else Phase.LIMIT)]
    if not starts:
        return [*turns, (first, Phase.DEFERRED), (scheduled, Phase.LIMIT), (queued, busy)]
    if not pauses:
        return [*turns, (first, busy)]
    turns += [(scheduled, Phase.LIMIT), (queued, Phase.WORKER), *deferrals]
    return [*turns, *((at, busy) for at in starts)]
