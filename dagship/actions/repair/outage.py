"""Retrying the runs that an outage has failed, in all DAGs, each after those that it depends on."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

from dagship import links
from dagship.actions import follow
from dagship.actions.repair import triggers
from dagship.actions.repair.tree import Tree
from dagship.actions.retry import retry
from dagship.actions.waits import Waits
from dagship.client.airflow import AirflowClient
from dagship.client.api import retry_during_outage
from dagship.client.records import FAILED_STATES, DagRun
from dagship.errors import CommandError
from dagship.links import Link
from dagship.target import Target

log = logging.getLogger(__name__)


def _left_to_triggers(client: AirflowClient, runs: list[DagRun], every: list[Link]) -> list[DagRun]:
    """Return the runs whose trigger has started their work again, or will when it is retried."""
    parents = {link.upstream for link in every if link.kind == "trigger"}
    tasks = (it for run in runs if run.dag_id in parents for it in client.tasks_of(run))
    waiting = (it for it in tasks if it.state == "failed" and links.awaits_child(client, it))
    children = filter(None, (links.child_of(client, task) for task in waiting))
    keys = {(child.dag_id, child.run_id) for child in children}
    return [
        run
        for run in runs
        if run.triggered_by == "operator"
        if (run.dag_id, run.run_id) in keys or links.replacement_of(client, run, every)
    ]


def _in_waves(runs: list[DagRun], tree: Tree) -> list[list[DagRun]]:
    """Return the runs in groups, each of which depends only on the groups before it."""
    depth: dict[str, int] = {}
    for name in tree.order:
        depth[name] = max((depth.get(it.upstream, -1) for it in tree.into(name)), default=-1) + 1
    waves: dict[tuple[int, int], list[DagRun]] = defaultdict(list)
    turns = Counter[str]()
    for run in sorted(runs, key=lambda run: run.run_after):
        waves[depth[run.dag_id], turns[run.dag_id]].append(run)
        if tree.feeds_assets(run.dag_id):  # Asset updates that come together can be lost.
            turns[run.dag_id] += 1
    return [waves[key] for key in sorted(waves)]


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
    every = links.between_dags(client)
    tree = Tree.of(sorted({run.dag_id for run in runs}), every)
    for run in (spared := _left_to_triggers(client, runs, every)):
        log.info(f"{run.dag_id} {run.run_id} is left to the task that triggers it")
    waves = _in_waves([run for run in runs if run not in spared], tree)
    total, retried, refused = sum(map(len, waves)), list[DagRun](), dict[str, str]()
    for wave in waves:
        # Without schedules, no update gets a run.
        while target.schedules and time.monotonic() < deadline and tree.backed_up(client):
            time.sleep(follow.POLL_SECONDS)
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
    for run in spared:
        other = links.replacement_of(client, run, every)
        if other and client.snapshot(other).is_sound:
            client.change_run(run, state="success", note=f"{other.run_id} has done its work.")
            log.info(f"{run.dag_id} {run.run_id} is marked as a success, as its replacement is one")
        elif not client.snapshot(run).is_sound:
            refused[f"{run.dag_id} {run.run_id}"] = "its trigger did not mend it"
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
            for other in filter(None, awaited.runs(client)):
                states = {it.state for it in awaited.among(client, client.tasks_of(other))}
                if other.state == "failed" and states.intersection(FAILED_STATES):
                    raise CommandError(f"it waits for {awaited}, which is still failed")
