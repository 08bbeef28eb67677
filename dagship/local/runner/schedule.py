"""The dates of a DAG that this process has imported, and a run for one of them."""

from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any

from dagship import dates
from dagship.local import timetable
from dagship.project import manifest

_ASSET_TIMETABLES = ("AssetTriggeredTimetable", "PartitionedAssetTimetable")


class ImportedSchedule(dates.Schedule):
    def __init__(self, dag: Any, stored_dag: Any) -> None:
        only_assets = type(dag.timetable).__name__ in _ASSET_TIMETABLES
        super().__init__(dag.dag_id, dag.start_date, dag.end_date, bool(dag.schedule), only_assets)
        self._dag, self._stored_dag, self._timetable = dag, stored_dag, stored_dag.timetable
        self.own_zone: tzinfo = dag.timezone
        if (name := manifest.own_zone(self._timetable.serialize())) is not None:
            with suppress(KeyError, TypeError, ValueError):  # A custom timetable stores any form.
                self.own_zone = dates.zone_named(name)

    def zone(self, around: dates.Period) -> tzinfo:
        return self.own_zone

    def first_due(self, period: dates.Period) -> dates.Interval | None:
        return timetable.first_due(self._timetable, period)

    def new_run(
        self, date: datetime | None, is_chosen: bool, conf: dict[str, Any], like_run: str = ""
    ) -> Any:
        """Return a running DagRun. A date that somebody chose gets its scheduled interval."""
        from dagship.local.runner import new_run  # It needs the project's environment.

        assets = self._dag.timetable.asset_condition if self.only_assets else None
        due = self.first_due(dates.Period(date, date)) if date and is_chosen else None
        return new_run.create(
            self._stored_dag, date, due.end if due else None, conf, assets, like_run
        )
