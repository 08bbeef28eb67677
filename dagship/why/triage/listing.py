"""Runs in brief: each with its time against the usual, and the reason if it has failed."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime

from dagship.client.airflow import READERS
from dagship.client.records import OPEN_STATES, DagRun, TaskInstance
from dagship.why.facts import Deployment, Run, usual
from dagship.why.facts.run import marks_success
from dagship.why.model import Cause, Report, Subject
from dagship.why.triage.runs import diagnose_run
from dagship.wording import seconds_since


@dataclass(frozen=True)
class Brief:
    run: DagRun
    seconds: float
    usual: float | None
    reason: str  # the first failure's reason, or else its cause; "late"; or nothing
    summary: str  # masked
    reasons: frozenset[str] = frozenset()  # the reasons and the causes of all its failures


def briefs(
    deployment: Deployment, dag_id: str, only_failed: bool, since: datetime | None, most: int | None
) -> list[Brief]:
    """Return the runs that are open or have ended since then, the latest first."""
    api = deployment.api

    def listed(**filters: object) -> list[DagRun]:
        listing = api.runs(dag_id, order_by="-run_after", **filters)
        return listing.first(most) if most else listing.all()

    runs = listed(end_date_gte=since, state="failed" if only_failed else None)
    oldest = runs[-1].run_after if len(runs) == most else None
    runs += [] if only_failed else listed(state=OPEN_STATES)
    # A run that is green or still open may hold a failed task.
    filters = {"end_date_gte": since, "run_after_gte": oldest, "order_by": "id"}
    flawed = {Subject.from_run(it): it for it in api.tasks(dag_id, state="failed", **filters).all()}
    known = {Subject.from_run(run): run for run in runs}
    if only_failed:
        known |= {key: api.run(task) for key, task in flawed.items() if key not in known}
    runs = sorted(known.values(), key=lambda run: run.run_after, reverse=True)[:most]
    # For a DAG with many runs here, one list of its history is cheaper than one for each.
    counts = Counter(run.dag_id for run in runs if run.state == "success")
    histories = {
        name: usual.successes(deployment, name, None).at_least(count + 2 * usual.MOST_RUNS)
        for name, count in counts.items()
        if count > usual.MOST_RUNS
    }

    def brief(record: DagRun) -> Brief:
        samples = usual.Usual(deployment, record, histories.get(record.dag_id)).lengths()
        return _brief(Run(deployment, record), samples, flawed.get(Subject.from_run(record)))

    with ThreadPoolExecutor(READERS) as readers:
        return [it for it in readers.map(brief, runs) if it.reasons or not only_failed]


def _brief(run: Run, samples: list[float], failed: TaskInstance | None) -> Brief:
    record, typical = run.record, usual.typical(samples)
    seconds = max(seconds_since(usual.begin(record)) - seconds_since(record.end_date), 0)
    if failed and record.state == "success" and any(marks_success(it, failed) for it in run.events):
        failed = None
    if record.state != "failed" and not failed:
        is_late = typical is not None and seconds > typical + usual.margin(samples)
        return Brief(record, seconds, typical, Cause.LATE.value if is_late else "", "")
    found = Report(diagnose_run(run)).diagnoses
    names = [it.reason.name if it.reason else it.cause.value for it in found]
    names = names or [Cause.UNEXPLAINED.value]
    every = frozenset([*names, *(it.cause.value for it in found)])
    return Brief(record, seconds, typical, names[0], found[0].summary if found else "", every)
