"""Saying what a task waits for: its next try, a person, or whatever a sensor watches."""

import logging
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from dagship import why
from dagship.client import tasklog
from dagship.client.api import ApiError, Unreachable, retry_during_outage
from dagship.client.records import DagRun, TaskInstance
from dagship.errors import CommandError
from dagship.masking import mask
from dagship.project.astro_settings import FILE as POOLS_FILE
from dagship.target import Target
from dagship.wording import clip

REFRESH_SECONDS = 5
LONGEST = 300
_PARKED = ("deferred", "up_for_reschedule", "awaiting_input")
_WAITING = ("scheduled", "running", "up_for_retry", "up_for_reschedule", "deferred")

log = logging.getLogger(__name__)


class Waits:
    """Explains the tasks of some runs. A mapped task's instances share an explanation."""

    def __init__(self, target: Target) -> None:
        self.target, self.api = target, target.client
        self._said: dict[tuple[str, str], str] = {}
        self._next_look: dict[tuple[str, str, int], float] = {}

    def report(self, tasks: Iterable[TaskInstance]) -> None:
        """Log a line for each task whose reason to wait is new. Raise if it can never start."""
        for task in tasks:
            name, state = (task.dag_id, task.task_id), task.state
            if not (task.is_poking or state in (*_PARKED, "up_for_retry", "scheduled")):
                continue
            look = (".".join(name), str(state), task.try_number)
            if time.monotonic() < self._next_look.get(look, 0):
                continue
            # Whoever may not read this, or can't just now, goes on waiting.
            with suppress(ApiError, Unreachable):
                text = self._explain(task)
                if text and text != self._said.get(name):
                    self._said[name] = text
                    log.info(mask(f"  {task.dag_id}.{task.name}: {text}"))
            # A sensor's log grows, and is read whole.
            pause = REFRESH_SECONDS * (6 if name in self._said else 1)
            self._next_look[look] = time.monotonic() + pause

    def report_runs(self, runs: Iterable[DagRun]) -> None:
        """Do as `report` does, for the tasks of those of the runs that are open."""
        keys = {(run.dag_id, run.run_id) for run in runs if run.is_open}
        for dag_id in sorted({dag_id for dag_id, _ in keys}):
            waiting = retry_during_outage(self.api.tasks(dag_id, state=_WAITING).first)
            self.report(task for task in waiting if (dag_id, task.run_id) in keys)

    def _explain(self, task: TaskInstance) -> str | None:
        if task.state == "scheduled":
            if not self.api.has("pool", pool := task.pool):
                raise CommandError(f"the pool {pool} doesn't exist; declare it in {POOLS_FILE}")
            return None
        if task.state == "up_for_retry":
            return self._retry(task)
        if task.state == "awaiting_input":
            return "waits for a person's answer, under Required Actions in the web UI"
        trigger = task.trigger.classpath.rpartition(".")[2] if task.trigger else ""
        watched = ": ".join(filter(None, [trigger, self._last_line(task)]))
        return f"is waiting ({watched})" if watched else None

    def _retry(self, task: TaskInstance) -> str:
        ids = task.dag_id, task.run_id, task.task_id
        found = why.diagnose_run(self.target.deployment(), *ids, task.map_index).diagnoses
        error = next((one.summary for one in found if one.task_id), "see its log")
        tries = f"try {task.try_number} of {task.max_tries + 1}"
        return f"{tries} failed: {clip(error, LONGEST)}\n    next try {self._next_try(task)}"

    def _next_try(self, task: TaskInstance) -> str:
        """Work the time out as the scheduler does, since the API doesn't give it."""
        definition = self.api.definitions(task.dag_id).get(task.task_id)
        if not (definition and definition.retry_delay and task.end_date):
            return "after its retry_delay"
        delay = timedelta(definition.retry_delay.days, definition.retry_delay.seconds)
        ended = task.end_date.astimezone()
        # True in Airflow 3.0 and 3.1, where it means 2.
        factor = 2 if (backoff := definition.retry_exponential_backoff) is True else backoff
        if not factor or factor == 1:
            return f"at {_clock(ended + delay)}"
        # Airflow adds up to as much again, and a max_retry_delay that the API omits may cut it.
        seconds = 2 * delay.total_seconds() * factor ** min(task.try_number - 1, 30)
        return f"by {_clock(ended + timedelta(seconds=min(seconds, 86400)))}"

    def _last_line(self, task: TaskInstance) -> str:
        """Return the last line that the task's own code or its trigger has logged."""
        _, entries = tasklog.split_sources(tasklog.entries(self.api, task, task.try_number))
        own = (entry for entry in entries if _is_own(str(dict(entry).get("logger", ""))))
        return "".join(clip(str(entry["event"]), LONGEST) for entry in deque(own, 1))


def _is_own(logger: str) -> bool:
    is_operators = logger.startswith(("airflow.task.", "airflow.providers."))
    is_airflows = logger in ("", "task", "supervisor") or logger.startswith(("airflow", "py."))
    return is_operators or not is_airflows


def _clock(moment: datetime) -> str:
    is_today = moment.date() == datetime.now(moment.tzinfo).date()
    return f"{moment:%H:%M:%S}" if is_today else f"{moment:%Y-%m-%d %H:%M}"
