"""The links between DAGs, and between their runs: assets, triggers and sensors."""

import ast
import json
import re
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Literal

from dagship.backports import from_iso
from dagship.client import tasklog
from dagship.client.airflow import READERS, AirflowClient
from dagship.client.api import ApiError
from dagship.client.records import Asset, AssetEvent, Dag, DagDetails, DagRun, RunKey, TaskInstance
from dagship.files import parse_python

SENSOR, TRIGGER = "external_dag_id", "trigger_dag_id"  # the templated field that names the partner
SAMPLED = 5  # of a task's latest instances
_POKE = re.compile(r"Poking for .* on (\d{4}-\S+) \.\.\.")


@dataclass(frozen=True)
class Link:
    """One DAG's dependence on another. `via` is the asset, or the task that triggers or waits."""

    kind: Literal["asset", "trigger", "sensor"]
    upstream: str
    downstream: str
    via: str
    asset_id: int | None = None


@dataclass(frozen=True)
class Awaited:
    """What an ExternalTaskSensor waits for. With no task and no group, that is the whole run."""

    dag_id: str
    task_ids: tuple[str, ...] = ()
    group: str = ""
    dates: tuple[datetime, ...] = ()  # empty if nothing tells them

    def __str__(self) -> str:
        names = [f"{self.dag_id}.{name}" for name in (*self.task_ids, self.group) if name]
        return ", ".join(names) or self.dag_id

    def runs(self, api: AirflowClient) -> list[DagRun | None]:
        """Return the awaited run of each date, or None where there is none."""
        return [api.run_at(self.dag_id, date) for date in self.dates]

    def among(self, api: AirflowClient, tasks: list[TaskInstance]) -> list[TaskInstance]:
        """Return the awaited ones of a run's task instances."""
        if not (self.group and tasks):
            return [it for it in tasks if it.task_id in self.task_ids or not self.task_ids]
        named = [it for it in tasks if it.task_id.startswith(f"{self.group}.")]
        # A group may leave its name out of its tasks' ids. An older Airflow then lists them all.
        return named or api.tasks(self.dag_id, tasks[0].run_id, task_group_id=self.group).all()


def between_dags(api: AirflowClient) -> list[Link]:
    """Return the links among all DAGs. A trigger or a sensor counts once it has run."""
    assets = api.assets().all()
    with ThreadPoolExecutor(READERS) as readers:
        found = readers.map(partial(_links_of, api, assets), api.dags().all())
        return list(dict.fromkeys(link for links in found for link in links))


def _links_of(api: AirflowClient, assets: list[Asset], dag: Dag) -> list[Link]:
    links, own = [], dag.dag_id
    for task in api.definitions(own).values():
        for field in {SENSOR, TRIGGER}.intersection(task.template_fields or ()):
            latest = api.tasks(own, task_id=task.task_id, order_by="-run_after").first()
            started = [it for it in latest if it.try_number]
            fields = [
                *map(api.rendered, started[:SAMPLED]),
                *(it.rendered_fields for it in started),
            ]
            for other in sorted({str(it.get(field) or "") for it in fields} - {""}):
                if field == SENSOR:
                    links.append(Link("sensor", other, own, task.task_id))
                else:
                    links.append(Link("trigger", own, other, task.task_id))
    names = set(asset_names(api.dag(own).asset_expression)) if assets else set()
    for asset in (asset for asset in assets if not asset.names.isdisjoint(names)):
        producers = {task.dag_id for task in asset.producing_tasks}
        if asset.aliases:  # Only its events tell which tasks update it through an alias.
            producers.update(it.source_dag_id or "" for it in latest_events(api, asset, 100))
        links += [Link("asset", it, own, asset.name, asset.id) for it in sorted(producers - {""})]
    return links


def asset_names(condition: object) -> Iterator[str]:
    """Yield the assets and aliases in a DAG's `asset_expression`."""
    if isinstance(condition, list):
        for operand in condition:
            yield from asset_names(operand)
    elif isinstance(condition, dict):
        name = condition.get("name") or condition.get("uri")
        yield from [name] if name else asset_names(list(condition.values()))


def is_met(condition: Any, updated: Collection[str]) -> bool:
    """Return whether updates of these assets start a DAG with that `asset_expression`."""
    for key, joined in (("all", all), ("any", any)):
        if key in condition:
            return joined(is_met(operand, updated) for operand in condition[key])
    return any(name in updated for name in asset_names(condition))


def lacking(api: AirflowClient, dag: DagDetails, updated: Collection[int | None]) -> list[str]:
    """Return what a DAG still waits for after updates of these assets, if they don't start it."""
    names = {name for asset in api.assets().all() if asset.id in updated for name in asset.names}
    if not dag.asset_expression or is_met(dag.asset_expression, names):
        return []
    return [name for name in asset_names(dag.asset_expression) if name not in names]


def latest_events(api: AirflowClient, asset: Asset, count: int = 1) -> list[AssetEvent]:
    listing = api.asset_events(asset_id=asset.id, order_by="-timestamp")
    return unless_queued(partial(listing.first, count)) or []


def unless_queued(ask: Callable[[], list[AssetEvent]]) -> list[AssetEvent] | None:
    """Return asset events, or None. Airflow answers 500 while a run that one started is queued."""
    try:
        return ask()
    except ApiError as error:
        if error.status != 500:
            raise
        return None


def awaits_child(api: AirflowClient, task: TaskInstance) -> bool:
    """Return whether a task is a TriggerDagRunOperator that ends only with the run it starts."""
    fields = api.rendered(task)
    return TRIGGER in fields and str(fields.get("wait_for_completion")).lower() == "true"


def child_of(api: AirflowClient, trigger: TaskInstance) -> DagRun | None:
    """Return the run that a TriggerDagRunOperator has started, or has found in its way."""
    fields = api.rendered(trigger)
    if not (dag_id := fields.get(TRIGGER)) or not trigger.try_number:
        return None
    run_id = api.xcom(trigger, "trigger_run_id") or fields.get("trigger_run_id")
    if run_id and (run := api.run_or_none(RunKey(dag_id, str(run_id)))):
        return run
    with suppress(ValueError):
        return api.run_at(dag_id, from_iso(str(fields.get("logical_date"))))
    return None


def has_other_conf(api: AirflowClient, trigger: TaskInstance, child: DagRun) -> bool:
    """Return whether a run lacks the params that its trigger gives. A clearing keeps the old."""
    given = api.rendered(trigger).get("conf") or {}
    with suppress(ValueError):
        given = json.loads(given) if isinstance(given, str) else given
    kept = child.conf or {}
    return not isinstance(given, dict) or any(
        it not in ("***", kept.get(k)) for k, it in given.items()
    )


def replacement_of(api: AirflowClient, run: DagRun, among: list[Link]) -> DagRun | None:
    """Return the other run that a run's trigger has started, if that task has run again."""
    for link in (it for it in among if it.kind == "trigger" and it.downstream == run.dag_id):
        for task in api.tasks(link.upstream, task_id=link.via, start_date_gte=run.queued_at).all():
            earlier = api.tries(task)[:-1] if task.try_number > 1 and run.queued_at else []
            spans = ((it.start_date, run.queued_at, it.end_date) for it in earlier)
            if any(start and at and end and start <= at <= end for start, at, end in spans):
                child = child_of(api, task)
                return child if child and child.run_id != run.run_id else None
    return None


def parent_of(api: AirflowClient, run: DagRun) -> TaskInstance | None:
    """Return the TriggerDagRunOperator that has started a run."""
    if run.triggered_by != "operator":
        return None
    near = api.tasks(start_date_lte=run.queued_at, order_by="-start_date").first()
    for task in near:
        fields = api.rendered(task) if "Trigger" in (task.operator or "") else task.rendered_fields
        if fields.get(TRIGGER) == run.dag_id:
            child = child_of(api, task)
            if child and child.run_id == run.run_id:
                return task
    return None


def awaited_by(
    api: AirflowClient, sensor: TaskInstance, like: TaskInstance | None = None
) -> Awaited | None:
    """Return what a task waits for, if it is an ExternalTaskSensor that has started.

    Airflow keeps the rendered fields of 30 runs, so an older one is taken to be `like` a later one.
    """
    fields = api.rendered(sensor) or (like.rendered_fields if like else {})
    if not (dag_id := fields.get(SENSOR)):
        return None
    task_ids = fields.get("external_task_ids") or [fields.get("external_task_id")]
    dates = _poked(api, sensor) or _matched(api, sensor, dag_id) or _in_source(api, sensor)
    group = fields.get("external_task_group_id") or ""
    return Awaited(dag_id, tuple(filter(None, task_ids)), group, tuple(dates))


def _poked(api: AirflowClient, sensor: TaskInstance) -> list[datetime]:
    for number in range(sensor.try_number, 0, -1)[:2]:  # The latest try may not have poked yet.
        with suppress(ApiError):
            for entry in tasklog.entries(api, sensor, number):
                if poke := _POKE.match(str(entry["event"])):
                    return list(map(from_iso, poke[1].split(",")))
    return []


def _matched(api: AirflowClient, sensor: TaskInstance, dag_id: str) -> list[datetime]:
    """Return the dates of the runs that a sensor has noted at its end, as newer providers do."""
    run_ids = api.xcom(sensor, "external_run_ids") or []
    runs = (api.run_or_none(RunKey(dag_id, run_id)) for run_id in run_ids)
    return [run.logical_date for run in runs if run and run.logical_date]


def _in_source(api: AirflowClient, sensor: TaskInstance) -> list[datetime]:
    """Return the date that the sensor's call spells out, since a deferred sensor logs none."""
    with suppress(ApiError, SyntaxError, ValueError, TypeError):
        version = sensor.dag_version.version_number if sensor.dag_version else None
        nodes = ast.walk(parse_python(api.source(sensor.dag_id, version)))
        calls = [{it.arg: it.value for it in n.keywords} for n in nodes if isinstance(n, ast.Call)]
        name = sensor.task_id.rpartition(".")[2]
        [call] = (it for it in calls if getattr(it.get("task_id"), "value", None) == name)
        is_open = "execution_date_fn" in call or (None in call and "execution_delta" not in call)
        if sensor.logical_date and not is_open and SENSOR in call:
            match call.get("execution_delta"):
                case None:
                    return [sensor.logical_date]
                case ast.Call(kind, [], keywords) if ast.unparse(kind).endswith("timedelta"):
                    units = {str(it.arg): ast.literal_eval(it.value) for it in keywords}
                    return [sensor.logical_date - timedelta(**units)]
    return []
