"""How long a run and its tasks usually take, going by the successful runs before it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import cached_property
from statistics import median

from dagship.client.airflow import Listing
from dagship.client.records import DagRun, TaskInstance
from dagship.why.facts import phases
from dagship.why.facts.deployment import Deployment
from dagship.why.model.timeline import WAITING, Phase

MOST_RUNS = 20
FEWEST_RUNS = 3
LEAST_DELAY = 10  # in seconds; a scheduler's loop and a worker's start vary by nearly that much


def begin(run: DagRun) -> datetime:
    """Return when a run was last free to go. A backfill's run waits its turn by design."""
    created = (run.start_date if run.run_type == "backfill" else None) or run.queued_at
    return max(filter(None, [created or run.start_date, run.logical_date, run.run_after]))


def successes(deployment: Deployment, dag_id: str, until: datetime | None) -> Listing[DagRun]:
    return deployment.api.runs(dag_id, state="success", end_date_lte=until, order_by="-end_date")


def typical(samples: Sequence[float]) -> float | None:
    return median(samples) if len(samples) >= FEWEST_RUNS else None


def margin(samples: Sequence[float]) -> float:
    """Return the delay that is still usual. A few slow runs among the samples don't widen it."""
    if (middle := typical(samples)) is None:
        return LEAST_DELAY
    share = 0.25 if len(samples) >= MOST_RUNS / 2 else 0.5
    return max(LEAST_DELAY, share * middle, 7 * median(abs(it - middle) for it in samples))


@dataclass
class Usual:
    deployment: Deployment
    run: DagRun
    known: list[DagRun] | None = None  # the DAG's successful runs, if the caller has them
    _instances: dict[str, list[TaskInstance]] = field(default_factory=dict)

    @cached_property
    def runs(self) -> dict[str, DagRun]:
        """The runs to compare with, the latest first: those of its own type, if they are enough."""
        own, end = self.run, self.run.end_date or datetime.now(timezone.utc)
        listed = self.known or successes(self.deployment, own.dag_id, end).first(2 * MOST_RUNS)
        others = [it for it in listed if it.run_id != own.run_id and it.end_date]
        others = [it for it in others if begin(it) < (it.end_date or end) <= end][: 2 * MOST_RUNS]
        alike = [it for it in others if it.run_type == self.run.run_type]
        chosen = (alike if alike[FEWEST_RUNS - 1 :] else others)[:MOST_RUNS]
        return {it.run_id: it for it in chosen if not self.deployment.was_partly_redone(it)}

    def lengths(self, until: TaskInstance | None = None) -> list[float]:
        """Return the seconds that each of those runs took, or took until a task had ended."""
        ended: Sequence[DagRun | TaskInstance] = [*self.runs.values()]
        if until:
            ended = self.instances(until)
        spans = ((begin(self.runs[it.run_id]), it.end_date) for it in ended)
        return [(end - start).total_seconds() for start, end in spans if end and end > start]

    def instances(self, task: TaskInstance) -> list[TaskInstance]:
        """Return the task's instance in each of those runs, the latest first."""
        if task.name not in self._instances:
            latest = max(filter(None, (it.end_date for it in self.runs.values())), default=None)
            filters = {"task_id": task.task_id, "state": "success", "end_date_lte": latest}
            found: dict[str, TaskInstance] = {}
            # A mapped task may have had fewer instances before.
            for index in dict.fromkeys([task.map_index, None]) if latest else ():
                listed = self.deployment.some_tasks(
                    task.dag_id, 2 * MOST_RUNS, map_index=index, order_by="-end_date", **filters
                )
                found = found or {it.run_id: it for it in listed if it.run_id in self.runs}
                if found or task.map_index < 0:
                    break
            self._instances[task.name] = list(found.values())
        return self._instances[task.name]

    def phases(
        self, task: TaskInstance, after: TaskInstance | None, defers: bool
    ) -> dict[Phase, float]:
        """Return the usual seconds of each phase of a task that follows another, or nothing."""
        ready = {name: run.start_date for name, run in self.runs.items()}
        ready |= {it.run_id: it.end_date for it in self.instances(after)} if after else {}
        marks = self.deployment.marks(task, order_by="-when") if defers else []
        samples = []
        for earlier in self.instances(task):
            times = (ready[earlier.run_id], earlier.scheduled_when, earlier.start_date)
            if earlier.end_date and any(times):
                key = (earlier.run_id, earlier.try_number)
                own = [mark for mark in marks if (mark.run_id, mark.try_number) == key]
                spans = phases.split(earlier, min(filter(None, times)), earlier.end_date, own)
                took = {it: sum((b - a).total_seconds() for a, b in spans[it]) for it in spans}
                if earlier.try_number > 1:
                    took[Phase.RETRY] = took.pop(Phase.SCHEDULER, 0)
                waited = sum(took.get(it, 0) for it in WAITING)
                samples.append(took | dict.fromkeys(WAITING, waited))
        if len(samples) < FEWEST_RUNS:
            return {}
        return {phase: median(each.get(phase, 0) for each in samples) for phase in Phase}

    @cached_property
    def spans(self) -> dict[str, float]:
        """The seconds from each task's being ready to its end, in the run of median length."""
        if len(self.runs) < FEWEST_RUNS:
            return {}
        by_length = sorted(zip(self.lengths(), self.runs, strict=True))
        model = self.runs[by_length[len(by_length) // 2][1]]
        ends: dict[str, datetime] = {}
        for task in self.deployment.api.tasks_of(model):
            if task.end_date:
                ends[task.task_id] = max(task.end_date, ends.get(task.task_id, task.end_date))
        parents = self.deployment.parents(model.dag_id)

        def ready(name: str) -> datetime:
            above = (ends[it] for it in parents.get(name, ()) if it in ends)
            return max([begin(model), *above])

        return {name: max((end - ready(name)).total_seconds(), 0) for name, end in ends.items()}
