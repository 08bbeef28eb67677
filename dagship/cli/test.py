"""`dagship test`: runs a DAG or one task without a server, on a copy of the embedded database."""

import argparse
import json
import os
import sys
from dataclasses import replace

from dagship.backports import run_module
from dagship.cli import options
from dagship.client.records import worst_states
from dagship.errors import CommandError
from dagship.local.runner.session import TestRequest, run_test
from dagship.project import Project, venv

# Unless a process starts with this variable, macOS aborts its forks when they look up a host.
_MACOS_FORK = "OBJC_DISABLE_INITIALIZE_FORK_SAFETY"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dag", metavar="DAG")
    text = "only this task or task group, with the XComs of an earlier run or test"
    parser.add_argument("--task", help=text)
    parser.add_argument("--map-index", type=int, metavar="I", help="only this instance of --task")
    options.add_date(parser)
    options.add_params(parser)
    parser.add_argument("--pdb", action="store_true", help="open the debugger where a task fails")
    text = "replay the failed tasks of this run, an id or a date, with that run's inputs"
    parser.add_argument("--from-run", metavar="RUN", help=text)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    options.add_zone(parser)
    options.add_target(parser)


def main(args: argparse.Namespace) -> int:
    if sys.platform == "darwin" and _MACOS_FORK not in os.environ:
        command = run_module(sys.executable, "dagship", *sys.argv[1:])
        os.execve(sys.executable, command, os.environ | {_MACOS_FORK: "YES"})
    if args.map_index is not None and not args.task:
        raise CommandError("--map-index needs a --task")
    if args.from_run and args.date:
        raise CommandError("give either --from-run or --date, not both")
    if not args.from_run and (args.url or args.env or args.tz):
        raise CommandError("a test runs on this machine; --url, --env and --tz need --from-run")
    project = Project.find().or_samples()
    request = TestRequest(
        args.dag, args.task, args.date, dict(args.param), args.pdb, args.map_index
    )
    if args.from_run or args.json:
        venv.enter(project)  # That may restart the command, which would lose what follows.
    if args.from_run:
        request = _with_recording(request, args)
    if not args.json:
        return int(run_test(project, request).state != "success")
    with os.fdopen(os.dup(1), "w") as result:
        os.dup2(2, 1)  # The tasks' logs
        ended = run_test(project, request)
        fields = {"dag_id": ended.dag_id, "run_id": ended.run_id, "state": ended.state}
        print(json.dumps(fields | {"tasks": worst_states(ended.logs)}), file=result)
    return int(ended.state != "success")


def _with_recording(request: TestRequest, args: argparse.Namespace) -> TestRequest:
    # Imported here, because a plain test starts faster without an HTTP client.
    from dagship.actions import choice, dags, replay

    with options.target(args, only_reads=True) as target:
        dags.find(target.client, args.dag)
        run = choice.find_run(target, args.dag, args.from_run, args.tz, only_reads=True)
        recording = replay.record(target.client, run)
        return replace(request, recording=recording, place=target.shell.option)
