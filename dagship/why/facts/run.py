"""What the REST API tells of one run, and of its tasks' latest tries."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial

from dagship.client import tasklog
from dagship.client.airflow import READERS
from dagship.client.api import ApiError, Unreachable
from dagship.client.records import DagDetails, DagRun, EventLog, TaskDefinition, TaskInstance
from dagship.why.facts.deployment import Deployment
from dagship.why.facts.usual import Usual
from dagship.why.log.attempt import Attempt, attempts
from dagship.why.model import Subject
from dagship.why.reasons import table

EVENTS = [
    *("state mismatch", "heartbeat timeout", "fail task"),
    *("stuck in queued reschedule", "stuck in queued tries exceeded"),
    *("patch_task_instance", "patch_dag_run"),
]


@dataclass
class Run:
    deployment: Deployment
    record: DagRun
    _choices: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    _sources: dict[int, str] = field(default_factory=dict)

    @property
    def subject(self) -> Subject:
        return Subject.from_run(self.record)

    @cached_property
    def reasons(self) -> table.Table:
        """The reasons that a failure in this run can have."""
        every = self.deployment.reasons
        ruled_out = self.record.logical_date and "no-logical-date"
        return replace(every, rows=[row for row in every.rows if row[0] != ruled_out])

    @cached_property
    def dag(self) -> DagDetails:
        return self.deployment.api.dag(self.record.dag_id)

    @cached_property
    def tasks(self) -> list[TaskInstance]:
        tasks = self.deployment.api.tasks_of(self.record)
        return sorted(tasks, key=lambda task: (task.task_id, task.map_index))

    def tasks_in(self, *states: str | None) -> list[TaskInstance]:
        return [task for task in self.tasks if task.state in states]

    def instance(self, subject: Subject) -> TaskInstance:
        wanted = (subject.task_id, subject.map_index)
        same = (task for task in self.tasks if (task.task_id, task.map_index) == wanted)
        return min(same, key=lambda task: task.state == "success")  # A loop has one an iteration.

    @property
    def definitions(self) -> dict[str, TaskDefinition]:
        return self.deployment.definitions(self.record.dag_id)

    @cached_property
    def usual(self) -> Usual:
        return Usual(self.deployment, self.record)

    def children(self, task_id: str) -> list[str]:
        """Return the tasks that directly follow a task."""
        definition = self.definitions.get(task_id)
        return (definition.downstream_task_ids or []) if definition else []

    def downstream(self, task_id: str, among: set[str]) -> list[str]:
        """Return those of `among` that are reached from a task without leaving `among`."""
        reached, left = [task_id], among - {task_id}
        for current in reached:
            reached += (new := sorted(left.intersection(self.children(current))))
            left.difference_update(new)
        return reached[1:]

    def parents(self, task_id: str) -> list[str]:
        """Return the tasks that directly precede a task."""
        return self.deployment.parents(self.record.dag_id).get(task_id, [])

    def choice(self, task: TaskInstance) -> dict[str, list[str]]:
        """Return the tasks that a branch has "followed", or that a short circuit has "skipped"."""
        if task.name not in self._choices:
            read = partial(self.deployment.api.xcom, task, "skipmixin_key")
            self._choices[task.name] = self.deployment.if_permitted(read, {}) or {}
        return self._choices[task.name]

    @cached_property
    def events(self) -> list[EventLog]:
        ids = {"dag_id": self.record.dag_id, "run_id": self.record.run_id}
        events = self.deployment.api.events(included_events=EVENTS, order_by="when", **ids)
        return self.deployment.if_permitted(events.all, [])

    def event(self, task: TaskInstance, name: str) -> EventLog | None:
        """Return the last event of that name about the task's present try."""
        wanted = (name, task.task_id, task.map_index, task.try_number)
        about = (
            event
            for event in reversed(self.events)
            if (event.event, event.task_id, event.map_index, event.try_number) == wanted
        )
        return next(about, None)

    def dag_source(self, task: TaskInstance) -> str:
        """Return the DAG's file, in the version that the task ran."""
        if not task.dag_version:
            return ""
        version = task.dag_version.version_number
        if version not in self._sources:
            read = partial(self.deployment.api.source, task.dag_id, version)
            self._sources[version] = self.deployment.if_permitted(read, "")
        return self._sources[version]

    def latest_try(self, task: TaskInstance) -> "TaskTry":
        records = tasklog.entries(self.deployment.api, task, task.try_number)
        try:
            *_, log = attempts(records if task.try_number else [])
        except (ApiError, Unreachable) as error:
            status = error.status if isinstance(error, ApiError) else None
            return TaskTry(self, task, Attempt(), str(error), status)
        return TaskTry(self, task, log)

    def latest_tries(self, tasks: list[TaskInstance]) -> list["TaskTry"]:
        with ThreadPoolExecutor(READERS) as readers:
            return list(readers.map(self.latest_try, tasks))


@dataclass(frozen=True)
class TaskTry:
    """A task's latest try, with its log or the error of the request for it."""

    run: Run
    task: TaskInstance
    log: Attempt
    fetch_error: str = ""
    fetch_status: int | None = None

    def event(self, name: str) -> EventLog | None:
        return self.run.event(self.task, name)


def marks_success(event: EventLog, task: TaskInstance) -> bool:
    """Return whether somebody marked the task's run as a success after the task had failed."""
    wanted = ("patch_dag_run", task.dag_id, task.run_id)
    return (
        (event.event, event.dag_id, event.run_id) == wanted
        and json.loads(event.extra or "{}").get("state") == "success"
        and in_order(task.end_date, event.when)
    )


def in_order(first: datetime | None, second: datetime | None) -> bool:
    return not (first and second) or first <= second
