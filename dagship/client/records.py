"""The records of Airflow's REST API, with the fields that dagship reads.

A field has a default where some Airflow 3 leaves it out.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec import field

from dagship.backports import NotRequired, TypedDict

OPEN_STATES = ("queued", "running")  # of a run
FAILED_STATES = ("failed", "upstream_failed")
FINISHED_STATES = (*FAILED_STATES, "success", "skipped", "removed")
COMPONENTS = ("scheduler", "dag_processor", "triggerer")
INTERRUPTED = "Try {try_number} was interrupted, because the embedded Airflow stopped."  # a note
_MOMENT = timedelta(seconds=3)  # between marking a run's tasks and marking the run
# A mapped task shows the first of these that one of its instances is in.
_BY_CONCERN = (*FAILED_STATES, "up_for_retry", "running", "queued", "scheduled", None, "success")


class Record(msgspec.Struct):
    """A decoded answer."""


class RunKey(Record):
    """What names a run. Runs and task instances both have these fields."""

    dag_id: str
    run_id: str = field(name="dag_run_id")


class DagRun(RunKey):
    state: str
    run_type: str
    run_after: datetime
    logical_date: datetime | None = None
    data_interval_start: datetime | None = None
    data_interval_end: datetime | None = None
    queued_at: datetime | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    conf: dict[str, Any] | None = None
    note: str | None = None
    triggered_by: str | None = None
    triggering_user_name: str | None = None
    partition_key: str | None = None
    bundle_version: str | None = None

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES

    @property
    def stands_for_a_period(self) -> bool:
        """Whether a schedule or a person chose its date. A manual run is otherwise dated "now"."""
        date = self.logical_date or self.run_after
        is_free = self.run_type in ("manual", "operator_triggered", "asset_triggered")
        return not (is_free and (date.second or date.microsecond))


class DagVersion(Record):
    version_number: int
    created_at: datetime | None = None


class Trigger(Record):
    classpath: str
    created_date: datetime


class TaskInstance(RunKey):
    task_id: str
    map_index: int = -1
    id: str = ""
    state: str | None = None
    try_number: int = 0
    max_tries: int = 0
    logical_date: datetime | None = None
    run_after: datetime | None = None
    pool: str = "default_pool"
    pool_slots: int = 1
    queue: str | None = None
    executor: str | None = None
    operator: str | None = None
    trigger: Trigger | None = None
    hostname: str | None = None
    pid: int | None = None
    scheduled_when: datetime | None = None
    queued_when: datetime | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    duration: float | None = None
    note: str | None = None
    rendered_fields: dict[str, Any] = {}
    dag_version: DagVersion | None = None
    in_loop: bool = False
    region_id: str | None = None
    region_index: int | None = None

    @property
    def iteration(self) -> dict[str, Any]:
        """What tells it from the same task in its loop's other iterations, from Airflow 3.4."""
        region = {"region_id": self.region_id, "region_index": self.region_index}
        return region if self.in_loop else {}

    @property
    def name(self) -> str:
        return f"{self.task_id}[{self.map_index}]" if self.map_index >= 0 else self.task_id

    @property
    def is_poking(self) -> bool:
        """Whether it is a sensor that holds a slot. In its other modes it waits without one."""
        return self.state == "running" and "Sensor" in (self.operator or "")

    @property
    def was_interrupted(self) -> bool:
        """Whether its latest try died with the embedded Airflow."""
        return INTERRUPTED.format(try_number=self.try_number) in (self.note or "")

    def was_cut_off(self, run: DagRun) -> bool:
        """Return whether it was skipped because its run was failed by hand or by its timeout."""
        if self.state != "skipped" or run.state != "failed" or not run.end_date:
            return False
        return not self.end_date or self.end_date > run.end_date - _MOMENT


class Snapshot(Record):
    """A run and its tasks at one moment."""

    run: DagRun
    tasks: list[TaskInstance]

    @property
    def finished(self) -> bool:
        return not self.run.is_open

    @property
    def is_sound(self) -> bool:
        """Whether the run is green, and hides no failed task."""
        return self.run.state == "success" and all(
            it.state not in FAILED_STATES for it in self.tasks
        )

    @property
    def needs_scheduler(self) -> bool:
        """Whether nothing will happen until the scheduler starts the run or one of its tasks."""
        left = {task.state for task in self.tasks}.difference(FINISHED_STATES)
        is_idle = bool(left) and left.isdisjoint(("queued", "running", "deferred"))
        return self.run.state == "queued" or (is_idle and not self.finished)

    def task_states(self) -> dict[str, str | None]:
        return worst_states(self.tasks)


def worst_states(instances: Iterable[Any]) -> dict[str, str | None]:
    """Return each task's state, which for a mapped task is that of its worst instance."""
    by_task: dict[str, list[str | None]] = {}
    for task in instances:
        by_task.setdefault(task.task_id, []).append(task.state)
    return {
        task_id: next((state for state in _BY_CONCERN if state in states), states[0])
        for task_id, states in by_task.items()
    }


class Delay(Record):
    days: int
    seconds: int


class TaskDefinition(Record):
    """A task as the DAG's latest version defines it."""

    task_id: str
    downstream_task_ids: list[str] | None = None
    template_fields: list[str] | None = None
    trigger_rule: str | None = None
    depends_on_past: bool = False
    retry_delay: Delay | None = None
    retry_exponential_backoff: bool | float = False  # a factor from Airflow 3.2


class EventLog(Record):
    """One entry of the audit log."""

    event: str
    when: datetime
    owner: str | None = None
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    map_index: int | None = None
    try_number: int | None = None
    extra: str | None = None


class Producer(Record):
    dag_id: str
    task_id: str


class Asset(Record):
    id: int
    name: str
    uri: str
    producing_tasks: list[Producer] = []
    aliases: list[dict[str, Any]] = []
    watchers: list[dict[str, Any]] = []

    @property
    def names(self) -> set[str]:
        """All by which a DAG's schedule can mean it."""
        return {self.name, self.uri, *(alias["name"] for alias in self.aliases)}


class AssetEvent(Record):
    uri: str | None = None
    name: str | None = None
    extra: dict[str, Any] | None = None
    created_dagruns: list[dict[str, Any]] = []
    id: int = 0
    asset_id: int = 0
    timestamp: datetime | None = None
    partition_key: str | None = None
    source_dag_id: str | None = None
    source_run_id: str | None = None
    source_task_id: str | None = None
    source_map_index: int = -1


class XComKey(Record):
    task_id: str
    map_index: int
    key: str


class DagWarning(Record):
    warning_type: str
    message: str


class Param(Record):
    value: Any = None
    schema: dict[str, Any] = {}


class Dag(Record):
    dag_id: str
    is_paused: bool
    file_token: str = ""
    relative_fileloc: str | None = None
    is_stale: bool = False
    has_import_errors: bool = False
    last_parsed_time: datetime | None = None
    last_parse_duration: float | None = None
    timetable_summary: str | None = None
    bundle_name: str | None = None
    bundle_version: str | None = None
    max_active_tasks: int = 0
    max_active_runs: int | None = None
    max_consecutive_failed_dag_runs: int = 0
    has_task_concurrency_limits: bool = False
    next_dagrun_logical_date: datetime | None = None
    next_dagrun_run_after: datetime | None = None
    next_dagrun_data_interval_start: datetime | None = None
    next_dagrun_data_interval_end: datetime | None = None


class DagDetails(Dag):
    """A DAG with its settings. Its `timezone` is left out, since that is only Airflow's default."""

    params: dict[str, Param] | None = None
    catchup: bool = False
    dag_run_timeout: str | None = None  # an ISO duration
    asset_expression: dict[str, Any] | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None


class ImportErrorRecord(Record):
    filename: str
    timestamp: datetime
    stack_trace: str
    bundle_name: str | None = None


class Pool(Record):
    name: str
    slots: int
    description: str | None = None
    occupied_slots: int = 0
    include_deferred: bool = False
    team_name: str | None = None


class BackfillRequest(Record, omit_defaults=True):
    dag_id: str
    from_date: datetime
    to_date: datetime
    reprocess_behavior: str
    max_active_runs: int
    dag_run_conf: dict[str, Any] | None = None


class Backfill(BackfillRequest, kw_only=True):
    id: int
    is_paused: bool
    created_at: datetime
    completed_at: datetime | None = None


class PlannedRun(Record):
    """A run that a backfill would start. The run of a partition has no date."""

    logical_date: datetime | None = None
    partition_key: str | None = None


class Health(Record):
    """Airflow's report on itself. The heartbeats are in the database, and unknown without it."""

    has_database: bool
    healthy: set[str]
    heartbeats: dict[str, datetime | None]  # of each of COMPONENTS
    expected: list[str]  # those that should be up; an Airflow that defers nothing has no triggerer


class StackFrame(TypedDict):
    filename: str
    lineno: int
    name: str


class ErrorDetail(TypedDict):
    """One exception of a chain."""

    exc_type: str
    exc_value: str
    exc_notes: NotRequired[list[str]]
    frames: NotRequired[list[StackFrame]]
    exceptions: NotRequired["list[list[ErrorDetail]]"]  # the members of a group


class LogEntry(TypedDict):
    """One line of a task's log. It also holds whatever fields the task added."""

    event: str
    timestamp: NotRequired[str | None]
    level: NotRequired[str]
    error_detail: NotRequired[list[ErrorDetail]]
    sources: NotRequired[list[str]]
