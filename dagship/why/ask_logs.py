"""The questions that need no Airflow. `project` is the root of one with reasons of its own."""

import io
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from dagship.why.causes.raised import failed_import
from dagship.why.log import tracebacks
from dagship.why.model import Report, Subject
from dagship.why.model.steps import Step
from dagship.why.reasons import table
from dagship.why.triage import grouping, logs

NO_FAILURE = (
    "This log records no failure of its last try. If the task has failed all the same, the cause "
    "lies outside the log, and `dagship why DAG RUN` can tell more."
)


def diagnose_log(file: io.BufferedReader, name: str, project: Path | None = None) -> Report:
    """Diagnose a task's log, or what somebody has copied from one."""
    return Report(logs.diagnose_file(file, name, table.load(project)), NO_FAILURE)


def diagnose_failure(
    exception: BaseException, log: Path | None = None, project: Path | None = None
) -> Report:
    """Diagnose an exception in this process. `log` is the task's so far, and may be missing."""
    chain = tracebacks.from_exception(exception)
    return Report([logs.diagnose_exception(chain, log, table.load(project))])


def diagnose_import(file: str, trace: str, project: Path | None = None) -> Report:
    """Diagnose a DAG file that this process could not import."""
    return Report([failed_import(file, trace, datetime.now(timezone.utc), table.load(project))])


def diagnose_tasks(
    failed: Mapping[Subject, Path], project: Path, next_steps: Callable[[Subject], list[Step]]
) -> Report:
    """Diagnose the failed tasks of a run that no Airflow has on record, given each one's log."""
    reasons, found = table.load(project), []
    unlogged = [tracebacks.Raised("RuntimeError", "Airflow failed the task; see its log above")]
    for task, log in failed.items():
        logged = []
        if log.exists():
            with log.open("rb") as file:
                logged = logs.diagnose_file(file, str(log), reasons)
        diagnosis = logged[-1] if logged else logs.diagnose_exception(unlogged, log, reasons)
        found.append(replace(diagnosis, subject=task, steps=next_steps(task)))
    return Report(list(grouping.within_run(found)))
