"""The XComs that tasks left in earlier runs, which stand in for them when one task is tested."""

import json
import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec

from dagship import compat
from dagship.backports import from_iso
from dagship.files import write_atomically

KEPT_RUNS = 10  # for each task
_TASK = "dag_id = ? AND run_id = ? AND task_id = ?"
_LATEST_RUNS = f"""
    SELECT run_id FROM task_instance JOIN dag_run USING (dag_id, run_id) WHERE dag_id = ?
    GROUP BY run_id ORDER BY logical_date IS ? DESC, max(task_instance.end_date) DESC
    LIMIT {KEPT_RUNS}
"""
_ENDED_TASKS = """
    SELECT task_id, logical_date, conf, max(ti.end_date), group_concat(DISTINCT ti.state)
    FROM task_instance AS ti JOIN dag_run USING (dag_id, run_id)
    WHERE dag_id = ? AND run_id = ? AND ti.state IS NOT 'removed'
    GROUP BY task_id HAVING count(ti.state) = count(*)
"""
_END_STATES = ("failed", "upstream_failed", "success", "skipped")  # a mapped task has the first
# Airflow 3.4's tables in their earlier form, without past tries and the instances of a loop.
_EARLIER_FORM = """
    CREATE TEMP VIEW task_instance AS SELECT ti.*, region_index AS map_index
    FROM main.task_instance AS ti LEFT JOIN dynamic_region AS region ON region.id = region_id
    WHERE working_set AND coalesce(node_id, task_id) = task_id AND parent_region_id IS NULL;
    CREATE TEMP VIEW xcom AS SELECT * FROM task_instance AS ti JOIN (
        SELECT task_instance_id, key, value, mapped_length FROM xcom_v2 UNION ALL
        SELECT task_instance_id, key, value, mapped_length FROM xcom_v1
        JOIN legacy_task_data_owner USING (dag_id, run_id, task_id, map_index)
        WHERE (task_instance_id, key) NOT IN (SELECT task_instance_id, key FROM xcom_v2)
    ) ON task_instance_id = ti.id;
    CREATE TEMP VIEW task_map AS SELECT *, mapped_length AS length, NULL AS keys FROM xcom
    WHERE key = 'return_value' AND mapped_length IS NOT NULL;
"""


class Result(msgspec.Struct):
    """What one task left in one run. Times are in UTC, as Airflow's SQLite database has them."""

    task_id: str
    logical_date: str | None
    ended: str
    xcoms: list[tuple[int, str, str | int | float | None]]  # map index, key and JSON
    lengths: list[tuple[int, int, str | None]]  # map index, length and keys, for mapped tasks
    # Older files lack these.
    state: str = "success"
    run_id: str = ""
    conf: dict[str, Any] | None = None

    @classmethod
    def of_values(
        cls, task_id: str, xcoms: list[tuple[int, str, Any]], state: str = "success"
    ) -> "Result":
        """Return the result that has these XComs, each a map index, a key and a stored form."""
        lengths = []
        for index, key, value in xcoms:
            items = value.get("__data__", value) if isinstance(value, dict) else value  # a tuple's
            if key == "return_value" and isinstance(items, list | dict):
                keys = json.dumps([*items]) if isinstance(items, dict) else None
                lengths.append((index, len(items), keys))
        stored = [(index, key, json.dumps(value)) for index, key, value in xcoms]
        return cls(task_id, None, "", [*stored], lengths, state)

    @property
    def values(self) -> list[tuple[int, str, Any]]:
        """The XComs in their stored forms. SQLite has made a number of a number's JSON."""
        return [
            (n, key, json.loads(it) if isinstance(it, str) else it) for n, key, it in self.xcoms
        ]

    @property
    def date(self) -> datetime | None:
        text = self.logical_date
        return from_iso(text).replace(tzinfo=timezone.utc) if text else None

    @property
    def run(self) -> str:
        """What the results that belong together share: their date, or else their run's id."""
        return self.logical_date or self.run_id


def _stored_form(date: datetime) -> str:
    return f"{date.astimezone(timezone.utc):%Y-%m-%d %H:%M:%S.%f}"


def of_latest_runs(
    database: Path, dag_id: str, date: datetime | None, task_ids: Collection[str]
) -> list[Result]:
    """Return the results of those tasks in a DAG's latest runs, and in its run for that date."""
    with closing(sqlite3.connect(database)) as db:
        rows = db.execute(_LATEST_RUNS, (dag_id, _stored_form(date) if date else ""))
        return [one for [run_id] in rows for one in of_run(database, dag_id, run_id, task_ids)]


def of_run(database: Path, dag_id: str, run_id: str, task_ids: Collection[str]) -> list[Result]:
    """Return the results of those tasks, as far as they have ended."""
    found = []
    with closing(sqlite3.connect(database)) as db:
        if compat.is_at_least("3.4"):
            db.executescript(_EARLIER_FORM)
        for task_id, date, conf, ended, joined in db.execute(_ENDED_TASKS, (dag_id, run_id)):
            states, task = set(joined.split(",")), (dag_id, run_id, task_id)
            if task_id not in task_ids or not states <= {*_END_STATES}:
                continue
            xcoms = db.execute(f"SELECT map_index, key, value FROM xcom WHERE {_TASK}", task)
            sizes = db.execute(f"SELECT map_index, length, keys FROM task_map WHERE {_TASK}", task)
            origin = min(states, key=_END_STATES.index), run_id, json.loads(conf or "{}") or {}
            found.append(Result(task_id, date, ended or "", [*xcoms], [*sizes], *origin))
    return found


def replay(database: Path, result: Result, dag_id: str, run_id: str) -> None:
    """Give a task of a new run the instances, the state and the XComs of its earlier result."""
    task = (dag_id, run_id, result.task_id)
    last = max((index for index, *_ in (*result.xcoms, *result.lengths)), default=-1)
    now, is_new = _stored_form(datetime.now(timezone.utc)), compat.is_at_least("3.4")
    column = "region_index" if is_new else "map_index"
    # A branch's choice would skip the very task that was asked for.
    xcoms = [xcom for xcom in result.xcoms if xcom[1] != "skipmixin_key"]
    with closing(sqlite3.connect(database, timeout=60)) as db, db:
        db.execute(f"UPDATE task_instance SET state = ? WHERE {_TASK}", (result.state, *task))
        if last >= 0:  # a mapped task
            instance = f"SELECT * FROM task_instance WHERE {_TASK} LIMIT 1"
            db.execute(f"CREATE TEMP TABLE instance AS {instance}", task)
            db.execute(f"DELETE FROM task_instance WHERE {_TASK}", task)
            for index in range(last + 1):
                db.execute(f"UPDATE instance SET id = ?, {column} = ?", (uuid4().hex, index))
                db.execute("INSERT INTO task_instance SELECT * FROM instance")
        if is_new:
            lengths = {(index, "return_value"): length for index, length, _ in result.lengths}
            db.executemany(
                "INSERT INTO xcom_v2 (task_instance_id, id, key, value, timestamp, mapped_length)"
                f" SELECT id, ?, ?, ?, ?, ? FROM task_instance WHERE {_TASK} AND region_index = ?",
                [
                    (uuid4().hex, key, value, now, lengths.get((index, key)), *task, index)
                    for index, key, value in xcoms
                ],
            )
            return
        db.executemany(
            "INSERT INTO xcom (dag_run_id, dag_id, run_id, task_id, map_index, key, value,"
            " timestamp) SELECT id, ?1, ?2, ?3, ?4, ?5, ?6, ?7 FROM dag_run"
            " WHERE dag_id = ?1 AND run_id = ?2",
            [(*task, *xcom, now) for xcom in xcoms],
        )
        db.executemany(
            "INSERT INTO task_map (dag_id, run_id, task_id, map_index, length, keys)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            [(*task, *sizes) for sizes in result.lengths],
        )


def saved(file: Path) -> list[Result]:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(file.read_bytes(), type=list[Result])
    return []


def save(file: Path, new: list[Result]) -> None:
    by_task: dict[str, dict[object, Result]] = {}
    for result in (*new, *saved(file)):
        inputs = result.run, json.dumps(result.conf, sort_keys=True)
        by_task.setdefault(result.task_id, {}).setdefault(inputs, result)
    kept = [result for same in by_task.values() for result in list(same.values())[:KEPT_RUNS]]
    file.parent.mkdir(exist_ok=True)
    write_atomically(file, msgspec.json.encode(kept))
