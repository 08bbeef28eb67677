"""The routes behind the Why tab: its script, its styles and its diagnoses."""

import asyncio
import hashlib
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Literal

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import FileResponse, JSONResponse

from dagship.client.airflow import AirflowClient
from dagship.client.api import ApiError, Json
from dagship.client.records import RunKey, Snapshot
from dagship.compat import DagAccessEntity, conf, requires_access_dag
from dagship.errors import CommandError
from dagship.masking import mask
from dagship.runtime.why_summary import deployed_project
from dagship.runtime.why_tab import cards, chart
from dagship.runtime.why_tab.in_process import api_as_user
from dagship.terminal import plain
from dagship.why import ASTRO, CLUSTER, Deployment, Shell, Subject, diagnose_dag, diagnose_run

# A diagnosis can change while no state does: a wait grows too long, or a log's upload ends.
RENEW_ACTIVE = timedelta(seconds=10)
RENEW_SETTLED = timedelta(minutes=5)
RENEW_DAG = 30  # seconds
SETTLES_AFTER = timedelta(minutes=2)

app = FastAPI(openapi_url=None)


@app.get("/static/{name}")
def static(name: Literal["tab.js", "tab.css"]) -> FileResponse:
    return FileResponse(Path(__file__).with_name(name), headers={"Cache-Control": "no-cache"})


@app.get("/", dependencies=[Depends(requires_access_dag("GET", DagAccessEntity.TASK_LOGS))])
async def why(
    request: Request,
    dag_id: str,
    run_id: str = "",
    task_id: str = "",
    map_index: int = -1,
    ui_url: str = "",
    shown: str = "",
) -> JSONResponse:
    """Return what the tab shows, or only the time if `shown` is still the current version."""
    subject = Subject(dag_id, run_id, task_id, map_index)
    try:
        # Not in FastAPI's own threads: the requests that this one waits for need those.
        answer = await asyncio.to_thread(_answer, api_as_user(request), subject, ui_url, shown)
    except CommandError as error:
        status = error.status if isinstance(error, ApiError) else 404
        raise HTTPException(status, mask(str(error))) from error
    return JSONResponse(answer, headers={"Cache-Control": "no-store"})


def _answer(api: AirflowClient, subject: Subject, ui_url: str, shown: str) -> Json:
    now = datetime.now(timezone.utc)
    # Taken before the diagnosis, so that a change during the diagnosis leads to another.
    snapshot = api.snapshot(RunKey(subject.dag_id, subject.run_id)) if subject.run_id else None
    is_paused = api.is_paused(subject.dag_id)
    version = _version(snapshot, is_paused, now) if snapshot else str(now.timestamp() // RENEW_DAG)
    answer: Json = {"version": version, "checked_at": now.isoformat()}
    if version == shown:
        return answer
    deployment, task_id = Deployment(api, deployed_project(), local=False), subject.task_id or None
    if snapshot:
        index = subject.map_index if subject.map_index >= 0 else None
        ids = (subject.dag_id, subject.run_id, task_id, index)
        report, heading = (
            diagnose_run(deployment, *ids, timed=True),
            cards.heading(subject, snapshot),
        )
    else:
        report = diagnose_dag(deployment, subject.dag_id, task_id=task_id)
        heading = cards.heading_of_dag(subject, is_paused)
    shell = _shell(ui_url)
    return answer | {
        "heading": heading,
        "looked_at": plain(report.all_clear.partition("This looked at:\n")[2]),
        "cards": [cards.card(diagnosis, shell) for diagnosis in report.diagnoses],
        "chart": report.timeline and chart.chart(report.timeline),
    }


def _version(snapshot: Snapshot, paused: bool, now: datetime) -> str:
    """Return a digest that changes when the run needs a new diagnosis, which reads its logs."""
    ended = snapshot.run.end_date if snapshot.finished else None
    settled = ended and now - ended > SETTLES_AFTER
    period = now.timestamp() // (RENEW_SETTLED if settled else RENEW_ACTIVE).total_seconds()
    tasks = [(task.id, task.state, task.try_number) for task in snapshot.tasks]
    return hashlib.sha256(repr((snapshot.run.state, tasks, paused, period)).encode()).hexdigest()


def _shell(ui_url: str) -> Shell:
    """Return how a command that is copied from the tab reaches this Airflow."""
    if conf.get("core", "hostname_callable").startswith("dagship.local."):
        return Shell()
    # Only Astro's local Airflow has no login.
    is_astro = conf.getboolean("core", "simple_auth_manager_all_admins")
    option = ("--url", mask(ui_url.rstrip("/"))) if ui_url else None
    return Shell(option, ASTRO if is_astro else CLUSTER)
