"""Reading what a run of some Airflow was given, so that this machine can run its tasks again."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from dagship import links
from dagship.client.airflow import READERS, AirflowClient
from dagship.client.api import ApiError
from dagship.client.records import DagRun, RunKey, TaskInstance, XComKey
from dagship.errors import CommandError
from dagship.local.runner.recording import Recording

_INSTANT = timedelta(microseconds=1)


def record(client: AirflowClient, run: DagRun) -> Recording:
    """Return the run's inputs. This only reads, and keeps all in memory."""
    tasks = client.tasks_of(run)
    keys = [it for it in client.xcom_keys(run) if not it.key.startswith("_link_")]

    def value(it: XComKey) -> object:
        return client.xcom(TaskInstance(run.dag_id, run.run_id, it.task_id, it.map_index), it.key)

    with ThreadPoolExecutor(READERS) as readers:
        xcoms = list(zip(keys, readers.map(value, keys), strict=True))
        list(readers.map(client.rendered, tasks))  # Each task keeps its fields.
    events = links.unless_queued(lambda: client.events_that_started(run))
    if events is None:
        raise CommandError("Airflow gives no asset events while a run that they started is queued")
    keyed = {(it.source_dag_id, it.source_run_id) for it in events}
    sources = [client.run_or_none(RunKey(dag, id_)) for dag, id_ in keyed if dag and id_]
    if run.logical_date:  # The context has the run before, and the last one that succeeded.
        before = {"logical_date_lte": run.logical_date - _INSTANT, "order_by": "-logical_date"}
        for state in (None, "success"):
            sources += client.runs(run.dag_id, state=state, **before).first(1)
    others = {(it.dag_id, it.run_id): it for it in sources if it}
    assets = client.assets().all() if events else []
    aliases = {asset.id: [alias["name"] for alias in asset.aliases] for asset in assets}
    version = max((it.dag_version.version_number for it in tasks if it.dag_version), default=None)
    code = ""
    with suppress(ApiError):  # The replay then says that it could not compare the code.
        code = client.source(run.dag_id, version)
    return Recording(run, tasks, xcoms, events, aliases, [*others.values()], version, code)
