"""Retrying the runs that an outage has failed, in all DAGs, each after those that it depends on."""

import logging
import time
from collections.abc import Callable
from functools import partial

from dagship import links
from dagship.actions import follow
from dagship.actions.repair import triggers
from dagship.actions.repair.tree import upstream_first
from dagship.actions.retry import retry
from dagship.actions.waits import Waits
from dagship.client.api import retry_during_outage
from dagship.client.records import FAILED_STATES, DagRun
from dagship.errors import CommandError
from dagship.target import Target

log = logging.getLogger(__name__)


def _in_waves(target: Target, runs: list[DagRun], among: list[links.Link]) -> list[list[DagRun]]:
    """Return the runs in groups, each of which depends only on the groups before it."""
    client, names = target.client, sorted({run.dag_id for run in runs})
    depth: dict[str, int] = {}
    for name in upstream_first(names, among):
        above = (depth.get(link.upstream, -1) for link in among if link.downstream == name)
        depth[name] = max(above, default=-1) + 1
    # A trigger that has failed with its run starts that work again, so the run needs no retry.
    parents = {link.upstream for link in among if link.kind == "trigger"}
    failed = (it for run in runs if run.dag_id in parents for it in client.tasks_of(run))
    waiting = (it for it in failed if it.state == "failed" and links.awaits_child(client, it))
    children = list(filter(None, (links.child_of(client, task) for task in waiting)))
    for child in children:
        log.info(f"{child.dag_id} {child.run_id} is left to the task that triggers it")
    left = {(child.dag_id, child.run_id) for child in children}
    for run in (it for it in runs if it.triggered_by == "operator"):
        if links.replacement_of(client, run, among):
            log.info(
                f"{run.dag_id} {run.run_id} is left out, since its trigger has started another"
            )
            left.add((run.dag_id, run.run_id))
    waves: dict[int, list[DagRun]] = {}
    for run in sorted(runs, key=lambda run: (depth[run.dag_id], run.run_after)):
        if (run.dag_id, run.run_id) not in left:
            waves.setdefault(depth[run.dag_id], []).append(run)
    return list(waves.values())


def retry_all(
    target: Target,
    runs: list[DagRun],
    show: Callable[[int, int], None],
    deadline: float,
    note: str | None,
    unpause: bool,
) -> tuple[list[DagRun], dict[str, str]]:
    """Return the runs that were retried, as they are now, and the reason for each that was not."""
    client, waits = target.client, Waits(target)
    waves = _in_waves(target, runs, among := links.between_dags(client))
    total, retried, refused = sum(map(len, waves)), list[DagRun](), dict[str, str]()
    for wave in waves:
        going = []
        for run in wave:
            try:
                if time.monotonic() >= deadline:
                    raise CommandError("the time was up")
                _require_repaired_partners(target, run)
                going.append(retry(target, run.dag_id, run.run_id, note=note, unpause=unpause))
            except CommandError as error:
                refused[f"{run.dag_id} {run.run_id}"] = str(error)
        with follow.owning(target, going):
            follow.resume(target, going)
            left = going
            while left and time.monotonic() < deadline:
                show(len(retried) + len(refused) + len(going) - len(left), total)
                time.sleep(follow.POLL_SECONDS)
                waits.report_runs(left)
                left = [run for run in left if retry_during_outage(partial(_goes_on, target, run))]
        retried += map(client.run, going)
    show(total, total)
    for run in (it for it in runs if not any(it in wave for wave in waves)):
        other = links.replacement_of(client, run, among)
        if other and client.snapshot(other).is_sound:
            client.change_run(run, state="success", note=f"{other.run_id} has done its work.")
            log.info(f"{run.dag_id} {run.run_id} is marked as a success, as its replacement is one")
        elif not client.snapshot(run).is_sound:
            refused[f"{run.dag_id} {run.run_id}"] = (
                "it was left to its trigger, which did not mend it"
            )
    return retried, refused


def _goes_on(target: Target, run: DagRun) -> bool:
    client = target.client
    if client.run(run).is_open:
        return not client.is_paused(run.dag_id)
    failed = client.tasks(run.dag_id, run.run_id, state="failed").all()
    return any(triggers.stand_in(client, task) for task in failed)


def _require_repaired_partners(target: Target, run: DagRun) -> None:
    """Refuse a run whose sensor would only wait again for a run that is still failed."""
    client = target.client
    for task in client.tasks(run.dag_id, run.run_id, state="failed").all():
        if awaited := links.awaited_by(client, task):
            for other in filter(None, (client.run_at(awaited.dag_id, it) for it in awaited.dates)):
                states = {it.state for it in awaited.among(client, client.tasks_of(other))}
                if other.state == "failed" and states.intersection(FAILED_STATES):
                    raise CommandError(f"it waits for {awaited}, which is still failed")
