"""A backfill, and then the repair of all that depends on its runs.

A note on one of the runs says that the repair has begun. It outlives a command that is killed, so
that the same command goes on, on any machine, and doesn't redo the dates a second time.
"""

import logging
import re
import time
from collections.abc import Iterator
from datetime import datetime, timezone
from functools import cached_property, partial

from dagship.actions import dags
from dagship.actions.backfill import Backfiller, Progress, name_of
from dagship.actions.repair.downstream import Downstream, Status
from dagship.actions.repair.tree import Tree
from dagship.actions.waits import Waits
from dagship.client.api import Unreachable, retry_during_outage
from dagship.client.records import Backfill, DagRun
from dagship.errors import CommandError

POLL_SECONDS = 2
_NOTE = "dagship is repairing what depends on the backfill that follows number {}.\n"
_NOTED = re.compile(re.escape(_NOTE).replace(r"\{\}", r"(\d+)"))

log = logging.getLogger(__name__)


class Repair:
    def __init__(self, backfiller: Backfiller) -> None:
        self.backfiller, self.client = backfiller, backfiller.client
        self.root = backfiller.dag.dag_id
        self.tree = Tree.below(self.client, self.root)
        self.latest = self.client.latest_backfill(self.root)
        self._is_held: bool | None = None
        if self.tree.feeds_assets(self.root) and not backfiller.asked.max_active_runs:
            backfiller.request.max_active_runs, backfiller.pace = 1, self._pace

    @cached_property
    def begun(self) -> Backfill | None:
        """The backfill of an earlier command that has not seen this repair to its end."""
        latest, request = self.latest, self.backfiller.request
        if not (latest and self.backfiller.has_range(latest)):
            return None
        asked = [(it.reprocess_behavior, it.dag_run_conf or None) for it in (latest, request)]
        notes = (_NOTED.search(run.note or "") for run in self.backfiller.in_range())
        is_open = any(note and int(note[1]) < latest.id for note in notes)
        return latest if is_open and asked[0] == asked[1] else None

    def preview(self) -> Iterator[str]:
        """Yield the tree of DAGs with the number of runs, and what can't be repaired."""
        redone = self.backfiller.in_range()
        planned = [] if self.begun else self.backfiller.plan()
        now = Downstream(self.client, self.tree, None).round(redone, acts=False)
        most = {self.root: len(planned) or len(redone)}
        counts = {self.root: _runs(len(planned))}
        for name in self.tree.order[1:]:
            links = [it for it in self.tree.into(name) if not self.tree.closes_a_cycle(it)]
            started = [most[it.upstream] for it in links if it.kind != "sensor"]
            most[name] = sum(started) if started else len(now[name].runs)
            counts[name] = f"up to {_runs(most[name])}" if started else _runs(most[name])
        yield from self.tree.drawing(counts)
        for name, reason in self.tree.obstacles(self.client).items():
            yield f"! {name} can't be repaired: {reason}"
        for link in self.tree.races():
            early = f"! {link.downstream} may start before {link.upstream} is repaired"
            yield f"{early}, and then runs again from {link.via} on"
        if begun := self.begun:
            yield f"This goes on with the repair that began at {begun.created_at:%F %R} UTC."

    def run(self, show: Progress, deadline: float) -> dict[str, Status] | None:
        """Return how each DAG has ended, or None if the deadline comes first."""
        backfiller, began = self.backfiller, datetime.now(timezone.utc)
        if not backfiller.target.schedules:
            raise CommandError("assets start no DAG unless schedules are on, so run `dagship up`")
        if backfill := self.begun:
            dags.require_consent(backfiller.target, backfiller.dag, backfiller.asked.unpause)
        else:
            self._note(self.latest.id if self.latest else 0)
            try:
                backfill, _ = backfiller.start()
            except Unreachable:
                raise  # The backfill may have begun all the same.
            except CommandError:
                self._drop_notes()
                raise
            if backfill:
                self._note(backfill.id - 1)  # The range may have had no run to hold the note.
        if backfill and not backfiller.follow(backfill, show, deadline, is_ours=False):
            return None
        self.tree = Tree.below(self.client, self.root)  # A task may have run for the first time.
        retry_before = began if backfiller.asked.redo == "failed" else None
        downstream = Downstream(self.client, self.tree, retry_before)
        waits = Waits(backfiller.target)
        while True:
            root = retry_during_outage(backfiller.in_range)
            found = retry_during_outage(partial(downstream.round, root, acts=True))
            if not any(status.is_pending for status in found.values()):
                break
            if time.monotonic() >= deadline:
                log.info("Timed out.")
                return None
            runs = [run for status in found.values() for run in status.runs.values()]
            waiting = sum(status.is_pending and not status.runs for status in found.values())
            show(sum(not run.is_open for run in runs), len(runs) + waiting)
            waits.report_runs(runs)
            time.sleep(POLL_SECONDS)
        if backfill and backfiller.asked.redo == "all":
            missed = (name_of(run) for run in root if _was_left_out(run, backfill))
            found[self.root].stale += [f"{it} was running, and so was not redone" for it in missed]
        self._drop_notes()
        return found

    def _pace(self, backfill: Backfill, left: list[DagRun]) -> None:
        """Let the next date start only once the updates of the last one have got their runs."""
        is_running = any(run.state == "running" for run in left)
        is_held = bool(left and (is_running or self.tree.backed_up(self.client)))
        if is_held != self._is_held:
            self.client.pause_backfill(backfill, is_held)
            self._is_held = is_held

    def _drop_notes(self) -> None:
        for run in self.backfiller.in_range():
            if _NOTED.search(run.note or ""):
                self.client.change_run(run, note=_NOTED.sub("", run.note or ""))

    def _note(self, after: int) -> None:
        for run in self.backfiller.in_range()[:1]:
            self.client.change_run(run, note=_NOTE.format(after) + _NOTED.sub("", run.note or ""))


def _was_left_out(run: DagRun, backfill: Backfill) -> bool:
    began, ended = run.queued_at or run.run_after, run.end_date or backfill.created_at
    return began < backfill.created_at <= ended


def _runs(count: int) -> str:
    return f"{count} run{'' if count == 1 else 's'}"
