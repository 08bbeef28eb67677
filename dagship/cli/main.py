"""The `dagship` command. Each subcommand is a module with `add_arguments` and `main`."""

import argparse
import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence

from dagship import __version__, posix
from dagship.errors import CommandError
from dagship.terminal import say

COMPLETING = "_ARGCOMPLETE"  # set by the code that `dagship completion` prints
COMMANDS = {
    "init": "make a project, or add what an existing one lacks",
    "info": "show what was found out about the project, and from which file",
    "demo": "run both pipelines on a synthetic sample and print the results",
    "up": "start the embedded Airflow, with its web UI and schedules",
    "run": "trigger one run of a DAG and wait for it",
    "test": "run a DAG or one task in this terminal, with live logs and breakpoints",
    "backfill": "run a DAG for a range of dates",
    "logs": "print a task's log",
    "runs": "list runs, with their time against the usual and the reason of a failure",
    "why": "say why a run failed, is late, or isn't running",
    "retry": "retry the failed tasks of a run, or all that an outage has failed",
    "check": "find the common mistakes in an Airflow project's files",
    "plan": "say what a change does to the DAGs, and which runs it will start",
    "lock": "pin the versions of the project's packages, for this machine and the image",
    "deploy": "install or upgrade an environment's Airflow, or ship its DAGs alone",
    "rollback": "go back to the DAGs that were live before",
    "ui": "forward an environment's web UI to this machine",
    "render": "print all that a deploy would apply, except the secrets",
    "image": "build the image, and push it to the registry or load it into kind",
    "secrets": "create the secrets that the rendered output needs",
    "chart": "pull the official Helm chart, check its hash and print its path",
    "smoke": "prove that a deployment runs a task and serves its log",
    "monitor": "watch Airflow's own health, for Prometheus and the alert webhook",
    "exec": "run a program, such as pytest, in the project's environment",
    "airflow": "run Airflow's own command on the embedded Airflow",
    "completion": "print the code that makes a shell complete commands, DAG ids and task ids",
    "docs": "print a page of the manual",
}
ON_WINDOWS = {
    "backfill",
    "check",
    "docs",
    "info",
    "logs",
    "monitor",
    "retry",
    "run",
    "runs",
    "smoke",
    "why",
}


def build_parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="dagship", description="Run and look after Airflow 3.")
    parser.add_argument("--version", action="version", version=f"dagship {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        # Only the chosen command is imported, so that each starts quickly.
        if argv and argv[0] == name:
            if name not in ON_WINDOWS:
                posix.require(f"`dagship {name}`")
            command = importlib.import_module(f"dagship.cli.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(main=command.main)
            if COMPLETING in os.environ:
                _add_completers(subparser)
    return parser


def parse(argv: Sequence[str]) -> argparse.Namespace:
    if COMPLETING in os.environ:
        import argcomplete

        argcomplete.autocomplete(build_parser(os.environ["COMP_LINE"].split()[1:]))  # exits
    if argv[:1] == ["airflow"]:
        # Its options, such as --help, are Airflow's.
        args = build_parser(argv).parse_args(argv[:1])
        args.arguments = argv[1:]
        return args
    return build_parser(argv).parse_args(argv)


def _add_completers(parser: argparse.ArgumentParser) -> None:
    from dagship.cli.completers import dag_ids, task_ids

    completers = {"dag": dag_ids, "task": task_ids, "skip": task_ids}
    for action in parser._actions:
        if action.dest in completers:
            vars(action)["completer"] = completers[action.dest]


class _Say(logging.Handler):
    """Prints what the actions log. Airflow and the libraries keep their own handlers."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def main(argv: Sequence[str] | None = None) -> int:
    if posix.IS_POSIX:
        # A closed terminal or a `kill` cleans up as Ctrl-C does.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
    elif isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe's code page has few characters.
    actions = logging.getLogger("dagship.actions")
    actions.handlers, actions.propagate = [_Say()], False
    actions.setLevel(logging.INFO)
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        status: int = args.main(args)
        sys.stdout.flush()
    except CommandError as error:
        say(f"dagship: {error}")
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader (`| head`) has left; without this Python complains again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # as after SIGPIPE
    return status
