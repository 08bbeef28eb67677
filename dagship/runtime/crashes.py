"""A listener that lets a segfault end its task, with the Python stack in the task's log.

Needed on Airflow 3.3.2, whose DAG importer leaves a Python handler on SIGSEGV. Such a handler
returns to the faulting instruction, which faults again, so the task spins forever and ignores
its timeout.
"""

import faulthandler
import signal
import sys

from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

from dagship.runtime import usage
from dagship.runtime.workarounds import self_check

STDERR = 2


@hookimpl
def on_starting(component: object) -> None:
    """Block the signal while the task imports its DAG, since a blocked fault always kills."""
    # By name, since importing the task runner would slow every other component's start.
    if type(component).__name__ == "TaskRunnerMarker":
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGSEGV})


@hookimpl
def on_task_instance_running() -> None:
    """Replace the importer's handler, just before the task's own code runs."""
    faulthandler.disable()  # While it counts as enabled, `enable` installs nothing.
    signal.signal(signal.SIGSEGV, signal.SIG_DFL)
    faulthandler.enable(STDERR)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGSEGV})


class CrashStacks(AirflowPlugin):
    name = "crash_stacks"
    listeners = [sys.modules[__name__], self_check, usage]  # noqa: RUF012
