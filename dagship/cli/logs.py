"""`dagship logs`: prints the log of one try of a task."""

import argparse
from collections.abc import Iterable
from itertools import chain

from dagship.actions import choice, dags
from dagship.cli import options
from dagship.client import tasklog
from dagship.client.records import FINISHED_STATES, DagRun, LogEntry, TaskInstance
from dagship.errors import CommandError
from dagship.masking import mask
from dagship.terminal import plain, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dag", metavar="DAG")
    parser.add_argument("task", metavar="TASK")
    parser.add_argument("--run", help="an id or a date (default: the latest run)")
    parser.add_argument("--try", dest="try_number", type=int, metavar="N", help="default: the last")
    parser.add_argument(
        "--map-index", type=int, metavar="I", help="of a mapped task (default: the first failed)"
    )
    parser.add_argument("--follow", action="store_true", help="go on until the try has ended")
    options.add_zone(parser)
    options.add_target(parser)


def main(args: argparse.Namespace) -> int:
    with options.target(args, only_reads=True) as target:
        api = target.client
        dags.find(api, args.dag)
        if args.run:
            run = choice.find_run(target, args.dag, args.run, args.tz, only_reads=True)
        else:
            run = api.find_run(args.dag)
        task = _find_task(api.tasks_of(run), run, args.task, args.map_index)
        follow = args.follow and task.state not in FINISHED_STATES
        # A task that is yet to be scheduled still has the number of its last try.
        tries = task.try_number + (follow and task.state in (None, "up_for_retry"))
        if not tries:
            raise CommandError(f"{args.task} has not run: it is {task.state or 'waiting'}")
        try_number = tries if args.try_number is None else args.try_number
        if not 1 <= try_number <= tries:
            raise CommandError(f"{args.task} has no try {try_number}; its last is {tries}")
        say(f"{task.name} in {run.run_id}, try {try_number} of {tries} (UTC)")
        if follow:
            _print(tasklog.follow(api, task, try_number))
            return 0
        sources, lines = tasklog.split_sources(tasklog.entries(api, task, try_number))
        first = next(lines, None)
        if first is None:
            places = "".join(f"\n  {line}" for line in tasklog.readable(sources))
            raise CommandError(f"Airflow has no log to give; see `dagship why {args.dag}`{places}")
        _print(chain([first], lines))
        return 0


def _find_task(
    tasks: list[TaskInstance], run: DagRun, task_id: str, map_index: int | None
) -> TaskInstance:
    named = [task for task in tasks if task.task_id == task_id]
    if not named:
        known = ", ".join(sorted({task.task_id for task in tasks}))
        raise CommandError(f"{run.dag_id} has no task {task_id}; it has {known}")
    chosen = [task for task in named if map_index in (None, task.map_index)]
    if not chosen:
        raise CommandError(f"{task_id} has no map index {map_index}")
    return min(chosen, key=lambda task: (task.state != "failed", task.map_index))


def _print(log: Iterable[LogEntry]) -> None:
    for line in tasklog.readable(log):
        print(plain(mask(line)), flush=True)
