"""Starting one run of a DAG, or running a date again."""

import logging
from dataclasses import dataclass, field
from datetime import tzinfo
from http import HTTPStatus

from dagship import params
from dagship.actions import dags, follow
from dagship.actions.schedule import LiveSchedule
from dagship.client.api import ApiError, Json
from dagship.client.records import DagRun
from dagship.dates import Interval, show
from dagship.errors import CommandError
from dagship.target import Target

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunRequest:
    dag_id: str
    typed_params: params.Typed = field(default_factory=dict)
    date: str | None = None
    zone: tzinfo | None = None
    redo: bool = False  # whether to run a successful date again, on an Airflow that isn't embedded
    unpause: bool = False


def start(target: Target, request: RunRequest) -> tuple[DagRun, bool]:
    """Return the run, and whether it is this command's to account for."""
    dag = dags.runnable(target, request.dag_id)
    conf = params.conf(dag.dag_id, request.typed_params, dag.params)
    dates = LiveSchedule(target, dag, request.zone).run_for(request.date)
    # Refuse, trigger, unpause: a run with a bad param must leave a paused DAG paused.
    dags.require_consent(target, dag, request.unpause)
    if request.date and dates:
        run, is_ours = _start_date(target, request, dates, conf)
    else:
        run, is_ours = target.client.trigger(dag.dag_id, conf, dates.start if dates else None), True
    dags.unpause(target, dag)
    return run, is_ours or target.schedules


def _start_date(
    target: Target, request: RunRequest, dates: Interval, conf: Json
) -> tuple[DagRun, bool]:
    """Start the run of a date, or start it again. Also return whether no other command has it."""
    client, dag_id, date = target.client, request.dag_id, dates.start
    log.info(f"The logical date is {show(date)}")
    if not (earlier := client.run_at(dag_id, date)):
        return client.trigger(dag_id, conf, date, dates.end), True
    name = earlier.run_id
    if (earlier.conf or {}) != conf:
        if earlier.is_open or not target.home:
            raise CommandError(
                f"the run {name} has that date and other params, which Airflow can't change. "
                "Give the same params, or delete that run in the web UI."
            )
        # Airflow checks the params of this request, and only then refuses its date.
        try:
            return client.trigger(dag_id, conf, date, dates.end), True
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
        log.info(f"Replacing {name}, which has that date and other params")
        client.delete_run(earlier)
        return client.trigger(dag_id, conf, date, dates.end), True
    if earlier.is_open:
        log.info(f"Following {name}, which has that date and has not ended")
        return earlier, follow.resume(target, [earlier])
    if earlier.state == "success" and not (target.home or request.redo):
        raise CommandError(
            f"the run {name} has that date, and has succeeded; add --redo to run it again"
        )
    log.info(f"Running {name} again")
    client.clear_run(earlier)
    return earlier, True
