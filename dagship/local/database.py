"""The embedded Airflow's SQLite database."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dagship import posix
from dagship.backports import run_module
from dagship.errors import CommandError
from dagship.local.home import Home
from dagship.local.settings import BUSY_SECONDS, database_url
from dagship.masking import mask
from dagship.terminal import working

_pause = partial(time.sleep, 0.05)


def migrate(home: Home, wait: Callable[[], None] = _pause) -> None:
    """Create or upgrade the database, unless it fits this Airflow. Needs the embedded settings."""
    stamp, installed = home.folder / "migrated-to", version("apache-airflow")
    # Migrating also writes airflow.cfg, with the keys that all components must share.
    files = (stamp, home.database, home.folder / "airflow.cfg")
    with (home.folder / "migrate.lock").open("a") as lock:
        posix.lock(lock)
        if all(file.exists() for file in files) and stamp.read_text() == installed:
            return
        stamp.unlink(missing_ok=True)
        with working("Creating the embedded Airflow's database"):
            if status := run_airflow(home.output_of("migrate"), "db", "migrate", wait=wait):
                raise CommandError(home.describe_failure("migrate", status))
        stamp.write_text(installed)


def run_airflow(log: Path, *arguments: str, wait: Callable[[], None] = _pause) -> int:
    """Run Airflow's command in a new process, save its masked output, and return its status."""
    command = run_module(sys.executable, "airflow", *arguments)
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            while process.poll() is None:
                wait()
        finally:
            process.kill()
        output.seek(0)
        log.write_text(mask(output.read()), "utf-8")
    return process.returncode


def lock(connection: Any, *_: object) -> None:
    """Keep other writers out until the transaction of a SQLAlchemy connection ends.

    Python's sqlite3 would begin that transaction only at its first write.
    """
    if connection.dialect.name == "sqlite" and not connection.connection.in_transaction:
        connection.exec_driver_sql("BEGIN IMMEDIATE")


@contextmanager
def scratch_copy(home: Home) -> Iterator[Path]:
    """Yield a copy of the database, which an Airflow that is imported in the block uses."""
    import psutil  # It comes with Airflow.

    # A command that was killed has left its copy, which may hold the inputs of a replay.
    for left in home.folder.glob("test-*-*"):
        owner = left.name.split("-")[1]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"test-{os.getpid()}-", dir=home.folder) as folder:
        copy = Path(folder, home.database.name)
        original = sqlite3.connect(home.database, timeout=BUSY_SECONDS)
        with closing(original), closing(sqlite3.connect(copy)) as target:
            original.backup(target)
        os.environ["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"] = database_url(copy)
        yield copy
