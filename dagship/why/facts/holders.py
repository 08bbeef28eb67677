"""Which limit a task or a run had to wait for, and what held its slots.

Airflow records neither. A limit is named only if the tasks that the API shows had used it up.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone
from typing import TypeVar

from dagship.client.airflow import ALL
from dagship.client.records import DagRun, TaskInstance
from dagship.why.facts.run import Run
from dagship.why.model import Subject
from dagship.why.model.timeline import Phase, Stretch
from dagship.wording import LISTED, abbreviate_list

SAMPLES = 20  # of the moments in a wait
Holder = TypeVar("Holder", TaskInstance, DagRun)


def of_task(stretch: Stretch, run: Run, task: TaskInstance) -> Stretch:
    """Return a task's wait for a limit or a worker, with what is known of its cause."""
    if stretch.phase == Phase.WORKER:
        return _meanwhile(stretch, _active(stretch, run, task, queue=task.queue))
    others = [it for it in run.tasks if it is not task]
    if (pool := run.deployment.pools.get(task.pool)) and pool.slots > 0:
        in_pool = _active(stretch, run, task, pool=task.pool)
        if held := _holding(stretch, in_pool, pool.slots - task.pool_slots + 1, by_slots=True):
            taken = f"{pool.slots} of {pool.slots} slots" if task.pool_slots == 1 else "its slots"
            return _held(stretch, f"the pool {task.pool}", held, taken)
    if held := _holding(stretch, others, limit := run.dag.max_active_tasks):
        return _held(stretch, "max_active_tasks", held, f"max_active_tasks is {limit}")
    everywhere = _active(stretch, run, task)
    parallelism = run.deployment.setting("core", "parallelism") or ""
    if parallelism.isdecimal() and (held := _holding(stretch, everywhere, int(parallelism))):
        return _held(stretch, "a free worker", held, f"[core] parallelism is {parallelism}")
    candidates = [f"the pool {task.pool}"] if task.pool != "default_pool" else []
    candidates += ["max_active_tis"] if run.dag.has_task_concurrency_limits else []
    unknown = " or ".join([*candidates, "a free worker ([core] parallelism)"])
    return _meanwhile(replace(stretch, waited_for=f"a slot, most likely {unknown}"), everywhere)


def of_run(stretch: Stretch, run: Run) -> Stretch:
    """Return the wait before a run's start, as a limit's if other runs have held it up."""
    start, end = stretch.spans[0]
    api, limit = run.deployment.api, run.dag.max_active_runs or 0
    others = api.runs(run.record.dag_id, start_date_lte=end, end_date_gte=start).first()
    others += api.runs(run.record.dag_id, state="running").first()
    rivals = {it.run_id: it for it in others if it.run_type != "backfill"}
    if not (held := _holding(stretch, list(rivals.values()), limit)):
        return stretch
    stretch = replace(stretch, phase=Phase.LIMIT)
    return _held(stretch, "max_active_runs", held, f"max_active_runs is {limit}")


def _active(stretch: Stretch, run: Run, task: TaskInstance, **place: object) -> list[TaskInstance]:
    start, end = stretch.spans[0][0], stretch.spans[-1][1]
    ask = run.deployment.some_tasks
    found = ask(ALL, 100, start_date_lte=end, end_date_gte=start, order_by="-duration", **place)
    found += ask(ALL, 100, state=["running", "queued"], **place)
    return [it for it in {it.id: it for it in found}.values() if it.id != task.id]


def _holding(
    stretch: Stretch, candidates: Sequence[Holder], enough: int, by_slots: bool = False
) -> list[Holder]:
    """Return those that held a slot during the wait, if for most of it they held enough."""
    start, end = max(stretch.spans, key=lambda span: span[1] - span[0])
    moments = [start + (end - start) * (n + 0.5) / SAMPLES for n in range(SAMPLES)]
    held = [[it for it in candidates if _holds(it, moment)] for moment in moments]
    taken = (sum(getattr(it, "pool_slots", 1) if by_slots else 1 for it in each) for each in held)
    # A slot stands empty for a moment whenever it changes hands.
    if enough < 1 or sum(count >= enough for count in taken) < SAMPLES * 0.6:
        return []
    return list({id(it): it for each in held for it in each}.values())


def _holds(holder: TaskInstance | DagRun, moment: datetime) -> bool:
    start = holder.queued_when if isinstance(holder, TaskInstance) else holder.start_date
    end = datetime.now(timezone.utc) if holder.state in ("queued", "running") else holder.end_date
    return bool(start and end and start <= moment <= end)


def _held(stretch: Stretch, limit: str, holders: Sequence[Holder], detail: str) -> Stretch:
    named = _named(stretch, "held by", holders)
    return replace(named, waited_for=limit, note=f"{named.note} ({detail})")


def _meanwhile(stretch: Stretch, others: list[TaskInstance]) -> Stretch:
    running = _holding(stretch, others, 1)
    return _named(stretch, "running meanwhile:", running) if running else stretch


def _named(stretch: Stretch, words: str, holders: Sequence[Holder]) -> Stretch:
    def name(holder: TaskInstance | DagRun) -> str:
        if isinstance(holder, DagRun):
            return holder.run_id
        if (holder.dag_id, holder.run_id) == (stretch.subject.dag_id, stretch.subject.run_id):
            return holder.name
        backfill = " in a backfill" if holder.run_id.startswith("backfill__") else ""
        return f"{holder.dag_id}.{holder.name}{backfill}"

    named = {
        name(it): Subject.from_run(it) if isinstance(it, DagRun) else Subject.from_task(it)
        for it in holders
    }
    subjects = tuple(named.values())[:LISTED]
    return replace(stretch, note=f"{words} {abbreviate_list(named)}", subjects=subjects)
