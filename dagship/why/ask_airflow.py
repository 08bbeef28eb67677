"""The questions that are put to a running Airflow."""

from collections import Counter
from dataclasses import replace

import msgspec

from dagship.client.airflow import AirflowClient
from dagship.client.api import ApiError, Unreachable
from dagship.client.records import DagDetails, DagRun
from dagship.errors import CommandError
from dagship.why.causes import health, late, missing_dag, schedule
from dagship.why.facts import Deployment, Run, usual
from dagship.why.model import Quote, Report
from dagship.why.triage import dags, grouping, runs
from dagship.why.triage.listing import Brief as Brief
from dagship.why.triage.listing import briefs as briefs
from dagship.wording import abbreviate_list, seconds_since

SHORT_RUN = 60  # in seconds; beside a failure, the time of a shorter run is of no interest
FAR_LATE = 600


def diagnose_deployment(deployment: Deployment, unlimited: bool = False) -> Report:
    """Diagnose Airflow's health and all DAGs. `unlimited` reads every failed run and every log."""
    count = deployment.api.dags().count()
    found, seen = dags.diagnose_deployment(deployment, unlimited)
    verdict = f"Nothing is failing in the {count} DAGs that you may see."
    return Report(found, _all_clear(deployment, verdict, seen))


def diagnose_dag(
    deployment: Deployment,
    dag_id: str,
    run_id: str | None = None,
    task_id: str | None = None,
    unlimited: bool = False,
) -> Report:
    """Diagnose a DAG that may not exist, or only one of its runs or tasks."""
    if not (dag := deployment.api.find_dag(dag_id)):
        deployment.api.dags().count()  # so that a wrong login or URL can't pass for a missing DAG
        return Report([missing_dag.not_there(deployment, dag_id)])
    if run_id:
        return diagnose_run(deployment, dag_id, run_id, task_id, unlimited=unlimited, timed=True)
    if task_id:
        found, seen = dags.diagnose_runs(deployment, dag_id, task_id, unlimited)
        if not seen:
            raise CommandError(f"{dag_id} has never run")
        verdict = f"Nothing is wrong with {task_id} in {dag_id} so far."
        return Report(found, _all_clear(deployment, verdict, seen))
    found, seen = dags.diagnose_dag(deployment, dag, unlimited)
    all_clear = _all_clear(deployment, f"Nothing is wrong with {dag_id} so far.", seen)
    if dag.next_dagrun_run_after and deployment.schedules:
        all_clear += f"\nIt is not due yet: {schedule.next_run(dag)}"
    return Report(found, all_clear)


def diagnose_run(
    deployment: Deployment,
    dag_id: str,
    run_id: str,
    task_id: str | None = None,
    map_index: int | None = None,
    unlimited: bool = False,
    timed: bool = False,
) -> Report:
    """Diagnose a run, or one of its tasks. With `timed`, also account for its time."""
    run = Run(deployment, deployment.api.find_run(dag_id, run_id))
    found = runs.diagnose_run(run, task_id, map_index, unlimited)
    delays, timeline = runs.lateness(run, found, task_id, map_index) if timed else ([], None)
    states = Counter(t.state or "not started" for t in run.tasks if task_id in (None, t.task_id))
    counts = ", ".join(f"{count} {state}" for state, count in states.items())
    seen = [f"this run alone ({run.record.state})", f"the task instances: {counts}"]
    seen += [] if found else runs.looked_at(run, timeline, task_id)
    subject = f"{task_id} in {run.subject}" if task_id else str(run.subject)
    so_far = " so far" if run.record.is_open else ""
    all_clear = _all_clear(deployment, f"Nothing is wrong with {subject}{so_far}.", seen)
    if running := [task.name for task in run.tasks_in("running")]:
        all_clear += f"\nRunning: {abbreviate_list(running)}."
    account = []
    if timeline and not delays and (timeline.seconds >= SHORT_RUN or not found):
        account = [Quote("time", f"it {late.headline(timeline)}")] if found else []
        account += late.account(timeline)
    return Report([*found, *delays], all_clear, timeline, account)


def far_late(deployment: Deployment) -> dict[str, tuple[float, str]]:
    """Return each DAG whose open run is far later than usual, with the delay and a summary."""
    found = {}
    for record in deployment.api.runs(state="running", order_by="-run_after").all():
        run, going = Run(deployment, record), seconds_since(usual.begin(record))
        samples = sorted(run.usual.lengths()) if going > FAR_LATE else []
        typical = usual.typical(samples)
        # Against the second longest, so that a DAG's weekly long run is no surprise.
        if typical is not None and going > max(2 * typical + FAR_LATE, 1.5 * samples[-2]):
            delays, _ = runs.lateness(run, [])
            summary = "".join(f"{record.run_id} {one.summary}" for one in Report(delays).diagnoses)
            found[record.dag_id] = (going - typical, summary)
    return found


def diagnose_dates(deployment: Deployment, failed: dict[str, DagRun]) -> Report:
    """Diagnose each fault of a DAG's named runs once, the most frequent first."""
    names = {run.run_id: name for name, run in failed.items()}
    fresh = (Run(deployment, deployment.api.run(run)) for run in failed.values())
    groups = grouping.by_fault(one for run in fresh for one in runs.diagnose_run(run))
    found = []
    for group in sorted(groups, key=len, reverse=True):
        dates = dict.fromkeys(names[one.subject.run_id] for one in group)
        quote = Quote("dates", f"{len(dates)}: {abbreviate_list(dates)}")
        found.append(replace(group[0], evidence=[quote, *group[0].evidence]))
    return Report(found)


def diagnose_unrunnable(deployment: Deployment, dag_id: str, dag: DagDetails | None) -> Report:
    """Diagnose a DAG that no file defines now. `dag` is Airflow's record, which may lag behind."""
    stale = dag and msgspec.structs.replace(dag, is_stale=True)
    broken = missing_dag.broken_or_stale(deployment, stale) if stale else None
    return Report([broken or missing_dag.not_there(deployment, dag_id)])


def diagnose_outage(api: AirflowClient, error: ApiError | Unreachable) -> Report:
    """Diagnose an API that gives no answer, or a server's error."""
    return Report([health.api_down(api, error)])


def _all_clear(deployment: Deployment, verdict: str, seen: list[str]) -> str:
    lines = [f"{verdict} This looked at:", *(f"- {one}" for one in seen)]
    if deployment.refused:
        lines.append(f"The API refused to show: {', '.join(sorted(deployment.refused))}.")
    return "\n".join(lines)
