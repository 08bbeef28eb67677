"""Choosing the earlier results that stand in for the upstream tasks of a task tested alone."""

from collections.abc import Iterable
from typing import Any

from dagship.local.runner.results import Result


def above(tasks: list[Any]) -> set[str]:
    """Return the other tasks that are upstream of these."""
    found = {name for task in tasks for name in task.get_flat_relative_ids(upstream=True)}
    return found - {task.task_id for task in tasks}


def arguments_of(tasks: list[Any]) -> set[str]:
    """Return the other tasks whose XComs are arguments of these, or decide how they are mapped."""
    from airflow.sdk import XComArg

    sources = []
    for task in tasks:
        arguments = getattr(task, "partial_kwargs", task)
        sources += [source for source, _ in XComArg.iter_xcom_references(arguments)]
        for mapped in (task, *task.iter_mapped_task_groups()):
            sources += getattr(mapped, "iter_mapped_dependencies", tuple)()
    return {source.task_id for source in sources} - {task.task_id for task in tasks}


def stand_ins(
    tasks: list[Any], candidates: Iterable[Result], conf: dict[str, Any]
) -> dict[str, Result]:
    """Return upstream results by task id. All have one date, or one dateless run, and these params.

    They are those of the latest run that gives the tasks their arguments, if any run does.
    """
    upstream, needed = above(tasks), arguments_of(tasks)
    by_run: dict[str, dict[str, Result]] = {}
    for result in sorted(candidates, key=lambda one: one.ended):
        is_usable = result.task_id in upstream and any(_could_follow(it, result) for it in tasks)
        if is_usable and _has_params(tasks[0].dag, result, conf):
            by_run.setdefault(result.run, {})[result.task_id] = result

    def merit(found: dict[str, Result]) -> tuple[bool, str]:
        return needed <= found.keys(), max(result.ended for result in found.values())

    return max(by_run.values(), key=merit, default={})


def _has_params(dag: Any, result: Result, conf: dict[str, Any]) -> bool:
    if result.conf is None:  # saved before params were
        return not dag.params and not conf
    defaults: dict[str, Any] = dag.params.dump()
    return defaults | result.conf == defaults | conf


def _could_follow(task: Any, result: Result) -> bool:
    """Whether a real run could reach the task after that result."""
    if result.state == "success":
        return True
    below = task.dag.get_task(result.task_id).get_flat_relative_ids(upstream=False)
    between = [task, *task.get_flat_relatives(upstream=True)]
    rules = {each.trigger_rule for each in between if each.task_id in below} - {"all_success"}
    if result.state != "skipped":
        rules -= {"none_failed", "none_failed_min_one_success"}
    return bool(rules)
