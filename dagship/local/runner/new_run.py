"""Creating a tested run with the inputs that a real run gets."""

from datetime import datetime, timezone
from typing import Any

import pendulum
from airflow.sdk import AssetAlias, AssetAny
from airflow.utils.state import DagRunState
from sqlalchemy import select

from dagship.client import records
from dagship.compat import (
    AssetAliasModel,
    AssetEvent,
    AssetModel,
    DagRun,
    DagRunTriggeredByType,
    DagRunType,
    create_session,
)
from dagship.local.runner.recording import Recording
from dagship.terminal import say


def create(
    stored_dag: Any,
    date: datetime | None,
    interval_end: datetime | None,
    conf: dict[str, Any],
    assets: Any = None,
    like_run: str = "",
) -> Any:
    """Return a running DagRun, which replaces any other run of its date.

    `assets` is the condition that starts the DAG, if nothing else does. The run then gets the
    asset events of the run `like_run`, or else enough events to meet the condition.
    """
    now = datetime.now(timezone.utc)
    kind = DagRunType.ASSET_TRIGGERED if assets else DagRunType.MANUAL
    runs = select(DagRun).where(DagRun.dag_id == stored_dag.dag_id)
    interval = (date, interval_end) if interval_end else None
    with create_session() as session:
        if date and (earlier := session.scalar(runs.where(DagRun.logical_date == date))):
            session.delete(earlier)
            session.flush()
        if date and not interval:
            run_after = pendulum.instance(date)
            interval = stored_dag.timetable.infer_manual_data_interval(run_after=run_after)
        run = stored_dag.create_dagrun(
            run_id=DagRun.generate_run_id(run_type=kind, logical_date=date, run_after=now),
            logical_date=date,
            data_interval=interval,
            run_after=now,
            start_date=now,
            conf=conf,
            run_type=kind,
            state=DagRunState.RUNNING,
            triggered_by=DagRunTriggeredByType.TEST,
            session=session,
        )
        if assets:
            model = session.scalar(runs.where(DagRun.run_id == like_run))
            events = (model and model.consumed_asset_events) or _events(session, assets)
            run.consumed_asset_events.extend(events)
    return run


def recreate(stored_dag: Any, recording: Recording, conf: dict[str, Any]) -> Any:
    """Return a running DagRun like one of another Airflow, among the runs that it could see."""
    dag_ids = {it.dag_id for it in (recording.run, *recording.others)}
    with create_session() as session:
        for own in session.scalars(select(DagRun).where(DagRun.dag_id.in_(dag_ids))):
            session.delete(own)
        session.flush()
        for it in recording.others:
            session.add(other := DagRun(it.dag_id, state=it.state, **_fields(it)))
            other.start_date, other.end_date = it.start_date, it.end_date
        began = recording.run.start_date or datetime.now(timezone.utc)
        state = {"state": DagRunState.RUNNING, "start_date": began, "session": session}
        run = stored_dag.create_dagrun(**_fields(recording.run) | {"conf": conf}, **state)
        for event in recording.events:
            asset = session.scalar(select(AssetModel).filter_by(name=event.name, uri=event.uri))
            session.add(asset := asset or AssetModel(name=event.name, uri=event.uri, group="asset"))
            session.flush()
            names = ("extra", "timestamp", "source_dag_id", "source_run_id", "source_task_id")
            fields = {name: getattr(event, name) for name in (*names, "source_map_index")}
            fields |= {"partition_key": event.partition_key} if event.partition_key else {}
            is_its = AssetAliasModel.name.in_(recording.aliases.get(event.asset_id, []))
            fields["source_aliases"] = [*session.scalars(select(AssetAliasModel).where(is_its))]
            run.consumed_asset_events.append(AssetEvent(asset_id=asset.id, **fields))
    return run


def _fields(run: records.DagRun) -> dict[str, Any]:
    names = ("run_id", "logical_date", "run_after", "conf")
    newer = ("partition_key", "triggering_user_name")
    interval = (run.data_interval_start, run.data_interval_end)
    kinds = {kind.value: kind for kind in DagRunType}
    return {
        **{name: getattr(run, name) for name in names},
        **{name: getattr(run, name) for name in newer if getattr(run, name)},
        "data_interval": interval if all(interval) else None,
        "run_type": kinds.get(run.run_type, DagRunType.MANUAL),
        "triggered_by": DagRunTriggeredByType.TEST,
    }


def _events(session: Any, condition: Any) -> list[Any]:
    """Return an event for each asset that the condition needs: its latest, or an empty one."""
    if parts := getattr(condition, "objects", None):
        needed = parts[:1] if isinstance(condition, AssetAny) else parts
        return list({event: None for part in needed for event in _events(session, part)})
    # A reference to an asset has only a name or only a URI.
    names = {key: getattr(condition, key) for key in ("name", "uri") if hasattr(condition, key)}
    label, asset = next(iter(names.values())), None
    if isinstance(condition, AssetAlias):
        is_its = AssetEvent.source_aliases.any(AssetAliasModel.name == label)
    else:
        asset = session.scalar(select(AssetModel).filter_by(**names))
        is_its = AssetEvent.asset == asset
    if event := session.scalar(select(AssetEvent).where(is_its).order_by(AssetEvent.id.desc())):
        say(f"Using the event of {label} from {event.timestamp:%Y-%m-%d %H:%M %Z}")
        return [event]
    say(f"{label} has had no event here, so the run gets {'an empty one' if asset else 'none'}")
    return [AssetEvent(asset_id=asset.id, extra={})] if asset else []
