"""What a test gives its tasks: a run, and results that stand in for the tasks that don't run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dagship.errors import CommandError
from dagship.local.runner.results import Result

Chosen = dict[str, set[int]]  # the tasks to run, each with its map indexes, or none for all
# It sees each request of a task instance, and can give a reason to end the whole test.
Objection = Callable[[Any, Any], str | None]


@dataclass(frozen=True)
class Inputs:
    run: Any  # Airflow's DagRun
    stand_ins: dict[str, Result]
    objection: Objection


def choose(dag: Any, name: str | None, map_index: int | None = None) -> Chosen:
    """Return a task, the tasks of a group, or else all tasks."""
    groups = dag.task_group.get_task_group_dict()
    if name not in (*dag.task_dict, *groups):
        known = ", ".join(filter(None, [*dag.task_dict, *groups]))
        raise CommandError(f"{dag.dag_id} has no task {name}; it has {known}")
    tasks = [dag.task_dict[name]] if name in dag.task_dict else list(groups[name])
    if map_index is None:
        return {task.task_id: set() for task in tasks}
    mapped = {
        it.task_id
        for it in tasks
        if hasattr(it, "partial_kwargs") or [*it.iter_mapped_task_groups()]
    }
    if not mapped:
        raise CommandError(f"{name} is not mapped, so leave out --map-index")
    return {task.task_id: {map_index} if task.task_id in mapped else set() for task in tasks}
