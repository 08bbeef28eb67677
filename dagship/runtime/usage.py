"""A listener that logs each task's peak memory and CPU time, for `dagship why`.

Airflow 3 measures neither: https://github.com/apache/airflow/issues/43182
"""

import logging
import resource
import sys
from contextlib import suppress
from pathlib import Path

from airflow.listeners import hookimpl

MB = 2**20
LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
NO_LIMIT = 2**60  # and above, in the first version of cgroups


@hookimpl
def before_stopping(component: object) -> None:
    if type(component).__name__ == "TaskRunnerMarker":
        logging.getLogger("airflow.usage").info(describe())


def describe() -> str:
    """Return what this process has used, with the children that it has waited for."""
    both = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    memory = max(it.ru_maxrss for it in both) * (1 if sys.platform == "darwin" else 1024)
    cpu = sum(it.ru_utime + it.ru_stime for it in both)
    text = f"Resources used: {cpu:.1f} s of CPU, and at the peak {memory // MB} MB of memory"
    for file in LIMITS:
        with suppress(OSError, ValueError):  # The file says "max" if there is no limit.
            if (limit := int(Path(file).read_text())) < NO_LIMIT:
                return f"{text}, of the container's {limit // MB} MB"
    return text
