"""Making a plan: parse both sides, compare them, and ask an Airflow what the change will meet."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timezone
from typing import TYPE_CHECKING

from dagship import check, posix
from dagship.dates import Interval
from dagship.errors import CommandError
from dagship.local import forecast as timetables
from dagship.local import manifests
from dagship.plan import changes, forecast, gaps, mistakes
from dagship.plan.base import Base
from dagship.plan.model import Change, Notice, Plan, Question
from dagship.project import Project

if TYPE_CHECKING:  # A plan that asks no Airflow starts faster without these.
    from dagship.client.airflow import AirflowClient
    from dagship.target import Target


@contextmanager
def alone(project: Project) -> Iterator[None]:
    """Keep other plans out of the base's folder."""
    project.with_dags().create_state()
    with (project.state / "plan.lock").open("a") as lock:
        posix.lock(lock)
        yield


def make(project: Project, base: Base, target: Target | None) -> Plan:
    executor = check.Project(project.root).executor_variable
    project, copy = (
        replace(it, variables=executor | it.variables) for it in (project, base.project)
    )
    new = check.Parsed(project, manifests.load(project, offline=True))
    old = check.Parsed(copy, manifests.load(copy, offline=True, copy_of=project))
    if not (old.manifest.files or new.manifest.files):
        raise CommandError(f"Airflow would parse no file in {project.dags}")
    found = changes.between(old.manifest, new.manifest)
    said_elsewhere = {"import-error", "varying-value", *(["undeclared-pool"] if target else [])}
    warnings = [
        *gaps.of_dags(old, new, base.changed),
        *gaps.of_files(old, new, base.changed, found),
        *gaps.of_choices(old, new, base.changed, found),
    ]
    warnings[:0] = mistakes.brought_in(old, new, said_elsewhere)
    timed, scope = list(filter(forecast.is_needed, found)), base.scope
    if target:
        from dagship.plan import environment

        warnings += [it for each in found for it in environment.open_runs(target.client, each)]
        warnings += environment.lacking(target.client, found, _given(target))
        if target.home and found:
            scope += " This Airflow runs the working tree, so the change may have had its effects."
    else:  # A new DAG has no runs in any Airflow.
        scope += " With --env or --url, the plan forecasts the runs too." if timed else ""
        timed = [it for it in timed if not it.old and it.new and it.new.arguments["catchup"]]
    return Plan(
        scope, found, [*_forecast(project, timed, target.client if target else None), *warnings]
    )


def _forecast(
    project: Project, timed: list[Change], client: AirflowClient | None
) -> Iterator[Notice]:
    questions, paused = [], []
    for change in timed:
        assert change.new
        live = client and client.find_dag(change.dag_id)
        last = None
        if client and live and (run := client.latest_scheduled_run(change.dag_id)):
            start = run.data_interval_start or run.logical_date or run.run_after
            last = Interval(start, run.data_interval_end)
        questions += [Question.about(it, last) for it in (change.new, change.old or change.new)]
        starts_paused = change.new.arguments["is_paused_upon_creation"] is not False
        paused.append(live.is_paused if live else starts_paused)
    now = datetime.now(timezone.utc)
    answers = timetables.ask(project, questions, now) if questions else []
    for each in zip(timed, questions[::2], answers[::2], answers[1::2], paused, strict=True):
        yield from forecast.warnings(*each, now)


def _given(target: Target) -> set[str]:
    """Return the pools that a deploy makes, and the variables of the pods' own secret."""
    if not target.cluster:
        return set()
    secret = target.cluster.find("secret", "airflow-env") or {}
    return {*(secret.get("data") or ()), *(pool.name for pool in target.project.settings.pools)}
