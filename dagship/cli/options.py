"""The options that several commands share. `why --log` has some, so this imports little."""

import argparse
import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone, tzinfo
from typing import TYPE_CHECKING

from dagship import dates, posix
from dagship.errors import CommandError
from dagship.terminal import confirm

if TYPE_CHECKING:
    from dagship.target import Target

_SECONDS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def add_target(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--url", help="the Airflow to use (default: AIRFLOW_API_URL, or else the embedded one)"
    )
    where.add_argument(
        "--env",
        metavar="NAME",
        help="the deployed Airflow that helm/environments/NAME.yaml describes",
    )


@contextmanager
def target(args: argparse.Namespace, *, only_reads: bool = False) -> Iterator["Target"]:
    """Yield the Airflow that --url or --env names, or else the embedded one."""
    from dagship.actions.follow import await_triggered_runs
    from dagship.project import Project
    from dagship.target import reach

    with reach(Project.find(), args.url, args.env, only_reads=only_reads) as found:
        deadline = time.monotonic() + getattr(args, "timeout", 0)
        yield found
        if not only_reads:
            await_triggered_runs(found, deadline)


def add_date(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--date", type=date, help=f"the logical date: {dates.FORMS} (default: now)")


def add_zone(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tz", type=zone, metavar="ZONE", help="the time zone of the dates (default: the DAG's)"
    )


def add_since(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("--since", type=since, metavar="TIME", help=f"such as 2h or 3d: {text}")


def add_params(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--param",
        action="append",
        default=[],
        type=_pair,
        metavar="NAME=VALUE",
        help="set one of the DAG's params; values of params that aren't text are JSON",
    )


def add_timeout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        type=seconds,
        default=math.inf,
        metavar="TIME",
        help="stop waiting after this long: 90 (seconds), 10m or 2h (default: never)",
    )


def add_following(parser: argparse.ArgumentParser) -> None:
    """Add the options of a command that follows one run to its end."""
    add_timeout(parser)
    parser.add_argument(
        "--unpause", action="store_true", help="unpause the DAG even if that starts its schedule"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_target(parser)


def require_yes(args: argparse.Namespace, question: str) -> None:
    if not (args.yes or confirm(question)):
        raise CommandError("nothing was changed. To go ahead without a question, add --yes.")


def date(text: str) -> str:
    """Return a date's text if it is one. Its time zone is known only with the DAG."""
    try:
        dates.parse(text, timezone.utc)
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as {dates.FORMS}") from None
    return text


def zone(text: str) -> tzinfo:
    try:
        return timezone.utc if text.upper() == "UTC" else dates.zone_named(text)
    except (KeyError, ValueError, OSError):
        hint = "" if posix.IS_POSIX else ", or the package tzdata is not installed"
        raise argparse.ArgumentTypeError(
            f"{text!r} is no zone such as Europe/Paris{hint}"
        ) from None


def seconds(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(s?|m|min|h|d|w)", text.strip().lower())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 90, 10m or 2h")
    return float(match[1]) * _SECONDS.get(match[2][:1], 1)


def since(text: str) -> datetime:
    return datetime.now(timezone.utc) - timedelta(seconds=min(seconds(text), 1e9))


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value
