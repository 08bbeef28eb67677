"""`dagship retry`: clears or skips a run's failed tasks, and follows the run to its end."""

import argparse
import time
from collections import Counter

from dagship import why
from dagship.actions import choice, dags, follow
from dagship.actions.repair import outage
from dagship.actions.retry import other_failure, retry
from dagship.cli import options, outcome, progress
from dagship.client.airflow import ALL
from dagship.errors import CommandError
from dagship.target import Target
from dagship.terminal import plain, say
from dagship.why import Selection, parse_tasks
from dagship.wording import format_time, table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dag", metavar="DAG", nargs="?", help="with --since, the default is all")
    parser.add_argument(
        "run", metavar="RUN", nargs="?", help="an id or a date (default: the latest failed run)"
    )
    either = parser.add_mutually_exclusive_group()
    for option, text in {
        "--task": "retry only this failed task, or with TASK[1-3,7] these instances of it",
        "--skip": "mark this failed task or these instances as a success, and go on",
    }.items():
        either.add_argument(option, action="append", type=_tasks, metavar="TASK", help=text)
    parser.add_argument("--note", metavar="TEXT", help="why; --skip needs it")
    options.add_since(parser, "retry all the runs that have failed in this time")
    parser.add_argument("--reason", help="with --since, only the runs with this reason or cause")
    parser.add_argument("--dry-run", action="store_true", help="with --since, only list the runs")
    parser.add_argument("--yes", action="store_true", help="with --since, don't ask first")
    options.add_zone(parser)
    options.add_following(parser)


def main(args: argparse.Namespace) -> int:
    if args.since:
        if args.run or args.task or args.skip or args.json:
            raise CommandError("--since takes no RUN, and neither --task, --skip nor --json")
        with options.target(args, only_reads=args.dry_run) as target:
            return _since(target, args)
    if not args.dag or args.reason or args.dry_run:
        raise CommandError("give a DAG, or else --since, which --reason and --dry-run also need")
    if args.skip and not args.note:
        raise CommandError("--skip needs a --note that says why, for whoever looks next")
    how = {"skip": bool(args.skip), "note": args.note, "unpause": args.unpause}
    with options.target(args) as target:
        if args.run and target.client.find_dag(args.dag):
            args.run = choice.find_run(target, args.dag, args.run, args.tz).run_id
        run = retry(target, args.dag, args.run, args.skip or args.task or (), **how)
        with follow.owning(target, [run]):
            [last] = progress.show_runs(follow.watch(target, [run], args.timeout))
            if other := other_failure(target.client, run):
                say(f"The run {other.run_id} has failed too, and was not retried.")
            return outcome.report(target, last, args.json)


def _since(target: Target, args: argparse.Namespace) -> int:
    client = target.client
    if args.dag:
        dags.find(client, args.dag)
    found = why.briefs(target.deployment(), args.dag or ALL, True, args.since, None)
    if not (chosen := [it for it in found if not args.reason or args.reason in it.reasons]):
        if found:
            known = ", ".join(sorted({it.reason for it in found}))
            raise CommandError(f"no failed run has that reason; the reasons are {known}")
        say(f"No run has failed since {format_time(args.since)}.")
        return 0
    for reason, count in Counter(it.reason for it in chosen).most_common():
        alike = [it for it in chosen if it.reason == reason]
        print(plain(f"{reason}: {count} run{'s' if count > 1 else ''}, as in {alike[0].summary}"))
        print(plain(table([["", it.run.dag_id, it.run.run_id] for it in alike])), flush=True)
    if args.dry_run:
        return 0
    options.require_yes(args, "Retry these?")
    how = (time.monotonic() + args.timeout, args.note, args.unpause)
    with progress.bar("retry") as show:
        retried, refused = outage.retry_all(target, [it.run for it in chosen], show, *how)
    bad = [it for it in map(client.snapshot, retried) if not it.is_sound]
    print(f"\n{len(retried) - len(bad)} succeeded, {len(bad)} did not, {len(refused)} not retried")
    for name, reason in refused.items():
        print(plain(f"{name} was not retried: {reason}"))
    for name in dict.fromkeys(it.run.dag_id for it in bad):
        named = {it.run.run_id: it.run for it in bad if it.run.dag_id == name}
        print(f"\n{why.as_text(why.diagnose_dates(target.deployment(), named), target.shell)}")
    return 1 if bad or refused else 0


def _tasks(text: str) -> Selection:
    if not (selection := parse_tasks(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a task such as load or 'load[1-3,7]'")
    return selection
