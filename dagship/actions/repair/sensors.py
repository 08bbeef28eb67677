"""Finding the instances of an ExternalTaskSensor that have waited for certain runs."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice

from dagship import links
from dagship.client.airflow import READERS, AirflowClient
from dagship.client.records import TaskInstance
from dagship.links import Awaited, Link


class Sensors:
    """Reads what each instance waits for once, since that takes its log."""

    def __init__(self, client: AirflowClient) -> None:
        self.client = client
        self._known: dict[tuple[str, str, str], Awaited | None] = {}

    def near(self, link: Link, dates: Collection[datetime]) -> list[tuple[TaskInstance, Awaited]]:
        """Return the instances that have waited for one of those dates, or for unknown dates."""
        own = {"task_id": link.via, "order_by": "-run_after"}
        latest = self.client.tasks(link.downstream, **own).first()
        sample = list(islice(filter(self.client.rendered, latest), links.SAMPLED))
        if not (sample and dates):
            return []
        lags = {
            task.logical_date - date if task.logical_date else None
            for task, awaited in self._read(sample, sample[0])
            for date in awaited.dates
        }
        window, known = {}, [lag for lag in lags if lag is not None]
        if known and None not in lags:
            # A function may choose the dates, and look back as far as a month.
            slack = timedelta(days=1 if len(lags) == 1 and sample[1:] else 32)
            window["logical_date_gte"] = min(dates) + min(known) - slack
            window["logical_date_lte"] = max(dates) + max(known) + slack
        tasks = self.client.tasks(link.downstream, **own, **window).all()
        found = self._read(
            [it for it in tasks if it.try_number or it.state == "success"], sample[0]
        )
        if len(lags) == len(known) == 1:  # It then holds also for a try that has left no log.
            found = [(task, _with_lag(awaited, task, known[0])) for task, awaited in found]
        return [
            (task, awaited)
            for task, awaited in found
            if awaited.dag_id == link.upstream
            if not awaited.dates or set(awaited.dates).intersection(dates)
        ]

    def _read(
        self, tasks: list[TaskInstance], like: TaskInstance
    ) -> list[tuple[TaskInstance, Awaited]]:
        def awaited(task: TaskInstance) -> Awaited | None:
            known = self._known.get(key := (task.dag_id, task.run_id, task.name))
            if not (known and known.dates):
                self._known[key] = links.awaited_by(self.client, task, like)
            return self._known[key]

        with ThreadPoolExecutor(READERS) as readers:
            pairs = zip(tasks, readers.map(awaited, tasks), strict=True)
            return [(task, found) for task, found in pairs if found]


def _with_lag(awaited: Awaited, task: TaskInstance, lag: timedelta) -> Awaited:
    if awaited.dates or not task.logical_date:
        return awaited
    return replace(awaited, dates=(task.logical_date - lag,))
