"""Bringing all that depends on some runs up to date with them.

No progress is stored. Each round reads from Airflow what is stale, and takes only the steps that
Airflow won't, so a command that was killed can simply go on.
"""

import logging
from dataclasses import dataclass, field
from datetime import datetime

from dagship import links
from dagship.actions.repair import triggers
from dagship.actions.repair.sensors import Sensors
from dagship.actions.repair.tree import Tree
from dagship.client.airflow import AirflowClient
from dagship.client.records import (
    FAILED_STATES,
    FINISHED_STATES,
    OPEN_STATES,
    DagRun,
    RunKey,
    TaskInstance,
)
from dagship.links import Awaited, Link
from dagship.wording import abbreviate_list

log = logging.getLogger(__name__)


@dataclass
class Status:
    """One DAG's part in a repair."""

    runs: dict[str, DagRun] = field(default_factory=dict)  # those that hold the dependent work
    failed: set[str] = field(default_factory=set)
    stale: list[str] = field(default_factory=list)  # the reasons
    to_clear: dict[str, list[TaskInstance]] = field(default_factory=dict)  # sensors, by run
    is_pending: bool = False

    @property
    def is_repaired(self) -> bool:
        return not (self.failed or self.stale or self.is_pending)


class Downstream:
    """The repair of a tree. Runs that had failed by `retry_before` are tried once more."""

    def __init__(self, client: AirflowClient, tree: Tree, retry_before: datetime | None) -> None:
        self.client, self.tree, self.retry_before = client, tree, retry_before
        self._sensors = Sensors(client)
        self._ended: dict[tuple[str, str, object], list[TaskInstance]] = {}
        self._retried: set[tuple[str, str]] = set()

    def round(self, root: list[DagRun], *, acts: bool) -> dict[str, Status]:
        """Return how each DAG stands. With `acts`, also take the steps that are due."""
        found = {name: Status() for name in self.tree.order}
        found[self.tree.order[0]].runs = {run.run_id: run for run in root}
        for name, status in found.items():
            forward = [it for it in self.tree.into(name) if not self.tree.closes_a_cycle(it)]
            status.is_pending = acts and any(found[it.upstream].is_pending for it in forward)
            if status.is_pending:
                continue
            for link in forward:
                follow = {"asset": self._asset, "trigger": self._trigger, "sensor": self._sensor}
                follow[link.kind](link, found[link.upstream], status)
                if not found[link.upstream].is_repaired:
                    status.stale.append(f"{link.upstream} is not repaired")
            if acts:
                self._advance(name, status)
        for link in filter(self.tree.closes_a_cycle, self.tree.links):
            probe = Status()
            if link.kind == "sensor":
                self._sensor(link, found[link.upstream], probe)
            if link.kind != "sensor" or probe.stale or probe.to_clear:
                found[link.downstream].stale.append(f"its link to {link.upstream} is a cycle")
        return found

    def _asset(self, link: Link, above: Status, status: Status) -> None:
        client, name = self.client, link.downstream
        queued = client.queued_assets(name)  # first, since an event leaves the queue for a run
        for run in above.runs.values():
            source = {"source_dag_id": run.dag_id, "source_run_id": run.run_id}
            listing = client.asset_events(asset_id=link.asset_id, order_by="timestamp", **source)
            if (events := links.unless_queued(listing.all)) is None:
                self._await_queued_runs(status)
                return
            latest = {(it.source_task_id, it.source_map_index): it for it in events}
            for task in self._tasks(run):
                event = latest.get((task.task_id, task.map_index))
                if not (event and event.timestamp and task.start_date and task.state == "success"):
                    continue
                if event.timestamp < task.start_date:  # as after a marking
                    status.stale.append(f"{task.task_id} has not updated {link.via} again")
                    continue
                taken = [it["run_id"] for it in event.created_dagruns if it["dag_id"] == name]
                status.runs |= {it: client.run(RunKey(name, it)) for it in taken}
                if taken:
                    continue
                if (dag := client.dag(name)).is_paused:
                    status.stale.append("it is paused")
                elif link.asset_id not in queued:
                    status.stale.append(f"Airflow has given an update of {link.via} to no run")
                elif others := links.lacking(client, dag, queued):
                    status.stale.append(f"it waits for an update of {abbreviate_list(others)}")
                else:
                    status.is_pending = True

    def _await_queued_runs(self, status: Status) -> None:
        queued = self.client.runs(state="queued", run_type="asset_triggered").all()
        if paused := [it.dag_id for it in queued if self.client.is_paused(it.dag_id)]:
            status.stale.append(f"Airflow shows no events while {paused[0]} is paused with a run")
        else:
            status.is_pending = True

    def _trigger(self, link: Link, above: Status, status: Status) -> None:
        for run in above.runs.values():
            for task in (it for it in self._tasks(run) if it.task_id == link.via):
                named = self.client.rendered(task).get(links.TRIGGER, link.downstream)
                if named != link.downstream or task.start_date == task.end_date:
                    continue
                child = links.child_of(self.client, task)
                # A deferral overwrites the task's other timestamps.
                began = min(
                    filter(None, [task.queued_when, task.start_date]), default=run.run_after
                )
                if child and child.queued_at and child.queued_at >= began:
                    status.runs[child.run_id] = child
                    if child.run_after < began and links.has_other_conf(self.client, task, child):
                        status.stale.append(f"{child.run_id} has kept its old conf")
                elif child or task.state == "success":
                    status.stale.append(f"{task.task_id} has not started it anew in {run.run_id}")

    def _sensor(self, link: Link, above: Status, status: Status) -> None:
        by_date = {run.logical_date: run for run in above.runs.values() if run.logical_date}
        waiters = self._sensors.near(link, by_date)
        for task, awaited in waiters:
            partners = [by_date[date] for date in awaited.dates if date in by_date]
            if not awaited.dates:
                status.stale.append(f"nothing tells which run {link.via} has waited for")
            elif not any(it.is_open or it.run_id in above.failed for it in partners):
                status.runs[task.run_id] = self.client.run(task)
                if task.state in FINISHED_STATES and self._is_stale(task, awaited, partners):
                    status.to_clear.setdefault(task.run_id, []).append(task)
        if not waiters and any(not it.stands_for_a_period for it in above.runs.values()):
            status.stale.append(f"{link.via} waits for a date that the new runs don't have")

    def _is_stale(self, sensor: TaskInstance, awaited: Awaited, partners: list[DagRun]) -> bool:
        tasks = (it for run in partners for it in awaited.among(self.client, self._tasks(run)))
        ends = filter(None, (task.end_date for task in tasks))
        return any(sensor.end_date and sensor.end_date < end for end in ends)

    def _advance(self, name: str, status: Status) -> None:
        client, runs = self.client, sorted(status.runs.values(), key=lambda run: run.run_after)
        if (status.to_clear or any(run.is_open for run in runs)) and client.is_paused(name):
            status.stale.append("it is paused")
            status.runs, status.is_pending = {}, False
            return
        going = [run for run in runs if run.is_open and run.run_id not in status.to_clear]
        for run in runs:
            tasks = self._tasks(run)
            failed = [it for it in tasks if it.state in FAILED_STATES]
            if sensors := status.to_clear.get(run.run_id):
                if self._has_room(name, going):
                    log.info(f"Clearing {name} {run.run_id}, from {sensors[0].task_id} on")
                    client.retry(sensors, None)
                    going.append(run)
            elif run.is_open or any(triggers.stand_in(client, it, self._may_rerun) for it in tasks):
                pass
            elif failed and self._may_retry(run):
                log.info(f"Retrying {name} {run.run_id}")
                client.retry(failed, None)
            else:
                status.failed.update([run.run_id] if failed or run.state == "failed" else [])
                continue
            status.is_pending = True
            self._ended.pop((name, run.run_id, run.end_date), None)

    def _has_room(self, name: str, going: list[DagRun]) -> bool:
        """Return whether another run may go. Asset updates that come together can be lost."""
        return not (self.tree.feeds_assets(name) and (going or self.tree.backed_up(self.client)))

    def _may_rerun(self, child: DagRun) -> bool:
        going = self.client.runs(child.dag_id, state=OPEN_STATES).first()
        return self._has_room(child.dag_id, going)

    def _may_retry(self, run: DagRun) -> bool:
        is_old = self.retry_before and run.end_date and run.end_date < self.retry_before
        is_first = (run.dag_id, run.run_id) not in self._retried
        self._retried.add((run.dag_id, run.run_id))
        return bool(is_old and is_first)

    def _tasks(self, run: DagRun) -> list[TaskInstance]:
        if run.is_open:
            return []
        if (key := (run.dag_id, run.run_id, run.end_date)) not in self._ended:
            self._ended[key] = self.client.tasks_of(run)
        return self._ended[key]
