"""What the REST API tells of one Airflow as a whole."""

from collections.abc import Callable
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from dagship.client.airflow import AirflowClient
from dagship.client.api import ApiError, Unreachable
from dagship.client.records import (
    Asset,
    DagRun,
    EventLog,
    Health,
    ImportErrorRecord,
    Pool,
    TaskDefinition,
    TaskInstance,
)
from dagship.why.facts import phases
from dagship.why.facts.cluster import Cluster
from dagship.why.reasons import table

Answer = TypeVar("Answer")
Fallback = TypeVar("Fallback")


class Deployment:
    """One Airflow, and the root of the project whose reasons and files go with it.

    `local` allows reading this machine's files and kubeconfig. They are the user's own in a
    terminal, but the server's in the web UI. `schedules` is False for an embedded Airflow that
    was started for this one command. `kubectl` reaches its cluster, if that is known.
    """

    def __init__(
        self,
        api: AirflowClient,
        project: Path | None = None,
        *,
        local: bool = True,
        schedules: bool = True,
        kubectl: list[str] | None = None,
    ) -> None:
        self.api = api
        self.project = project
        self.local = local
        self.schedules = schedules
        self.cluster = Cluster(local, kubectl)
        self.refused: set[str] = set()  # the paths that this user may not read
        self._definitions: dict[str, dict[str, TaskDefinition]] = {}
        self._partly_redone: dict[tuple[str, str], bool] = {}
        self._parents: dict[str, dict[str, list[str]]] = {}

    @cached_property
    def reasons(self) -> table.Table:
        return table.load(self.project)

    def if_permitted(self, ask: Callable[[], Answer], otherwise: Fallback) -> Answer | Fallback:
        """Go on without what this user may not see, or this Airflow doesn't have."""
        try:
            return ask()
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            self.refused.add(error.response.request.url.path.partition("/api/v2/")[2])
            return otherwise

    def some_tasks(
        self, dag_id: str = "~", limit: int = 50, **filters: object
    ) -> list[TaskInstance]:
        """Return the first of the task instances that pass the filters."""
        return self.if_permitted(lambda: self.api.tasks(dag_id, "~", **filters).first(limit), [])

    def definitions(self, dag_id: str) -> dict[str, TaskDefinition]:
        """Return each task as the DAG's latest version defines it."""
        if dag_id not in self._definitions:
            self._definitions[dag_id] = self.if_permitted(partial(self.api.definitions, dag_id), {})
        return self._definitions[dag_id]

    def parents(self, dag_id: str) -> dict[str, list[str]]:
        """Return for each of a DAG's tasks those that directly precede it."""
        if dag_id not in self._parents:
            found: dict[str, list[str]] = {name: [] for name in self.definitions(dag_id)}
            for name, task in self.definitions(dag_id).items():
                for child in task.downstream_task_ids or ():
                    found.setdefault(child, []).append(name)
            self._parents[dag_id] = found
        return self._parents[dag_id]

    def marks(
        self, task: TaskInstance, order_by: str = "when", **filters: object
    ) -> list[EventLog]:
        """Return a page of the audit log's entries for a task's starts and deferrals."""
        ids = {"dag_id": task.dag_id, "task_id": task.task_id, "map_index": task.map_index}
        events = self.api.events(included_events=phases.MARKS, order_by=order_by, **ids, **filters)
        return self.if_permitted(events.first, [])

    def was_partly_redone(self, run: DagRun) -> bool:
        """Return whether some of a run's tasks are older than its last clearing."""
        if not run.queued_at or run.queued_at - run.run_after < timedelta(seconds=1):
            return False
        if (key := (run.dag_id, run.run_id)) not in self._partly_redone:
            older = self.api.tasks(*key, start_date_lte=run.queued_at)
            self._partly_redone[key] = bool(self.if_permitted(older.count, 0))
        return self._partly_redone[key]

    def queued_assets(self, dag_id: str) -> set[int] | None:
        return self.if_permitted(partial(self.api.queued_assets, dag_id), None)

    @cached_property
    def assets(self) -> list[Asset]:
        return self.if_permitted(self.api.assets().all, [])

    @cached_property
    def health(self) -> Health | None:
        return self.if_permitted(self.api.health, None)

    @cached_property
    def dag_ids(self) -> set[str]:
        """The DAGs that a file still defines."""
        return {dag.dag_id for dag in self.api.dags().all()}

    @cached_property
    def awaited(self) -> set[str]:
        """The DAGs that another may depend on, by an asset, alias or sensor. In doubt, all are."""
        states = ["running", "deferred", "up_for_reschedule", "up_for_retry"]
        try:
            upstream = self.api.upstream_dag_ids()
            # That graph lacks a sensor whose DAG id is a template.
            sensors = self.api.tasks(
                operator="ExternalTaskSensor", state=states, order_by="id"
            ).all()
            return upstream | {self.api.rendered(it).get("external_dag_id", "") for it in sensors}
        except (ApiError, Unreachable):
            return self.dag_ids

    @cached_property
    def import_errors(self) -> list[ImportErrorRecord]:
        return self.if_permitted(self.api.import_errors, [])

    @cached_property
    def pools(self) -> dict[str, Pool]:
        return self.if_permitted(self.api.pools, {})

    @cached_property
    def active_tasks(self) -> list[TaskInstance]:
        """The task instances of all DAGs that hold a place in the executor."""
        return self.if_permitted(self.api.tasks(state=["running", "queued"], order_by="id").all, [])

    @cached_property
    def _config(self) -> dict[tuple[str, str], str]:
        return self.if_permitted(self.api.config, {})

    def setting(self, section: str, key: str) -> str | None:
        """Return the API server's own value, which it shows only if [api] expose_config is on."""
        return self._config.get((section, key))
