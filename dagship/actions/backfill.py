"""Having Airflow run a DAG for a range of dates, and following that to its end."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone, tzinfo
from functools import partial

from msgspec.structs import replace

from dagship import params
from dagship.actions import dags, follow, pausing
from dagship.actions.schedule import LiveSchedule
from dagship.actions.waits import Waits
from dagship.client.api import PAGE_SIZE, ApiError, retry_during_outage
from dagship.client.records import OPEN_STATES, Backfill, BackfillRequest, DagRun, PlannedRun
from dagship.errors import CommandError
from dagship.target import Target
from dagship.wording import abbreviate_list

REPROCESS = {None: "none", "failed": "failed", "all": "completed"}
MOST_ACTIVE_RUNS = 10  # Airflow's default

Progress = Callable[[int, int], None]  # is given the number of runs that have ended, and of all

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Range:
    """A backfill as a person asks for it."""

    dag_id: str
    first: str
    last: str
    typed_params: params.Typed
    zone: tzinfo | None = None
    redo: str | None = None
    max_active_runs: int | None = None
    unpause: bool = False


@dataclass(frozen=True)
class Summary:
    """All the runs in a range, since a date that failed earlier is missing too."""

    succeeded: list[DagRun]
    failed: list[DagRun]
    hidden: list[DagRun]  # green, although a task has failed above an `all_done` task
    unfinished: list[DagRun]


def label(date: datetime) -> str:
    """Return a logical date in a form that --date takes."""
    return date.isoformat(timespec="minutes").replace("+00:00", "Z")


def name_of(run: DagRun) -> str:
    return label(run.logical_date) if run.logical_date else run.run_id


class Backfiller:
    """One command's backfill. `again` is the command that goes on after a cancellation."""

    def __init__(self, target: Target, asked: Range, again: str) -> None:
        self.target, self.client, self.asked, self.again = target, target.client, asked, again
        self.dag = dags.runnable(target, asked.dag_id)
        self.request = self._request()
        self.pace: Callable[[Backfill, list[DagRun]], None] | None = None  # sees the open runs

    def plan(self) -> list[PlannedRun]:
        try:
            return self.client.plan_backfill(self.request)
        except ApiError as error:
            if "depends_on_past" not in error.detail:
                raise
            needed = "so Airflow needs --redo failed or --redo all"
            raise CommandError(f"{self.dag.dag_id} has depends_on_past, {needed}") from error

    def run(self, show: Progress, deadline: float) -> Summary | None:
        """Start the backfill or join it, and follow it. Return None if the deadline comes first."""
        backfill, is_ours = self.start()
        if backfill and not self.follow(backfill, show, deadline, is_ours):
            return None
        return self._summary(backfill)

    def start(self) -> tuple[Backfill | None, bool]:
        """Return the backfill, unless no date needs one, and whether this command started it."""
        planned, latest = self.plan(), self.client.latest_backfill(self.dag.dag_id)
        joined = latest if latest and self._can_join(latest) else None
        # The same command may have been killed, and have left the DAG unpaused.
        is_repeat = latest and self.asked.unpause and not joined and self.has_range(latest)
        if latest and is_repeat and pausing.noted(self.client, latest):
            pausing.pause_again(self.client, latest)
            self.dag = replace(self.dag, is_paused=True)
        if not (joined or planned):
            return None, False
        dags.require_consent(self.target, self.dag, self.asked.unpause)
        return joined or self.client.start_backfill(self.request), not joined

    def in_range(self) -> list[DagRun]:
        """Return the runs that have one of the dates."""
        found = self.client.runs(self.dag.dag_id, order_by="logical_date", **self._span).all()
        return [run for run in found if run.stands_for_a_period]

    @property
    def _span(self) -> dict[str, datetime]:
        return {
            "logical_date_gte": self.request.from_date,
            "logical_date_lte": self.request.to_date,
        }

    def _request(self) -> BackfillRequest:
        asked, dag = self.asked, self.dag
        schedule = LiveSchedule(self.target, dag, asked.zone)
        if not schedule.is_scheduled:
            instead = f"use `dagship run {dag.dag_id} --date`"
            raise CommandError(f"{dag.dag_id} has no time schedule; {instead}")
        first = schedule.since_start(schedule.period(asked.first)).first
        if first > (last := schedule.period(asked.last).last):
            raise CommandError(f"--from {asked.first} is after --to {asked.last}")
        if problem := schedule.problem(first):
            raise CommandError(problem)
        last = min(last, schedule.end or last).replace(microsecond=0)
        ends = (first.astimezone(timezone.utc), last.astimezone(timezone.utc))
        # A backfill's own limit replaces the DAG's, which may be there to keep runs apart.
        usual = min(dag.max_active_runs or MOST_ACTIVE_RUNS, MOST_ACTIVE_RUNS)
        limit = asked.max_active_runs or usual
        conf = params.conf(dag.dag_id, asked.typed_params, dag.params) or None
        return BackfillRequest(dag.dag_id, *ends, REPROCESS[asked.redo], limit, conf)

    def has_range(self, backfill: Backfill) -> bool:
        request = self.request
        return (backfill.from_date, backfill.to_date) == (request.from_date, request.to_date)

    def _can_join(self, latest: Backfill) -> bool:
        """Return whether the DAG's latest backfill is under way. Raise if it is another one."""
        if latest.completed_at:
            return False
        runs = self.client.runs_of(latest)  # none yet, while Airflow creates them
        if runs and not any(run.is_open for run in runs):
            log.info("Waiting for Airflow to close the last backfill")  # It looks every 30 s.
            if self.target.home:  # Only the embedded Airflow can retry a cancelled backfill's runs.
                with suppress(CommandError):
                    self.client.cancel_backfill(latest)
            while not self.client.has_closed(latest):
                time.sleep(1)
            return False
        span = f"from {label(latest.from_date)} to {label(latest.to_date)}"
        other = f"another backfill of {latest.dag_id} is under way, {span}"
        if not (runs and self.has_range(latest)):
            raise CommandError(other)
        if (latest.dag_run_conf or None) != self.request.dag_run_conf:
            raise CommandError(f"{other}, with other params")
        if self.request.reprocess_behavior not in ("none", latest.reprocess_behavior):
            raise CommandError(f"{other}, without that --redo")
        if latest.is_paused:
            if not self.asked.unpause:
                raise CommandError(f"{other}, and has been paused; add --unpause to go on with it")
            self.client.pause_backfill(latest, False)
        log.info("Following the backfill of these dates that is under way")
        return True

    def follow(self, backfill: Backfill, show: Progress, deadline: float, is_ours: bool) -> bool:
        """Keep the DAG unpaused until the backfill ends. Return whether it has."""
        client, dag, has_ended, must_pause = self.client, self.dag, False, False
        try:
            runs = client.runs_of(backfill)
            is_ours = follow.resume(self.target, runs) or is_ours
            if dag.is_paused and self.target.schedules:
                pausing.note_pause(client, backfill)
            must_pause = bool(pausing.noted(client, backfill))
            dags.unpause(self.target, dag)
            has_ended = self._watch(backfill, len(runs), show, deadline)
            if has_ended and must_pause:
                pausing.await_other_runs(client, backfill, deadline)
            return has_ended
        finally:
            try:
                if is_ours and not has_ended:
                    self._cancel(backfill, halts=must_pause or not self.target.schedules)
                elif not has_ended:
                    log.info("The backfill is not cancelled, and the same command goes on with it.")
            finally:
                if must_pause and (is_ours or has_ended or dag.is_paused):
                    pausing.pause_again(client, backfill)
                elif must_pause:
                    other = "The command that follows the backfill to its end"
                    log.info(f"{other} pauses {dag.dag_id} again.")

    def _watch(self, backfill: Backfill, total: int, show: Progress, deadline: float) -> bool:
        client, dag_id, waits = self.client, backfill.dag_id, Waits(self.target)
        while True:
            # The DAG first: another command pauses it only when no run is left.
            is_paused = retry_during_outage(lambda: client.is_paused(dag_id))
            runs = retry_during_outage(lambda: client.runs_of(backfill, state=OPEN_STATES))
            show(total - len(runs), total)
            if self.pace:
                retry_during_outage(partial(self.pace, backfill, runs))
            if not runs:
                return True
            if is_paused:
                raise CommandError(f"{dag_id} has been paused, so its backfill can't go on")
            waits.report_runs(runs)
            if time.monotonic() >= deadline:
                log.info("Timed out.")
                return False
            time.sleep((0.3 if self.pace else 1) + len(runs) // PAGE_SIZE)

    def _cancel(self, backfill: Backfill, halts: bool) -> None:
        """Cancel what is left. With `halts`, the running runs would never end, so fail them too."""
        if left := self.client.runs_of(backfill, state=OPEN_STATES):
            self.client.cancel_backfill(backfill)
            for run in self.client.runs_of(backfill, state="running") if halts else []:
                follow.fail(self.client, run)
            names = abbreviate_list(map(name_of, left))
            log.info(f"The backfill is cancelled, and {len(left)} runs are left: {names}")
            log.info(f"To go on: {self.again}")

    def _summary(self, backfill: Backfill | None) -> Summary:
        client, asked, runs = self.client, self.asked, self.in_range()
        if backfill:  # The run of a partition has no logical date.
            runs += [run for run in client.runs_of(backfill) if not run.logical_date]
        elif not runs:
            raise CommandError(
                f"no run of {asked.dag_id} is due from {asked.first} to {asked.last}"
            )
        else:
            log.info(
                "Nothing was started, since each date has a run. `--redo all` runs them again."
            )
        flawed = {
            it.run_id for it in client.tasks(asked.dag_id, state="failed", **self._span).all()
        }
        green = [run for run in runs if run.state == "success"]
        return Summary(
            succeeded=[run for run in green if run.run_id not in flawed],
            failed=[run for run in runs if run.state == "failed"],
            hidden=[run for run in green if run.run_id in flawed],
            unfinished=[run for run in runs if run.is_open],
        )
