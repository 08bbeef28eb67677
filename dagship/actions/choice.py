"""Finding the run that a person means by an id or by a date."""

import logging
from datetime import timezone, tzinfo

from dagship import dates
from dagship.actions.schedule import LiveSchedule
from dagship.client.records import DagRun, RunKey
from dagship.errors import CommandError
from dagship.target import Target
from dagship.wording import abbreviate_list

log = logging.getLogger(__name__)


def find_run(
    target: Target, dag_id: str, text: str, zone: tzinfo | None = None, *, only_reads: bool = False
) -> DagRun:
    """Return the run with that id, or else that of the date. Of several, a failed one is meant."""
    client = target.client
    if run := client.run_or_none(RunKey(dag_id, text)):
        return run
    try:
        dates.parse(text, timezone.utc)
    except (ValueError, OverflowError):
        raise CommandError(f"{dag_id} has no run {text}; see `dagship runs {dag_id}`") from None
    schedule = LiveSchedule(target, client.dag(dag_id), zone)
    if schedule.only_assets or not schedule.is_scheduled:  # No schedule gives its days a zone.
        schedule = LiveSchedule(target, client.dag(dag_id), zone or timezone.utc)
        schedule.only_assets = False
    period = schedule.period(text)
    dated = client.runs(dag_id, logical_date_gte=period.first, logical_date_lte=period.last).all()
    started = client.runs(dag_id, run_after_gte=period.first, run_after_lte=period.last).all()
    runs = sorted([*dated, *(it for it in started if not it.logical_date)], key=_date)
    if not runs:
        raise CommandError(f"{dag_id} has no run for {text}; see `dagship runs {dag_id}`")
    *others, run = [it for it in runs if it.state == "failed"] or runs
    if others and not only_reads:
        names = abbreviate_list(it.run_id for it in (*others, run))
        raise CommandError(f"{dag_id} has several runs for {text}, so name one: {names}")
    which = "the latest that failed" if run.state == "failed" else "the latest"
    several = f", {which} of {len(runs)} runs" if runs[1:] else ""
    log.info(f"The run for {text} ({period.first.tzname()}) is {run.run_id}{several}.")
    return run


def _date(run: DagRun) -> float:
    return (run.logical_date or run.run_after).timestamp()
