"""The Manifest: a project's DAGs as Airflow really parses them, as plain data.

`dagship.local.manifests.load` returns a project's Manifest.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import msgspec

TYPE = "__type"  # the key that marks an object among the arguments
UNSET_RETRIES = 9973  # A task that ends up with this many retries was given no number of its own.
# The variables with the folders of a plan's base.
COPY, ORIGINAL = "DAGSHIP_COPY", "DAGSHIP_ORIGINAL"


def strings(value: Any) -> Iterator[str]:
    """Yield the strings in an argument, but not those in its objects."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list) or (isinstance(value, dict) and TYPE not in value):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)


class Timetable(msgspec.Struct, frozen=True):
    serialized: dict[str, Any]  # as Airflow stores it
    dag_zone: str | int  # a name, or an offset in seconds
    words: str = ""  # such as "daily at 05:00"
    crons: list[str] = []
    assets: list[str] = []  # those that it waits for, and that no watcher updates

    @property
    def kind(self) -> str:
        return str(self.serialized["__type"]).rpartition(".")[2]

    @property
    def zone(self) -> str | int:
        """The zone of the schedule, which may be another than that of the DAG's start date."""
        own = own_zone(self.serialized.get("__var", {}))
        return self.dag_zone if own is None else own


def own_zone(fields: dict[str, Any]) -> str | int | None:
    """Return the zone in a timetable's serialized fields, or in those of the one that it wraps."""
    match fields:
        case {"timetable": {"__var": dict(wrapped)}}:
            return own_zone(wrapped)
    return fields.get("timezone")


class Call(msgspec.Struct, frozen=True):
    """A call in the project's code that concerns Airflow."""

    name: str
    # Each literal string, or else None. "" is the first positional argument, and "*" any other.
    arguments: dict[str, str | None]
    at: tuple[str, int] = ("", 0)


class Code(msgspec.Struct, frozen=True):
    """The project's Python that a task or a DAG's callbacks can reach."""

    definitions: list[tuple[str, str, str]]  # a file from the root, a name and a digest
    values: dict[str, str]  # the digests of the variables that it uses, and of secret arguments
    calls: list[Call]
    raises: bool


class Template(msgspec.Struct, frozen=True, omit_defaults=True):
    """What Jinja makes of one templated field."""

    names: list[str] = []  # those that it can't do without, such as ds and params.folder
    unknown: list[str] = []  # those of them that no run has
    pulls: list[Call] = []
    error: str = ""


class Described(msgspec.Struct, frozen=True):
    """What a plan compares of a DAG or a task."""

    arguments: dict[str, Any]  # as JSON's types, with the text of template files, and masked
    code: Code
    varies: list[str]  # the arguments and the values that differ between two parses


class Task(Described, frozen=True):
    task_id: str
    operator: str
    upstream: list[str]
    outlets: list[str]  # the assets that it updates
    templates: dict[str, Template]  # by templated field
    choices: list[list[str]]  # the tasks that a branch can choose at once, if its code shows all
    lag: timedelta | None  # how far back an ExternalTaskSensor looks, unless a function decides
    owner: str
    retries: int | None  # None if neither the task nor its DAG sets them
    start_date: datetime | None
    execution_timeout: timedelta | None
    pool: str
    executor: str | None
    has_failure_callback: bool
    is_sensor: bool
    waits_without_a_slot: bool
    longest_wait: float | None  # the seconds after which a sensor ends, by a timeout or its delay
    made_at: tuple[str, int] | None  # the project's file, from the DAGs' folder, and the line

    @property
    def partner(self) -> str | None:
        """The DAG that it waits for or triggers, unless a template or a task names that DAG."""
        named = self.arguments.get("external_dag_id") or self.arguments.get("trigger_dag_id")
        return named if isinstance(named, str) and "{" not in named else None


class Dag(Described, frozen=True):
    dag_id: str
    file: str  # relative to the DAGs' folder
    timetable: Timetable
    start_date: datetime | None
    end_date: datetime | None  # after which no task runs
    tags: list[str]
    doc: str
    has_failure_callback: bool
    max_active_tasks: int
    max_active_runs: int
    tasks: dict[str, Task]

    @property
    def parts(self) -> dict[str, Described]:
        """The DAG and its tasks, by the words that follow the name of one of their arguments."""
        return {"": self, **{f" of {name}": task for name, task in self.tasks.items()}}

    @property
    def start_dates(self) -> list[datetime]:
        """Those that the DAG and its tasks have."""
        dates = (self.start_date, *(task.start_date for task in self.tasks.values()))
        return list(filter(None, dates))


class DagFile(msgspec.Struct, frozen=True):
    """What came of importing one file in a process of its own."""

    dags: list[Dag] = []
    error: str = ""
    packages: list[str] = []  # those that it imports, and that Airflow had not
    network_calls: list[str] = []  # as Python's audit events
    reads: list[str] = []  # the files that were opened for it, outside the installed packages
    settings: list[str] = []  # the environment variables that the project's own code asked for


class Manifest(msgspec.Struct, frozen=True):
    files: dict[str, DagFile]  # by path within the DAGs' folder
    skipped: list[str] = []  # the files with code in which Airflow's heuristic expects no DAG
    out_of_step: list[tuple[str, str]] = []  # the sensors whose dates are never their partners'

    @property
    def every_dag(self) -> list[Dag]:
        """The DAGs of all files, even those that share an id."""
        return [dag for file in self.files.values() for dag in file.dags]

    @property
    def dags(self) -> dict[str, Dag]:
        return {dag.dag_id: dag for dag in self.every_dag}

    @property
    def outlets(self) -> set[str]:
        """The assets that some task updates."""
        return {it for dag in self.every_dag for task in dag.tasks.values() for it in task.outlets}

    @property
    def import_errors(self) -> dict[str, str]:
        return {name: file.error for name, file in self.files.items() if file.error}
