"""`dagship why`: says why a run failed, is late, or isn't running."""

import argparse
import io
import json
import sys

from dagship import why
from dagship.cli import options
from dagship.errors import CommandError
from dagship.project import find_root
from dagship.terminal import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dag", metavar="DAG", nargs="?", help="default: the whole deployment")
    parser.add_argument(
        "run", metavar="RUN", nargs="?", help="an id or a date (default: all that need it)"
    )
    parser.add_argument("--task", help="only this task")
    parser.add_argument("--all", action="store_true", help="read every failed run and every log")
    parser.add_argument(
        "--log",
        metavar="FILE",
        nargs="?",
        const="-",
        help="diagnose a task's log, with no Airflow; - or no FILE is standard input",
    )
    parser.add_argument("--json", action="store_true", help="print the diagnoses as JSON")
    options.add_zone(parser)
    options.add_target(parser)


def main(args: argparse.Namespace) -> int:
    if args.log and (args.dag or args.task):
        raise CommandError("give either --log or a DAG, not both")
    if args.task and not args.dag:
        raise CommandError("--task needs a DAG")
    return _print(_ask_log(args.log), args.json) if args.log else _ask_airflow(args)


def _ask_log(name: str) -> why.Report:
    source, name = (sys.stdin.fileno(), "the input") if name == "-" else (name, name)
    try:
        with io.FileIO(source) as file:
            return why.diagnose_log(io.BufferedReader(file), name, find_root())
    except OSError as error:
        raise CommandError(f"can't read {name}: {error.strerror}") from error


def _ask_airflow(args: argparse.Namespace) -> int:
    # Imported here, because --log starts much faster without an HTTP client.
    from dagship.actions.choice import find_run
    from dagship.client.api import ApiError, Unreachable

    with options.target(args, only_reads=True) as target:
        deployment = target.deployment()
        try:
            if args.run and target.client.find_dag(args.dag):
                args.run = find_run(target, args.dag, args.run, args.tz, only_reads=True).run_id
            if args.dag:
                report = why.diagnose_dag(deployment, args.dag, args.run, args.task, args.all)
            else:
                report = why.diagnose_deployment(deployment, args.all)
        except (ApiError, Unreachable) as error:
            if isinstance(error, ApiError) and error.status < 500:
                raise
            status = _print(why.diagnose_outage(target.client, error), args.json, target.shell)
            return 2 if isinstance(error, Unreachable) else status
        return _print(report, args.json, target.shell)


def _print(report: why.Report, as_json: bool, shell: why.Shell | None = None) -> int:
    """Print the report, and return the exit status."""
    if as_json:
        print(json.dumps({"diagnoses": why.as_json(report, shell)}))
        if not report.diagnoses:
            say(why.as_text(report))
    else:
        print(why.as_text(report, shell))
    return 1 if report.diagnoses else 0
