"""`dagship backfill`: has Airflow run a DAG for a range of dates, and follows it."""

import argparse
import shlex
import time

from dagship import why
from dagship.actions.backfill import Backfiller, Range, Summary, label, name_of
from dagship.actions.repair.backfill import Repair
from dagship.actions.repair.tree import Tree
from dagship.cli import options, progress
from dagship.client.api import ApiError
from dagship.target import Target
from dagship.terminal import plain, say
from dagship.wording import abbreviate_list

MOST_DIAGNOSED = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dag", metavar="DAG")
    for flag, name in (("--from", "first"), ("--to", "last")):
        text = f"the {name} logical date, which is included"
        parser.add_argument(
            flag, dest=name, type=options.date, required=True, metavar="DATE", help=text
        )
    parser.add_argument(
        "--redo", choices=["failed", "all"], help="also rerun these of the dates that have a run"
    )
    parser.add_argument(
        "--downstream", action="store_true", help="also repair the DAGs that depend on these runs"
    )
    parser.add_argument("--yes", action="store_true", help="with --downstream, don't ask first")
    parser.add_argument("--dry-run", action="store_true", help="list the dates, and run nothing")
    parser.add_argument(
        "--max-active-runs",
        type=int,
        choices=range(1, 1001),
        metavar="N",
        help="how many runs go at once (default: the DAG's own limit, and at most 10)",
    )
    parser.add_argument(
        "--unpause", action="store_true", help="unpause the DAG, and so its schedule, meanwhile"
    )
    options.add_zone(parser)
    options.add_params(parser)
    options.add_timeout(parser)
    options.add_target(parser)


def main(args: argparse.Namespace) -> int:
    how = (args.tz, args.redo, args.max_active_runs, args.unpause)
    asked = Range(args.dag, args.first, args.last, dict(args.param), *how)
    with options.target(args, only_reads=args.dry_run) as target:
        backfiller = Backfiller(target, asked, _again(args))
        if args.downstream:
            return _repair(Repair(backfiller), args)
        if args.redo:
            _warn_of_others(target, args.dag)
        if args.dry_run:
            for run in (planned := backfiller.plan()):
                print(
                    label(run.logical_date) if run.logical_date else plain(str(run.partition_key))
                )
            say(f"{len(planned)} runs would start.")
            return 0
        with progress.bar(args.dag) as show:
            summary = backfiller.run(show, time.monotonic() + args.timeout)
        return _report(target, args, summary) if summary else 1


def _warn_of_others(target: Target, dag_id: str) -> None:
    try:
        set_off, stale = Tree.below(target.client, dag_id).after_a_lone_redo(target.client)
    except ApiError as error:  # The user may have a right to this DAG alone.
        say(f"Other DAGs may depend on these runs, and could not be looked for: {error}")
        return
    if set_off:
        say(f"This will set off {', '.join(set_off)}.")
    if stale:
        say(f"This leaves {', '.join(stale)} stale. Add --downstream to repair what can be.")


def _repair(repair: Repair, args: argparse.Namespace) -> int:
    print(plain("\n".join(repair.preview())), flush=True)
    if args.dry_run:
        return 0
    options.require_yes(args, "Repair these?")
    found = None
    try:
        with progress.bar(args.dag) as show:
            found = repair.run(show, time.monotonic() + args.timeout)
    finally:
        if found is None:
            say("The repair is not finished. The same command goes on with it.")
    if found is None:
        return 1
    print()
    for name, status in found.items():
        counts = f"{len(status.runs) - len(status.failed)} succeeded, {len(status.failed)} failed"
        stale = f"; stale: {abbreviate_list(status.stale)}" if status.stale else ""
        print(plain(f"{name}: {counts}{stale}"))
    target = repair.backfiller.target
    for status in (it for it in found.values() if it.failed):
        failed = [status.runs[it] for it in sorted(status.failed)[:MOST_DIAGNOSED]]
        named = {name_of(run): run for run in failed}
        print(f"\n{why.as_text(why.diagnose_dates(target.deployment(), named), target.shell)}")
    if any(it.failed for it in found.values()):
        print(plain(f"\nTo go on after the fix: {_again(args)} --downstream"))
    return 0 if all(it.is_repaired for it in found.values()) else 1


def _report(target: Target, args: argparse.Namespace, summary: Summary) -> int:
    failed = summary.failed + summary.hidden
    print(f"{args.dag}: {len(summary.succeeded)} succeeded, {len(failed)} failed")
    if unfinished := abbreviate_list(map(name_of, summary.unfinished)):
        print(f"These dates had a run already, which has not ended: {unfinished}")
    if failed:
        named = {name_of(run): run for run in failed[:MOST_DIAGNOSED]}
        print(f"\n{why.as_text(why.diagnose_dates(target.deployment(), named), target.shell)}\n")
    if unread := abbreviate_list(map(name_of, failed[MOST_DIAGNOSED:])):
        print(f"Not diagnosed: {unread}")
    if hidden := abbreviate_list(map(name_of, summary.hidden)):
        print(f"Airflow counts these as successes, so each needs `dagship retry`: {hidden}")
    if summary.failed:
        print(plain(f"To redo the failed dates: {_again(args)}"))
    return 1 if failed or unfinished else 0


def _again(args: argparse.Namespace) -> str:
    words = ["dagship", "backfill", args.dag, "--from", args.first, "--to", args.last]
    words += ["--redo", "failed", *(["--unpause"] if args.unpause else [])]
    words += [f"--param={name}={value}" for name, value in args.param]
    for name in ("max-active-runs", "tz", "url", "env"):
        if value := getattr(args, name.replace("-", "_")):
            words += [f"--{name}", str(value)]
    return shlex.join(words)
