"""Why a DAG has no new run."""

from dagship import links
from dagship.client.records import DagDetails
from dagship.why.causes import assets, whole_run
from dagship.why.facts import Deployment
from dagship.why.model import Cause, Diagnosis, Quote, steps
from dagship.wording import abbreviate_list, format_duration, format_time, seconds_since

OVERDUE_SECONDS = 60


def paused(dag: DagDetails) -> Diagnosis | None:
    if not dag.is_paused:
        return None
    advice = "Switch it on in the web UI, unless somebody paused it on purpose."
    if dag.catchup and dag.timetable_summary:
        advice += " It has catchup set, so it will then run every interval that it has missed."
    evidence = [Quote("state", f"paused; its schedule is {dag.timetable_summary or 'None'}")]
    if limit := dag.max_consecutive_failed_dag_runs:
        evidence.append(Quote("state", f"Airflow pauses it after {limit} failed runs in a row"))
    summary = f"{dag.dag_id} is paused: it starts no task, not even in a run triggered by hand"
    unpause = steps.unpause(dag.dag_id)
    return Diagnosis(Cause.PAUSED, summary, "fix", advice, evidence, [unpause])


def overdue(deployment: Deployment, dag: DagDetails) -> Diagnosis | None:
    if seconds_since(dag.next_dagrun_run_after) < OVERDUE_SECONDS:
        return None
    return whole_run.max_active_runs(deployment, dag) or Diagnosis(
        Cause.OVERDUE,
        "a run is due, and the scheduler has not created it",
        "check",
        "The candidates:\n"
        "- the DAG was unpaused a moment ago, or is catching up\n"
        "- [scheduler] use_job_schedule is off\n"
        "- the scheduler is overloaded, or fails on this DAG's timetable",
        [Quote("schedule", next_run(dag))],
        [steps.pod_logs("scheduler")],
    )


def never_run(deployment: Deployment, dag: DagDetails) -> Diagnosis:
    by_hand = [steps.trigger(dag.dag_id)]
    schedule = [Quote("schedule", dag.timetable_summary or "None")]
    if not dag.timetable_summary:
        summary = "the DAG has no schedule, and nobody has triggered it"
        advice = "Trigger it, or give it a schedule: Airflow 3's default is None."
        return Diagnosis(Cause.NOT_TRIGGERED, summary, "fix", advice, schedule, by_hand)
    if not deployment.schedules:
        summary = "nothing is scheduled while the embedded Airflow is down"
        advice = "Keep it up for as long as schedules should run."
        if dag.is_paused:
            advice += " The DAG is paused too: switch it on in the web UI."
        up = [steps.command("Start it", "dagship up")]
        return Diagnosis(Cause.SCHEDULES_OFF, summary, "fix", advice, schedule, up + by_hand)
    if dag.next_dagrun_run_after:
        advice = "A run that covers an interval starts when the interval has ended."
        evidence = [*schedule, Quote("schedule", next_run(dag))]
        return Diagnosis(
            Cause.NOT_DUE, "its first run is not due yet", "wait", advice, evidence, by_hand
        )
    if dag.asset_expression:
        evidence = [Quote("schedule", abbreviate_list(links.asset_names(dag.asset_expression)))]
        advice = "It runs when a task updates those."
        unseen = Diagnosis(
            Cause.WAITING_FOR_ASSETS, "it waits for its assets", "wait", advice, evidence
        )
        return assets.incomplete(deployment, dag, has_run=False) or unseen
    limits = {"start_date": dag.start_date, "end_date": dag.end_date}
    dates = [Quote(name, format_time(date)) for name, date in limits.items() if date]
    advice = "Check its start_date and end_date. Without catchup, past intervals are not run."
    return Diagnosis(
        Cause.SCHEDULE_ENDED, "its schedule has no next run", "fix", advice, schedule + dates
    )


def next_run(dag: DagDetails) -> str:
    if not (due := dag.next_dagrun_run_after):
        return "no next run"
    late = seconds_since(due)
    distance = f"{format_duration(late)} ago" if late > 0 else f"in {format_duration(late)}"
    text = f"next run at {format_time(due)}, {distance}"
    start, end = dag.next_dagrun_data_interval_start, dag.next_dagrun_data_interval_end
    if start and end and start != end:
        text += f"\nfor the interval from {format_time(start)} to {format_time(end)}"
    return text
