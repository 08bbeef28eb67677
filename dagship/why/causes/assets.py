"""Why the assets that a DAG waits for don't start it."""

import difflib

from dagship import links
from dagship.client.records import Asset, AssetEvent, DagDetails
from dagship.why.causes.limits import GRACE_SECONDS
from dagship.why.facts import Deployment
from dagship.why.model import Cause, Diagnosis, Quote, Subject, steps
from dagship.wording import abbreviate_list, format_time, seconds_since


def never_updated(deployment: Deployment, dag: DagDetails) -> Diagnosis | None:
    """Return the diagnosis of an asset that no task, watcher or outside caller updates."""
    produced = {it.name: it for it in deployment.assets if it.producing_tasks}
    names = set(links.asset_names(dag.asset_expression))
    for asset in _awaited(deployment, dag):
        if asset.producing_tasks or asset.watchers or asset.aliases:
            continue
        event = _latest(deployment, asset)
        if event and not event.source_dag_id:
            continue
        close = difflib.get_close_matches(asset.name, produced.keys() - names, n=1, cutoff=0.75)
        if not close and links.is_met(dag.asset_expression, names - asset.names):
            continue
        summary = f"it waits for the asset {asset.name}, which no task updates"
        evidence = [_quote(event)] if event else []
        if not close:
            advice = (
                "Add it to a task's outlets. Otherwise only the REST API, an alias or a watcher "
                "can update it, and none has."
            )
            return Diagnosis(Cause.WAITING_FOR_ASSETS, summary, "check", advice, evidence)
        tasks = (f"{it.dag_id}.{it.task_id}" for it in produced[close[0]].producing_tasks)
        summary += f"; {abbreviate_list(tasks)} updates {close[0]}"
        advice = f"If {close[0]} is meant, give both DAGs one name for it."
        return Diagnosis(Cause.ENDLESS_WAIT, summary, "fix", advice, evidence)
    return None


def missed_event(deployment: Deployment, dag: DagDetails) -> Diagnosis | None:
    """Return the diagnosis of an update that is newer than the last run, and not in the queue."""
    api, awaited = deployment.api, _awaited(deployment, dag)
    if not awaited or "Partition" in (dag.timetable_summary or ""):
        return None
    # The queue first, since an event leaves it only for a run.
    queued = deployment.queued_assets(dag.dag_id)
    last = api.runs(dag.dag_id, order_by="-run_after").first(1)
    for asset in awaited if queued is not None else ():
        event = None if asset.id in (queued or ()) else _latest(deployment, asset)
        if not event or seconds_since(event.timestamp) < GRACE_SECONDS:
            continue
        is_taken = any(it["dag_id"] == dag.dag_id for it in event.created_dagruns)
        if not (is_taken or (last and event.timestamp and event.timestamp <= last[0].run_after)):
            summary = f"it has missed an update of {asset.name}, which has started no run"
            advice = (
                "Airflow queues no update for a DAG that is paused or not yet deployed, and "
                "unpausing doesn't make up for it. Nor does it queue one that comes while another "
                "is queued. The next update's run gets this one too.\n"
                "A run by hand gets no events, so if the DAG reads them, run the producer again."
            )
            by_hand = [steps.trigger(dag.dag_id, "Otherwise")]
            return Diagnosis(Cause.MISSED_EVENT, summary, "check", advice, [_quote(event)], by_hand)
    return None


def incomplete(deployment: Deployment, dag: DagDetails, has_run: bool) -> Diagnosis | None:
    """Return the diagnosis of a DAG that has only some of its updates, or has never had one."""
    awaited = _awaited(deployment, dag)
    queued = (deployment.queued_assets(dag.dag_id) if awaited else None) or set()
    present = {name for it in awaited if it.id in queued for name in it.names}
    if not awaited or links.is_met(dag.asset_expression, present):
        return None
    missing = [it for it in awaited if it.id not in queued]
    producers = {it.name: {task.dag_id for task in it.producing_tasks} for it in missing}
    paused = {it for each in producers.values() for it in each if deployment.api.is_paused(it)}
    stuck = [it for it in missing if producers[it.name] and producers[it.name] <= paused]
    names = set(links.asset_names(dag.asset_expression))
    can_end = links.is_met(dag.asset_expression, names.difference(*(it.names for it in stuck)))
    if can_end and has_run and not queued:
        return None
    summary = f"it waits for an update of {abbreviate_list(it.name for it in missing)}"
    if come := abbreviate_list(it.name for it in awaited if it.id in queued):
        summary += f", and has that of {come}"
    evidence = [
        Quote("schedule", f"{abbreviate_list(sorted(dag_ids))} updates {name}")
        for name, dag_ids in producers.items()
        if dag_ids
    ]
    if not can_end:
        first = min(producers[stuck[0].name])
        advice = "The wait won't end while it is. Find out why it was paused, and unpause it."
        summary += f", but {first} is paused"
        unpause = [steps.unpause(first)]
        return Diagnosis(Cause.ENDLESS_WAIT, summary, "fix", advice, evidence, unpause)
    ask = [steps.why("That DAG", min(each)) for each in producers.values() if each][:1]
    advice = "It runs once that has come."
    return Diagnosis(Cause.WAITING_FOR_ASSETS, summary, "wait", advice, evidence, ask)


def _awaited(deployment: Deployment, dag: DagDetails) -> list[Asset]:
    names = set(links.asset_names(dag.asset_expression))
    return [it for it in deployment.assets if it.names & names] if names else []


def _latest(deployment: Deployment, asset: Asset) -> AssetEvent | None:
    events = deployment.if_permitted(lambda: links.latest_events(deployment.api, asset), None)
    return events[0] if events else None


def _quote(event: AssetEvent) -> Quote:
    when = format_time(event.timestamp) if event.timestamp else "an unknown time"
    if not (event.source_dag_id and event.source_run_id):
        return Quote("event", f"the last was at {when}")
    text = f"the last was at {when}, from {event.source_dag_id} in {event.source_run_id}"
    return Quote("event", text, (Subject(event.source_dag_id, event.source_run_id),))
