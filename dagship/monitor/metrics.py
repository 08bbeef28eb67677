"""The metrics, and how each is read from the REST API."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from dagship import why
from dagship.backports import Self
from dagship.client.airflow import AirflowClient
from dagship.client.api import ApiError, Unreachable
from dagship.wording import seconds_since

Values = dict[str, float]  # by the value of the metric's one label
OPEN_TASK_STATES = ("scheduled", "queued", "running", "deferred", "up_for_retry")


class Reading(float):
    """A value, with the words that an alert about it carries."""

    detail: str

    def __new__(cls, value: float, detail: str) -> Self:
        reading = super().__new__(cls, value)
        reading.detail = detail
        return reading


@dataclass(frozen=True)
class Metric:
    """A gauge with one label, and the probe that reads it."""

    name: str
    label: str
    title: str
    read: Callable[[AirflowClient], Values] | None = None


Readings = dict[Metric, Values]


def _components_up(api: AirflowClient) -> Values:
    if not (health := api.health()).has_database:
        return {"database": 0}
    return {"database": 1} | {name: int(name in health.healthy) for name in health.expected}


def _import_errors(api: AirflowClient) -> Values:
    return {error.filename: 1 for error in api.import_errors()}


def _queued_seconds(api: AirflowClient) -> Values:
    waits: Values = {}
    for task in api.tasks(state="queued").all():
        queue = task.queue or "default"
        waits[queue] = max(waits.get(queue, 0), seconds_since(task.queued_when))
    return waits


def _overdue_seconds(api: AirflowClient) -> Values:
    overdue: Values = {}
    for dag in api.dags(paused=False).all():
        if dag.next_dagrun_run_after and dag.timetable_summary != "@continuous":
            late = max(0, seconds_since(dag.next_dagrun_run_after))
            # A DAG that is catching up keeps getting runs.
            newest = api.runs(dag.dag_id, run_type="scheduled", order_by="-id")
            idle = [seconds_since(run.queued_at) or late for run in newest.first(1)] if late else []
            overdue[dag.dag_id] = max(0, min([late, *idle]))
    return overdue


def _late_seconds(api: AirflowClient) -> Values:
    late = why.far_late(why.Deployment(api, local=False))
    return {dag_id: Reading(*late[dag_id]) for dag_id in late}


def _open_tasks(api: AirflowClient) -> Values:
    return {state: api.tasks(state=state).count() for state in OPEN_TASK_STATES}


def _ended_runs(api: AirflowClient) -> Values:
    since, states = datetime.now(timezone.utc) - timedelta(hours=1), ("success", "failed")
    return {state: api.runs(state=state, end_date_gte=since).count() for state in states}


def _pool_usage(api: AirflowClient) -> Values:
    return {name: p.occupied_slots / p.slots for name, p in api.pools().items() if p.slots > 0}


UP = Metric("dagship_up", "part", "Whether each component of Airflow is up", _components_up)
IMPORT_ERROR = Metric("dagship_import_error", "file", "Files that fail to import", _import_errors)
QUEUED = Metric("dagship_queued_seconds", "queue", "Longest wait for a worker", _queued_seconds)
OVERDUE = Metric("dagship_run_overdue_seconds", "dag_id", "Wait for a due run", _overdue_seconds)
LATE = Metric("dagship_run_late_seconds", "dag_id", "Delay of a far late run", _late_seconds)
PROBES = Metric("dagship_probe_success", "probe", "Whether each metric could be read")
METRICS = (
    *(UP, PROBES, IMPORT_ERROR, QUEUED, OVERDUE, LATE),
    Metric("dagship_task_instances", "state", "Unfinished tasks", _open_tasks),
    Metric(
        "dagship_runs_ended_last_hour", "state", "Runs that ended in the last hour", _ended_runs
    ),
    Metric("dagship_pool_used_ratio", "pool", "Share of each pool's slots in use", _pool_usage),
)


def poll(api: AirflowClient, before: Readings) -> tuple[Readings, list[str]]:
    """Return the new readings, and the error of each probe that failed.

    What can't be read keeps its last value, so that an outage doesn't end the other alerts.
    PROBES says which values are old, and `monitor` is down if no outage explains them.
    """
    fresh, errors = _run_probes(api)
    up = before.get(UP, {}) | fresh.get(UP, {})
    turned_away = isinstance(error := errors.get(UP.name), ApiError) and error.status < 500
    if not turned_away or fresh:  # A proxy that turns the monitor away says nothing about Airflow.
        up["api_server"] = int(bool(fresh))
    if turned_away or (fresh and not _database_is_down(fresh)):
        up["monitor"] = int(not errors)
    succeeded: Values = {metric.name: int(metric in fresh) for metric in METRICS if metric.read}
    readings = before | fresh | {UP: up, PROBES: succeeded | {"login": int(api.logged_in)}}
    return readings, [f"{name}: {type(error).__name__}: {error}" for name, error in errors.items()]


def _run_probes(api: AirflowClient) -> tuple[Readings, dict[str, Exception]]:
    fresh: Readings = {}
    errors: dict[str, Exception] = {}
    try:
        api.log_in()
    except Exception as error:
        errors["login"] = error
    for metric in METRICS:
        try:
            if metric.read:
                fresh[metric] = metric.read(api)
        except Exception as error:
            errors[metric.name] = error
        # Each further probe would wait in vain, or count as one more failed login.
        no_answer = isinstance(errors.get(UP.name), Unreachable)
        if no_answer or _database_is_down(fresh) or not api.logged_in:
            break
    return fresh, errors


def _database_is_down(readings: Readings) -> bool:
    return readings.get(UP, {}).get("database") == 0


@dataclass(eq=False)
class Latest(Collector):
    """The readings of the last poll, for Prometheus. A scrape costs Airflow nothing."""

    readings: Readings

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for metric, values in self.readings.items():
            family = GaugeMetricFamily(metric.name, metric.title, labels=[metric.label])
            for label, value in values.items():
                family.add_metric([label], value)
            yield family
