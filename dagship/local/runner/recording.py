"""What a run of some Airflow was given, as its REST API tells it."""

from dataclasses import dataclass
from typing import Any

from dagship.client.records import AssetEvent, DagRun, TaskInstance, XComKey


@dataclass(frozen=True)
class Recording:
    run: DagRun
    tasks: list[TaskInstance]
    xcoms: list[tuple[XComKey, Any]]  # each in its stored form
    events: list[AssetEvent]
    aliases: dict[int, list[str]]  # by the id of such an event's asset
    others: list[DagRun]  # the runs that those events came from, and the runs before this one
    version: int | None  # of the DAG
    code: str  # the DAG's file in that version, or nothing if the user may not read it
