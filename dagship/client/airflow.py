"""Airflow's REST API as named methods. Paths, paging and the versions' differences end here."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus
from itertools import islice
from typing import Any, Generic, TypeVar

import msgspec

from dagship.client.api import PAGE_SIZE, Api, ApiError, Json, Unreachable, path
from dagship.client.records import (
    COMPONENTS,
    Asset,
    AssetEvent,
    Backfill,
    BackfillRequest,
    Dag,
    DagDetails,
    DagRun,
    DagWarning,
    EventLog,
    Health,
    ImportErrorRecord,
    PlannedRun,
    Pool,
    RunKey,
    Snapshot,
    TaskDefinition,
    TaskInstance,
    XComKey,
)
from dagship.errors import CommandError

Item = TypeVar("Item")
ALL = "~"  # in the place of a DAG's id or a run's
READERS = 4  # requests at once


def run_path(run: RunKey) -> str:
    """Return the path of a run, or of a task instance's run."""
    return path("dags", run.dag_id, "dagRuns", run.run_id)


def task_path(task: TaskInstance) -> str:
    return f"{run_path(task)}/{path('taskInstances', task.task_id)}"


class Listing(Generic[Item]):
    """A collection of records, which is read page by page and only on demand."""

    def __init__(self, api: Api, where: str, key: str, kind: type[Item], filters: Json) -> None:
        self._api, self._where, self._key, self._kind = api, where, key, kind
        given = {name: value for name, value in filters.items() if value is not None}
        self._filters = msgspec.to_builtins(given)
        self.total = 0  # known once a page has been read

    def first(self, limit: int = PAGE_SIZE, offset: int = 0) -> list[Item]:
        page = self._api.get(self._where, limit=limit, offset=offset, **self._filters)
        self.total = page["total_entries"]
        return [_decode(item, self._kind) for item in page[self._key]]

    def pages(self, size: int = PAGE_SIZE) -> Iterator[list[Item]]:
        read = 0
        while page := self.first(size, read):
            yield page
            if (read := read + len(page)) >= self.total:
                return

    def all(self) -> list[Item]:
        return [item for page in self.pages() for item in page]

    def at_least(self, count: int) -> list[Item]:
        return [item for page in islice(self.pages(), count // PAGE_SIZE + 1) for item in page]

    def count(self) -> int:
        self.first(1)
        return self.total


class AirflowClient(Api):
    """A running Airflow. `filters` are the query parameters of Airflow's API reference."""

    # Airflow as a whole

    def version(self) -> str:
        return str(self.get("version")["version"])

    def health(self) -> Health:
        report = self.get_without_login("monitor/health")
        states = {name: report.get(name, {}) for name in COMPONENTS}
        beats = {name: states[name].get(f"latest_{name}_heartbeat") for name in states}
        has_database = report.get("metadatabase", {}).get("status") == "healthy"
        # Airflow 3.4 reports a triggerer that has shut down as it does one that has never run.
        is_unclear = has_database and states["triggerer"].get("status") == "unhealthy"
        has_triggerer = beats["triggerer"] or (is_unclear and self._may_have_had_triggerer())
        fields = {
            "has_database": has_database,
            "healthy": [name for name in states if states[name].get("status") == "healthy"],
            "heartbeats": beats,
            "expected": [name for name in states if has_triggerer or name != "triggerer"],
        }
        return _decode(fields, Health)

    def _may_have_had_triggerer(self) -> bool:
        with suppress(CommandError):  # The login may fail, or lack the right to list jobs.
            return bool(self.get("jobs", job_type="TriggererJob", limit=1)["total_entries"])
        return True

    def config(self) -> dict[tuple[str, str], str]:
        """Return the API server's settings, which it shows only if [api] expose_config is on."""
        return {
            (section["name"], option["key"]): str(option["value"])
            for section in self.get("config")["sections"]
            for option in section["options"]
        }

    def events(self, **filters: object) -> Listing[EventLog]:
        return Listing(self, "eventLogs", "event_logs", EventLog, filters)

    def asset_events(self, **filters: object) -> Listing[AssetEvent]:
        return Listing(self, "assets/events", "asset_events", AssetEvent, filters)

    def assets(self) -> Listing[Asset]:
        return Listing(self, "assets", "assets", Asset, {})

    def pools(self) -> dict[str, Pool]:
        return {pool.name: pool for pool in Listing(self, "pools", "pools", Pool, {}).all()}

    def has(self, kind: str, name: str) -> bool:
        """Return whether the database has a "pool", a "connection" or a "variable"."""
        return bool(self.find(path(f"{kind}s", name)))

    def save_pools(self, pools: Iterable[Pool]) -> None:
        """Create or update these pools, and leave any others alone."""
        entities = [{"name": p.name, "slots": p.slots, "description": p.description} for p in pools]
        action = {"action": "create", "action_on_existence": "overwrite", "entities": entities}
        if entities and (errors := self.patch("pools", {"actions": [action]})["create"]["errors"]):
            raise CommandError(f"Airflow refused the project's pools: {errors}")

    # DAGs

    def dags(self, **filters: object) -> Listing[Dag]:
        return Listing(self, "dags", "dags", Dag, filters)

    def find_dag(self, dag_id: str) -> DagDetails | None:
        found = self.find(path("dags", dag_id, "details"))
        return _decode(found, DagDetails) if found else None

    def dag(self, dag_id: str) -> DagDetails:
        return _decode(self.get(path("dags", dag_id, "details")), DagDetails)

    def is_paused(self, dag_id: str) -> bool:
        return bool(self.get(path("dags", dag_id))["is_paused"])

    def set_paused(self, dag_id: str, is_paused: bool) -> None:
        self.patch(path("dags", dag_id), {"is_paused": is_paused})

    def definitions(self, dag_id: str) -> dict[str, TaskDefinition]:
        tasks = _decode(self.get(path("dags", dag_id, "tasks"))["tasks"], list[TaskDefinition])
        return {task.task_id: task for task in tasks}

    def source(self, dag_id: str, version: int | None = None) -> str:
        """Return the text of a DAG's file, by default in its latest version."""
        which = {"version_number": version} if version else {}
        return str(self.get(path("dagSources", dag_id), **which)["content"] or "")

    def parse_first(self, dag: Dag) -> None:
        """Put a DAG's file at the head of the DAG processor's queue, unless it is there."""
        with suppress(ApiError):
            self.request("PUT", path("parseDagFile", dag.file_token))

    def warnings(self, dag_id: str | None = None) -> list[DagWarning]:
        return Listing(self, "dagWarnings", "dag_warnings", DagWarning, {"dag_id": dag_id}).all()

    def queued_assets(self, dag_id: str) -> set[int]:
        """Return the ids of the assets whose updates wait to start a run of the DAG."""
        found = self.find(path("dags", dag_id, "assets", "queuedEvents"))
        return {event["asset_id"] for event in found["queued_events"]} if found else set()

    def import_errors(self) -> list[ImportErrorRecord]:
        return Listing(self, "importErrors", "import_errors", ImportErrorRecord, {}).all()

    def upstream_dag_ids(self) -> set[str]:
        """Return the DAGs on which another depends. Only the web UI's API knows of aliases."""
        edges = self.get("../../ui/dependencies")["edges"]
        return {edge["source_id"].removeprefix("dag:") for edge in edges}

    # Runs

    def runs(self, dag_id: str = ALL, **filters: object) -> Listing[DagRun]:
        return Listing(self, path("dags", dag_id, "dagRuns"), "dag_runs", DagRun, filters)

    def run(self, key: RunKey) -> DagRun:
        return _decode(self.get(run_path(key)), DagRun)

    def run_or_none(self, key: RunKey) -> DagRun | None:
        found = self.find(run_path(key))
        return _decode(found, DagRun) if found else None

    def run_at(self, dag_id: str, date: datetime) -> DagRun | None:
        """Return the run that has a logical date. A DAG has at most one."""
        runs = self.runs(dag_id, logical_date_gte=date, logical_date_lte=date).first()
        return next((run for run in runs if run.logical_date == date), None)

    def events_that_started(self, run: RunKey) -> list[AssetEvent]:
        found = self.get(f"{run_path(run)}/upstreamAssetEvents")
        return _decode(found["asset_events"], list[AssetEvent])

    def find_run(self, dag_id: str, run_id: str | None = None) -> DagRun:
        """Return the run with that id, or else the latest one."""
        if run_id:
            if not (named := self.run_or_none(RunKey(dag_id, run_id))):
                raise CommandError(f"{dag_id} has no run {run_id}")
            return named
        if not (latest := self.runs(dag_id, order_by="-run_after").first(1)):
            raise CommandError(f"{dag_id} has never run")
        return latest[0]

    def latest_scheduled_run(self, dag_id: str) -> DagRun | None:
        """Return the run from which the scheduler works out the next one."""
        runs = self.runs(dag_id, run_type=["scheduled", "backfill"], order_by="-logical_date")
        return next(iter(runs.first(1)), None)

    def snapshot(self, key: RunKey) -> Snapshot:
        # The run first: if it has finished, the tasks that are read after it have too.
        return Snapshot(self.run(key), self.tasks_of(key))

    def trigger(
        self,
        dag_id: str,
        conf: Json | None = None,
        date: datetime | None = None,
        interval_end: datetime | None = None,
        run_id: str | None = None,
    ) -> DagRun:
        """Start a run. With no date, it can't collide with another or precede the start date."""
        body = {"dag_run_id": run_id, "logical_date": date, "conf": conf or {}}
        if interval_end:
            body |= {"data_interval_start": date, "data_interval_end": interval_end}
        return _decode(self.post(path("dags", dag_id, "dagRuns"), body), DagRun)

    def change_run(self, key: RunKey, **fields: str) -> None:
        """Set a run's `state`, its `note` or both."""
        self.patch(run_path(key), fields, update_mask=list(fields))

    def clear_run(self, key: RunKey) -> None:
        self.post(f"{run_path(key)}/clear", {"dry_run": False}, **self._on_latest(key.dag_id))

    def _on_latest(self, dag_id: str) -> Json:
        """Return the option that has cleared tasks run on the latest code.

        With it, Airflow 3.4.0b2 removes the instances of a task that is mapped over a cleared
        task's result, and runs the tasks below on no input. An unversioned bundle doesn't need it.
        """
        is_safe = (
            not self.version().startswith("3.4.0") or not self.tasks(dag_id, map_index=0).count()
        )
        if not is_safe and self.dag(dag_id).bundle_version:
            raise CommandError(
                f"Airflow {self.version()} may drop the mapped tasks of {dag_id} if it clears them "
                "onto the latest code. Start a new run, or clear them in the web UI."
            )
        return {"run_on_latest_version": is_safe}

    def delete_run(self, key: RunKey) -> None:
        self.request("DELETE", run_path(key))

    # Task instances

    def tasks(
        self, dag_id: str = ALL, run_id: str = ALL, /, **filters: object
    ) -> Listing[TaskInstance]:
        where = path("dags", dag_id, "dagRuns", run_id, "taskInstances")
        return Listing(self, where, "task_instances", TaskInstance, filters)

    def tasks_of(self, run: RunKey) -> list[TaskInstance]:
        return self.tasks(run.dag_id, run.run_id, order_by="id").all()

    def task(
        self, run: RunKey, task_id: str, map_index: int = -1, **iteration: Any
    ) -> TaskInstance:
        where = f"{run_path(run)}/{path('taskInstances', task_id, map_index)}"
        return _decode(self.get(where, **iteration), TaskInstance)

    def rendered(self, task: TaskInstance) -> Json:
        """Return a task instance's rendered fields, which the lists of Airflow 3.2 leave out."""
        if task.try_number and not task.rendered_fields:
            alone = self.task(task, task.task_id, task.map_index, **task.iteration)
            task.rendered_fields = alone.rendered_fields
        return task.rendered_fields

    def tries(self, task: TaskInstance) -> list[TaskInstance]:
        """Return each try of a task instance, the first one first."""
        found = self.get(f"{task_path(task)}/tries", map_index=task.map_index, **task.iteration)
        tries = _decode(found["task_instances"], list[TaskInstance])
        return sorted(tries, key=lambda each: each.try_number)

    def xcom_keys(self, run: RunKey) -> list[XComKey]:
        where = f"{run_path(run)}/taskInstances/{ALL}/xcomEntries"
        return Listing(self, where, "xcom_entries", XComKey, {}).all()

    def xcom(self, task: TaskInstance, key: str) -> Any:
        """Return an XCom in its stored form, or None if there is none."""
        where = f"{task_path(task)}/xcomEntries/{path(key)}"
        found = self.find(where, map_index=task.map_index, stringify=False, **task.iteration)
        return found and found["value"]

    def change_task(self, task: TaskInstance, **fields: str) -> None:
        """Set a task instance's `new_state`, its `note` or both."""
        self.patch(f"{task_path(task)}/{task.map_index}", fields | task.iteration)

    def unmet_dependencies(self, task: TaskInstance) -> dict[str, str]:
        """Return the reason of each of the scheduler's checks that the task fails, by name."""
        where = f"{task_path(task)}/dependencies"
        unmet = self.get(where, map_index=task.map_index, **task.iteration)
        return {each["name"]: each["reason"] for each in unmet["dependencies"]}

    def push_xcom(self, task: TaskInstance, key: str, value: object) -> None:
        self.post(f"{task_path(task)}/xcomEntries", {"key": key, "value": value})

    def clear(self, tasks: Sequence[TaskInstance], **options: object) -> list[TaskInstance]:
        """Clear these instances of one run, and no others."""
        return self._clear(tasks, {}, **options)

    def downstream_of(self, tasks: Sequence[TaskInstance]) -> list[TaskInstance]:
        """Return these instances of one run, and all that a retry of them would reach."""
        return self._clear(tasks, {"include_downstream": True, "dry_run": True})

    def retry(self, tasks: Sequence[TaskInstance], note: str | None) -> list[TaskInstance]:
        """Clear these instances of one run and all below them, to run on the latest code."""
        options = self._on_latest(tasks[0].dag_id) | {"note": note}
        cleared = []
        if mapped := {task.task_id for task in tasks if task.map_index >= 0}:
            # Airflow 3.0 ignores map indexes in a request that reaches several tasks, and would
            # rerun the instances that succeeded. So a mapped task with none above it goes alone.
            reached = self.downstream_of(tasks)
            definitions = self.definitions(tasks[0].dag_id)
            for task_id in definitions.keys() & {task.task_id for task in reached}:
                mapped.difference_update(definitions[task_id].downstream_task_ids or [])
            batches = [[task for task in tasks if task.task_id == one] for one in sorted(mapped)]
            batches.append([task for task in reached if task.task_id not in mapped])
            for batch in filter(None, batches):
                cleared += self.clear(batch, **options)
        else:
            cleared = self._clear(tasks, {"include_downstream": True}, **options)
        for task in cleared:
            if note and task.note != note:  # Before Airflow 3.3, a clear takes no note.
                self.change_task(task, note=note)
        return cleared

    def _clear(
        self, tasks: Sequence[TaskInstance], fields: Json, **if_supported: object
    ) -> list[TaskInstance]:
        ids = [[t.task_id, t.map_index] if t.map_index >= 0 else t.task_id for t in tasks]
        body = {"dag_run_id": tasks[0].run_id, "task_ids": ids, "only_failed": False}
        if any(task.in_loop for task in tasks):  # A task's id would reach every iteration.
            body |= {"task_ids": None, "task_instance_ids": [task.id for task in tasks]}
        where = path("dags", tasks[0].dag_id, "clearTaskInstances")
        answer = self.post(where, body | {"dry_run": False} | fields, **if_supported)
        return _decode(answer["task_instances"], list[TaskInstance])

    # Backfills

    def latest_backfill(self, dag_id: str) -> Backfill | None:
        known = Listing(self, "backfills", "backfills", Backfill, {"dag_id": dag_id}).all()
        return max(known, key=lambda backfill: backfill.id, default=None)

    def plan_backfill(self, request: BackfillRequest) -> list[PlannedRun]:
        """Return the runs that a backfill would start, as the DAG's own timetable gives them."""
        return _decode(
            self.post("backfills/dry_run", _body(request))["backfills"], list[PlannedRun]
        )

    def start_backfill(self, request: BackfillRequest) -> Backfill:
        redoes = request.reprocess_behavior != "none"
        option = self._on_latest(request.dag_id) if redoes else {"run_on_latest_version": True}
        return _decode(self.post("backfills", _body(request), **option), Backfill)

    def has_closed(self, backfill: Backfill) -> bool:
        return bool(self.get(path("backfills", backfill.id))["completed_at"])

    def cancel_backfill(self, backfill: Backfill) -> None:
        """End a backfill. Airflow marks its queued runs as failed, and lets the others end."""
        self.request("PUT", path("backfills", backfill.id, "cancel"))

    def pause_backfill(self, backfill: Backfill, is_paused: bool) -> None:
        """Keep a backfill from starting its queued runs, or let it."""
        try:
            self.request("PUT", path("backfills", backfill.id, "pause" if is_paused else "unpause"))
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:  # Airflow has closed it.
                raise

    def runs_of(self, backfill: Backfill, **filters: object) -> list[DagRun]:
        """Return a backfill's runs. The API doesn't name them, but a DAG has one at a time."""
        found = self.runs(backfill.dag_id, run_type="backfill", order_by="id", **filters).all()
        return [run for run in found if run.queued_at and run.queued_at >= backfill.created_at]


def _body(request: BackfillRequest) -> Json:
    return dict(msgspec.to_builtins(request))


def _decode(answer: Any, kind: type[Item]) -> Item:
    try:
        return msgspec.convert(answer, kind)
    except msgspec.ValidationError as error:
        raise Unreachable(f"the API does not answer as Airflow 3's does: {error}") from None
