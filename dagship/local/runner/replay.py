"""A test's inputs as a run of another Airflow had them, and how the test differs from that run."""

import difflib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import select

from dagship import compat, params
from dagship.client.records import FINISHED_STATES, XComKey
from dagship.dates import show
from dagship.errors import CommandError
from dagship.local.runner import live_log, new_run, upstream
from dagship.local.runner.inputs import Chosen, Inputs
from dagship.local.runner.recording import Recording
from dagship.local.runner.results import Result
from dagship.terminal import say
from dagship.wording import abbreviate_list, clip

MASKED = "***"
DIFF_LINES = 12
# The requests that the database of this machine would answer otherwise.
_HISTORY = ("GetAssetEvent", "GetAssetState", "GetPreviousTI")
_STATES = ("GetTICount", "GetDRCount", "GetTaskStates", "GetDagRunState")


def failed_tasks(recording: Recording, dag: Any) -> Chosen:
    run, chosen = recording.run, dict[str, set[int]]()
    for task in recording.tasks:
        if task.state in ("failed", "up_for_retry"):
            chosen.setdefault(task.task_id, set()).add(task.map_index)
    if not chosen:
        raise CommandError(f"no task has failed in {run.run_id}, so name one with --task")
    if gone := sorted(chosen.keys() - dag.task_dict.keys()):
        raise CommandError(f"{abbreviate_list(gone)} failed, but is not in this code; use --task")
    # A task below a mapped one needs the results of all its instances.
    above = {it for name in chosen for it in upstream.above([dag.get_task(name)])}
    return {name: set() if name in above else chosen[name] - {-1} for name in chosen}


def inputs(
    recording: Recording, dag: Any, stored_dag: Any, chosen: Chosen, typed: params.Typed
) -> Inputs:
    run = recording.run
    given = {name: it for name, it in (run.conf or {}).items() if name not in typed}
    if hidden := [name for name, value in given.items() if f'"{MASKED}"' in json.dumps(value)]:
        raise CommandError(f"Airflow has masked the param {hidden[0]}; give it with --param")
    if event := next((it for it in recording.events if MASKED in json.dumps(it.extra)), None):
        raise CommandError(f"Airflow has masked a part of the event of {event.name}, an input")
    conf = params.checked_conf(dag, typed, given)
    date = f"for {show(run.logical_date)}" if run.logical_date else "without a date"
    say(f"Replaying {abbreviate_list(chosen)} as in {run.dag_id} {run.run_id}, {date}")
    say(f"It uses this machine's variables and connections: {', '.join(_connections()) or 'none'}")
    say(_code(recording, Path(dag.fileloc)))
    unusable = {it.task_id: why for it, value in recording.xcoms if (why := _flaw(it, value))}
    ended = {it.task_id for it in recording.tasks if it.state in FINISHED_STATES}
    above = upstream.above([dag.get_task(name) for name in chosen])
    unusable |= dict.fromkeys(above - ended, "has not run there")

    def objection(task: Any, message: Any) -> str | None:
        kind = type(message).__name__
        if kind == "SetRenderedFields":
            for line in _differences(recording, task, message.rendered_fields):
                say(live_log.without_secrets(line))
        about = (getattr(message, "dag_id", run.dag_id), getattr(message, "run_ids", None))
        if kind.startswith(_HISTORY) or (kind in _STATES and about != (run.dag_id, [run.run_id])):
            return f"{task.task_id} asks Airflow about other runs ({kind}), which a replay lacks"
        if not kind.startswith("GetXCom"):
            return None
        is_its = (message.dag_id, message.run_id) == (run.dag_id, run.run_id)
        if not is_its or getattr(message, "include_prior_dates", False):
            return f"{task.task_id} takes an XCom from another run, and a replay has only this one"
        flaw = None if message.task_id in chosen else unusable.get(message.task_id)
        return flaw and f"{task.task_id} takes the result of {message.task_id}, which {flaw}"

    results = {name: _result(recording, name) for name in dag.task_dict.keys() - chosen.keys()}
    return Inputs(new_run.recreate(stored_dag, recording, conf), results, objection)


def _connections() -> list[str]:
    with compat.create_session() as session:
        known = {it.conn_id: it.host for it in session.scalars(select(compat.Connection))}
    for name, text in os.environ.items():
        if (conn_id := name.removeprefix("AIRFLOW_CONN_").lower()) != name.lower():
            known[conn_id] = None
            with suppress(Exception):  # The task that uses it gets the error.
                is_json, kind = text.lstrip().startswith("{"), compat.Connection
                known[conn_id] = (kind.from_json(text) if is_json else kind(uri=text)).host
    listed = [f"{name} ({host})" if host else name for name, host in sorted(known.items())]
    backend = compat.conf.get("secrets", "backend", fallback="")
    return [*map(live_log.without_secrets, listed), *([f"any in {backend}"] if backend else [])]


def _code(recording: Recording, file: Path) -> str:
    run = recording.run
    bundle = f" ({run.bundle_version})" if run.bundle_version else ""
    ran = f"The run had version {recording.version}{bundle} of the DAG"
    if not (recording.code and file.is_file()):  # It may lie in an archive.
        return f"{ran}, whose code could not be compared."
    if recording.code.splitlines() != file.read_text("utf-8", "replace").splitlines():
        return f"{ran}, and {file.name} differs from that."
    return (
        f"{ran}. {file.name} is the same as Airflow's copy, which follows any later edit that "
        "keeps the DAG's structure. No other file was compared."
    )


def _differences(recording: Recording, task: Any, rendered: dict[str, Any]) -> Iterator[str]:
    key = (task.task_id, task.map_index)
    real = next((it for it in recording.tasks if (it.task_id, it.map_index) == key), None)
    if not (real and real.rendered_fields):
        yield f"Airflow has no rendered templates of {task.task_id} to compare with."
        return
    for name in sorted({*real.rendered_fields, *rendered}):
        there, here = (_text(it.get(name)) for it in (real.rendered_fields, rendered))
        if not re.fullmatch(".*".join(map(re.escape, there.split(MASKED))), here, re.DOTALL):
            lines = difflib.unified_diff(there.splitlines(), here.splitlines(), n=0, lineterm="")
            yield f"{name} of {real.name} differs from the real run (-) in the replay (+):"
            changed = [it for it in list(lines)[2:] if not it.startswith("@@")]
            yield from (f"  {clip(line, 300)}" for line in changed[:DIFF_LINES])


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)


def _flaw(key: XComKey, value: object) -> str:
    """Return why an XCom's stored form is not the value that the real task got."""
    is_reference = isinstance(value, str) and "://" in value and f"/{key.task_id}/" in value
    if is_reference and re.search(r"/[0-9a-f-]{36}(\.\w+)?$", str(value)):
        has_backend = not compat.conf.get("core", "xcom_backend").endswith(".BaseXCom")
        return "" if has_backend else "lies in an XCom backend that this machine is not set up for"
    return ""


def _result(recording: Recording, task_id: str) -> Result:
    states = {it.state for it in recording.tasks if it.task_id == task_id}
    state = next((it for it in ("failed", "success", "skipped") if it in states), "success")
    own = [(key, value) for key, value in recording.xcoms if key.task_id == task_id]
    return Result.of_values(task_id, [(it.map_index, it.key, value) for it, value in own], state)
