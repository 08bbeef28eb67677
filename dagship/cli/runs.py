"""`dagship runs`: lists runs, each with its time against the usual and the reason of a failure."""

import argparse
import json

import msgspec

from dagship import why
from dagship.actions import dags
from dagship.cli import options
from dagship.client.airflow import ALL
from dagship.terminal import plain, say
from dagship.wording import bar, format_span, table

MOST_RUNS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dag", metavar="DAG", nargs="?", help="default: all DAGs")
    parser.add_argument("--failed", action="store_true", help="only those with a failure")
    options.add_since(parser, f"all that have ended in this time, and not the last {MOST_RUNS}")
    parser.add_argument("--json", action="store_true", help="print the runs as JSON")
    options.add_target(parser)


def main(args: argparse.Namespace) -> int:
    most = None if args.since else MOST_RUNS
    with options.target(args, only_reads=True) as target:
        if args.dag:
            dags.find(target.client, args.dag)
        found = why.briefs(target.deployment(), args.dag or ALL, args.failed, args.since, most)
    if args.json:
        print(json.dumps({"runs": msgspec.to_builtins([*map(_fields, found)])}))
    elif found:
        longest = max(it.seconds for it in found) or 1
        heads = ["DAG", "RUN", "STATE", "TOOK", "USUALLY", "", "REASON"]
        rows = [heads, *(_row(it, longest) for it in found)]
        print(plain(table([row[1:] if args.dag else row for row in rows])))
    else:
        say(f"No {'failed ' if args.failed else ''}run was found.")
    if len(found) == most:
        say(f"These are the latest {most}. For more, add an option such as --since 7d.")
    return 0


def _row(brief: why.Brief, longest: float) -> list[str]:
    run, usual = brief.run, "" if brief.usual is None else format_span(brief.usual)
    times = [format_span(brief.seconds), usual, bar(brief.seconds / longest, 10)]
    return [run.dag_id, run.run_id, run.state, *times, brief.reason]


def _fields(brief: why.Brief) -> dict[str, object]:
    names = ("dag_id", "run_id", "state", "logical_date", "start_date", "end_date")
    fields = {name: getattr(brief.run, name) for name in names}
    times = {"seconds": brief.seconds, "usual_seconds": brief.usual}
    return fields | times | {"reason": brief.reason or None, "summary": brief.summary or None}
