"""A run's critical path: the chain of tasks, through other DAGs too, that has decided its end."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from functools import partial
from graphlib import TopologicalSorter

from dagship import links
from dagship.client.airflow import READERS
from dagship.client.api import ApiError
from dagship.client.records import FINISHED_STATES, DagRun, RunKey, TaskInstance
from dagship.why.facts import holders, phases, usual
from dagship.why.facts.run import Run
from dagship.why.model import Subject
from dagship.why.model.timeline import Phase, Stretch, Timeline

MOST_COMPARED = 12  # of a path's tasks, the longest first; each costs a request or two
MOST_DAGS = 6
NOTABLE = 3  # seconds
_LAG = timedelta(minutes=1)  # A run that ends later than this after its last task was marked.


@dataclass(frozen=True)
class _Leg:
    """One task on the path, from the end of the task before it."""

    task: TaskInstance
    after: TaskInstance | None
    ready: datetime
    end: datetime


def timeline(
    run: Run, until: list[TaskInstance] | None = None, seen: frozenset[Subject] = frozenset()
) -> Timeline | None:
    """Return the path to the run's end, or to that of some of its tasks. `seen` led to this run."""
    if run.subject in seen or len(seen) >= MOST_DAGS:
        return None
    now, seen, record = datetime.now(timezone.utc), seen | {run.subject}, run.record
    began = _begin(run)
    is_open = record.is_open and not (until and all(it.state in FINISHED_STATES for it in until))
    if is_open:
        last, left = _frontier(run, now)
        end, until = now + timedelta(seconds=left), None
    else:
        ended = [it for it in until or run.tasks if it.end_date]
        last = max(ended, key=lambda it: it.end_date or now, default=None)
        end = (last and last.end_date) or began
        if not until and record.end_date and end < record.end_date < end + _LAG:
            end = record.end_date
    if min(end, now) <= began:
        return None
    started = max(record.start_date or now, began)
    legs = _path(run, last, started, now) if last and record.start_date else []
    longest = sorted(legs, key=lambda leg: leg.ready - leg.end)[:MOST_COMPARED]
    samples = run.usual.lengths(last if until else None)
    typical = usual.typical(samples)
    with ThreadPoolExecutor(READERS) as readers:
        parts = readers.map(lambda leg: [*_stretches(run, leg, leg in longest, seen)], legs)
        stretches = [*_before_start(run, began, started), *(it for part in parts for it in part)]
    late_by = 0 if typical is None else (end - began).total_seconds() - typical
    subject, margin = (
        Subject.from_task(last) if until and last else run.subject,
        usual.margin(samples),
    )
    if before := _starter(run, seen):
        stretches[:0] = before.stretches
        late_by, margin = late_by + before.late_by, max(margin, before.margin)
    return Timeline(subject, stretches, began, end, is_open, len(samples), typical, late_by, margin)


def _begin(run: Run) -> datetime:
    """Return when the run was due, unless it has been cleared since or its DAG was catching up."""
    record, api, created = run.record, run.deployment.api, usual.begin(run.record)
    due = record.run_after
    if record.run_type not in ("scheduled", "asset_triggered") or _seconds(due, created) < NOTABLE:
        return created
    retried = [it for it in run.tasks if it.try_number > 1][:1]
    tries = [*run.tasks, *(one for it in retried for one in api.tries(it))]
    before = api.runs(record.dag_id, run_after_lte=due, order_by="-run_after").first(2)
    earlier = [it for it in before if it.run_id != record.run_id and it.queued_at]
    is_behind = not earlier or usual.begin(earlier[0]) > due
    was_cleared = any(it.start_date and it.start_date < created for it in tries)
    return created if is_behind or was_cleared else due


def _frontier(run: Run, now: datetime) -> tuple[TaskInstance | None, float]:
    """Return the unfinished task with the most work ahead of it, and the seconds of that work."""
    spans, parents = run.usual.spans, run.deployment.parents(run.record.dag_id)
    unfinished = [it for it in run.tasks if it.state not in FINISHED_STATES]
    names, below = {it.task_id for it in unfinished}, defaultdict[str, float](float)
    for name in reversed(list(TopologicalSorter(parents).static_order())):
        for parent in parents.get(name, ()) if name in names else ():
            below[parent] = max(below[parent], below[name] + spans.get(name, 0))
    ends = {it.task_id: it.end_date for it in sorted(run.tasks, key=lambda it: it.end_date or now)}

    def left(task: TaskInstance) -> tuple[float, float]:
        above = filter(None, (ends.get(it) for it in parents.get(task.task_id, ())))
        spent = _seconds(max([run.record.start_date or now, *above]), now)
        return max(spans.get(task.task_id, 0) - spent, 0) + below[task.task_id], spent

    going = [it for it in unfinished if it.state or names.isdisjoint(parents.get(it.task_id, ()))]
    if task := max(going, key=left, default=None):
        return task, left(task)[0]
    return max(run.tasks, key=lambda it: it.end_date or now, default=None), 0


def _path(run: Run, last: TaskInstance, started: datetime, now: datetime) -> list[_Leg]:
    parents, ended = run.deployment.parents(run.record.dag_id), defaultdict(list)
    for each in run.tasks_in(*FINISHED_STATES):
        if each.end_date and each.end_date > started:
            ended[each.task_id].append((each.end_date, each))
    legs: list[_Leg] = []
    task: TaskInstance | None = last
    while task:
        end = (task.state in FINISHED_STATES and task.end_date) or now
        own = (task.scheduled_when, task.start_date) if task.state else ()
        first = min((at for at in own if at and at > started), default=end)
        # Under a rule such as one_success, a parent that ended later has held nothing up.
        above = [it for name in parents.get(task.task_id, ()) for it in ended[name]]
        above = [(at, it) for at, it in above if at <= first]
        ready, after = max(above, key=lambda pair: pair[0], default=(started, None))
        legs.append(_Leg(task, after, ready, end))
        task = after
    return legs[::-1]


def _before_start(run: Run, began: datetime, started: datetime) -> Iterator[Stretch]:
    stretch = Stretch(run.subject, Phase.SCHEDULER, [(began, started)])
    waits = [_seconds(usual.begin(it), it.start_date) for it in run.usual.runs.values()]
    stretch = replace(stretch, usual=usual.typical(waits))
    if started > began:
        yield holders.of_run(stretch, run) if stretch.seconds >= NOTABLE else stretch


def _stretches(run: Run, leg: _Leg, is_long: bool, seen: frozenset[Subject]) -> Iterator[Stretch]:
    task, deployment = leg.task, run.deployment
    is_notable = _seconds(leg.ready, leg.end) >= NOTABLE
    failed: list[TaskInstance] = []
    if is_notable and task.try_number > 1:
        tries = deployment.if_permitted(partial(deployment.api.tries, task), None)
        failed = [it for it in tries or () if it.try_number < task.try_number]
        failed = [it for it in failed if it.end_date and it.end_date > leg.ready]
    marks = []
    if is_notable and phases.may_have_paused(task, leg.ready):
        marks = deployment.marks(task, run_id=task.run_id, try_number=task.try_number)
    spans = phases.split(task, leg.ready, leg.end, marks, failed)
    typical = run.usual.phases(task, leg.after, Phase.DEFERRED in spans) if is_long else {}
    for phase in spans:
        stretch = Stretch(Subject.from_task(task), phase, spans[phase], typical.get(phase))
        if not is_long or stretch.seconds < NOTABLE:
            yield replace(stretch, is_compared=is_long)
        elif phase in (Phase.LIMIT, Phase.WORKER):
            yield holders.of_task(stretch, run, task)
        elif phase in (Phase.SCHEDULER, Phase.RETRY):
            yield stretch
        else:
            yield from _with_partner(run, task, stretch, seen)


def _with_partner(
    run: Run, task: TaskInstance, stretch: Stretch, seen: frozenset[Subject]
) -> list[Stretch]:
    """Return a stretch, after the path in the other DAG if the task has waited for one."""
    api, others = run.deployment.api, list[DagRun | None]()
    with suppress(ApiError):
        if awaited := links.awaited_by(api, task):
            others = awaited.runs(api)
        elif links.awaits_child(api, task):
            others = [links.child_of(api, task)]
        start, end = stretch.spans[0][0], stretch.spans[-1][1]
        other = max(filter(None, others), key=lambda it: it.end_date or end, default=None)
        if other and (other.end_date or end) > start:
            partner = Run(run.deployment, other)
            tasks = awaited.among(api, partner.tasks) if awaited else []
            stretch = replace(stretch, waited_for=str(awaited or other.dag_id))
            if stretch.excess >= NOTABLE and (found := timeline(partner, tasks, seen)):
                return [*(replace(it, is_awaited=True) for it in found.stretches), stretch]
    return [stretch]


def _starter(run: Run, seen: frozenset[Subject]) -> Timeline | None:
    """Return the path to the task that has started this run, by an asset or a trigger."""
    api, record = run.deployment.api, run.record
    with suppress(ApiError):
        task = links.parent_of(api, record)
        if record.run_type == "asset_triggered":
            event = max(api.events_that_started(record), key=lambda it: it.id, default=None)
            if event and event.source_dag_id and event.source_run_id and event.source_task_id:
                source = RunKey(event.source_dag_id, event.source_run_id)
                task = api.task(source, event.source_task_id, event.source_map_index)
        # A task that waits for this run, or that has run again since, says nothing of its start.
        is_its_start = task and task.end_date and abs(task.end_date - _begin(run)) < _LAG
        if task and is_its_start and not links.awaits_child(api, task):
            return timeline(Run(run.deployment, api.run(task)), [task], seen)
    return None


def _seconds(start: datetime, end: datetime | None) -> float:
    return ((end or start) - start).total_seconds()
