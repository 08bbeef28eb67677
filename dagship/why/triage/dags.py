"""Diagnosing a DAG, or all of them, when no run is named."""

from collections.abc import Iterator
from dataclasses import replace

from dagship.client.records import OPEN_STATES, Dag, DagDetails, DagRun, RunKey
from dagship.why.causes import assets, green, health, missing_dag, schedule, unrepaired
from dagship.why.facts import Deployment, Run
from dagship.why.facts.backlog import Backlog
from dagship.why.model import Cause, Diagnosis, Quote, Subject, steps
from dagship.why.triage.grouping import across_runs
from dagship.why.triage.runs import diagnose_run, lateness, looked_at
from dagship.wording import abbreviate_list

# The diagnoses, and a list of what was looked at to find them.
Findings = tuple[list[Diagnosis], list[str]]

MOST_OPEN_RUNS = 3
MOST_DAGS = 10
MOST_CONSUMERS = 30


def diagnose_dag(deployment: Deployment, dag: DagDetails, unlimited: bool = False) -> Findings:
    """Return what is wrong with a DAG's file, its runs and its schedule."""
    broken = missing_dag.broken_or_stale(deployment, dag)
    in_runs, runs_seen = diagnose_runs(deployment, dag.dag_id, unlimited=unlimited)
    unscheduled = [] if broken else _no_new_run(deployment, dag, has_run=bool(runs_seen))
    warned = [*green.warnings(deployment, dag.dag_id)]
    if any(one.cause == Cause.POOL_MISSING for one in in_runs):
        warned = [one for one in warned if "pool" not in one.summary]
    found = [
        replace(one, subject=replace(one.subject, dag_id=dag.dag_id))
        for one in across_runs(filter(None, [broken, *in_runs, *unscheduled, *warned]))
    ]
    is_scheduled = dag.timetable_summary and deployment.schedules
    file = "its file and its schedule" if is_scheduled else "its file"
    return found, [f"{file}, and Airflow's warnings about it", *runs_seen]


def diagnose_runs(
    deployment: Deployment, dag_id: str, task_id: str | None = None, unlimited: bool = False
) -> Findings:
    """Diagnose the oldest open runs, which hold up the rest, the latest and the latest failed."""
    api = deployment.api
    if not (newest := api.runs(dag_id, order_by="-run_after").first(1)):
        return [], []
    latest = newest[0]
    seen = [f"its latest run, {latest.run_id} ({latest.state})"]
    records: list[DagRun] = []
    if not task_id:
        still_open = api.runs(dag_id, state=OPEN_STATES, order_by="run_after")
        if records := still_open.all() if unlimited else still_open.first(MOST_OPEN_RUNS):
            seen.append(f"{len(records)} of its {still_open.total} open runs, oldest first")
    backlog = Backlog(deployment, dag_id, task_id, unlimited)
    if latest.state != "success" or Subject.from_run(latest) not in backlog.marked:
        records.append(latest)
    # A manual run that failed later must not push the schedule's own failure out of sight.
    scheduled = [run for run in backlog.failed_runs if run.run_type == "scheduled"]
    failures = backlog.runs if unlimited else [*backlog.runs[:1], *scheduled[:1]]
    known = {run.run_id: run for run in [*backlog.failed_runs, *records]}
    wanted = {one.run_id: one for one in [*records, *failures]}
    runs = [Run(deployment, known.get(name) or api.run(one)) for name, one in wanted.items()]
    found = []
    for run in runs:
        found += (own := diagnose_run(run, task_id, every_log=unlimited))
        if run.record.is_open or run.record.run_id == latest.run_id:
            late, timeline = lateness(run, own, task_id)
            found += late
            if timeline and run.record.run_id == latest.run_id:
                seen[1:1] = looked_at(run, timeline, task_id)
    seen.append("all its runs, for a failure that nobody has repaired")
    return list(filter(None, [*found, unrepaired.beyond(backlog, runs)])), seen


def _no_new_run(deployment: Deployment, dag: DagDetails, has_run: bool) -> list[Diagnosis | None]:
    found = None
    if dag.timetable_summary and deployment.schedules:
        found = (
            schedule.paused(dag)
            or health.component_down(deployment, "scheduler")
            or schedule.overdue(deployment, dag)
        )
    elif deployment.schedules and not has_run:
        found = schedule.paused(dag)
    stuck = assets.never_updated(deployment, dag) or assets.missed_event(deployment, dag)
    if found or stuck:
        return [found, stuck]
    if not has_run:
        return [schedule.never_run(deployment, dag)]
    return [None if dag.next_dagrun_run_after else assets.incomplete(deployment, dag, has_run)]


def diagnose_deployment(deployment: Deployment, unlimited: bool = False) -> Findings:
    found = health.components_down(deployment)
    found += [missing_dag.import_error(deployment, error) for error in deployment.import_errors]
    backlog = Backlog(deployment, unlimited=unlimited)
    suspects = _suspects(deployment, backlog)
    chosen = suspects if unlimited else suspects[:MOST_DAGS]
    for dag_id in chosen:
        found += filter(_needs_action, diagnose_runs(deployment, dag_id, unlimited=unlimited)[0])
    if left := suspects[len(chosen) :]:
        summary = f"{len(left)} more DAGs have an unrepaired failure or an open run"
        evidence = [Quote("state", abbreviate_list(left))]
        ask = [steps.why("The next", left[0]), steps.command("Read them all", "dagship why --all")]
        found.append(Diagnosis(Cause.NOT_READ, summary, "check", "Ask about each.", evidence, ask))
    elif older := unrepaired.unread(backlog, []):
        found.append(older)
    found += _missed_events(deployment, unlimited) if deployment.schedules else []
    seen = ["the heartbeats of Airflow's components"] if deployment.schedules else []
    seen += ["the import errors", "all runs of those DAGs, for a failure that nobody has repaired"]
    if deployment.schedules:
        which = "the unpaused DAGs" if unlimited else f"up to {MOST_CONSUMERS} unpaused DAGs"
        seen.append(f"{which} that assets start, for an update that has started no run")
    if chosen:
        seen.append(f"the oldest open runs of {abbreviate_list(chosen)}")
    return across_runs(found), seen


def _missed_events(deployment: Deployment, unlimited: bool) -> Iterator[Diagnosis]:
    api = deployment.api
    consumers = [
        it for it in api.dags(paused=False).all() if "Asset" in (it.timetable_summary or "")
    ]
    for dag in consumers if unlimited else consumers[:MOST_CONSUMERS]:
        if missed := assets.missed_event(deployment, api.dag(dag.dag_id)):
            yield replace(missed, subject=Subject(dag.dag_id))


def _needs_action(diagnosis: Diagnosis) -> bool:
    is_normal = diagnosis.action == "wait" or diagnosis.cause == Cause.ALL_SKIPPED
    return bool(diagnosis.exception or diagnosis.repairs) or not is_normal


def _suspects(deployment: Deployment, backlog: Backlog) -> list[str]:
    """Return the DAGs that failed most lately, then those with the oldest open runs."""
    # The backlog may be cut short before the last run of a DAG that seldom runs.
    red = deployment.api.dags(last_dag_run_state="failed").all()
    still_open = deployment.api.runs(state=OPEN_STATES, order_by="run_after").all()
    suspects: list[RunKey | Dag] = [*backlog.failed_tasks, *red, *backlog.failed_runs, *still_open]
    dag_ids = dict.fromkeys(suspect.dag_id for suspect in suspects)
    return [dag_id for dag_id in dag_ids if dag_id in deployment.dag_ids]
