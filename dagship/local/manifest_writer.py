"""Imports each DAG file in a process of its own, as Airflow does, and describes what it gives.

This runs in the project's venv, on a copy of the embedded Airflow's database.
"""

import ctypes
import gc
import multiprocessing
import os
import sqlite3
import sys
import sysconfig
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from dagship import compat
from dagship.files import write_atomically
from dagship.local import changes, database, startup, timetable
from dagship.local.describe.definitions import is_own
from dagship.local.home import Home
from dagship.local.manifests import TOO_SLOW, Parse
from dagship.masking import secret_values
from dagship.project import astro_settings
from dagship.project.manifest import COPY, UNSET_RETRIES, DagFile, Manifest

PATH_EVENTS = {"open", "os.listdir", "os.scandir", "os.stat"}
NETWORK_EVENTS = {"socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"}
# Not Python's whole prefix, in which the project may lie, as it does in Astro's image.
LIBRARIES = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
Fork = multiprocessing.get_context("fork").Process


def answer(question: bytes) -> bytes:
    (offline, local_settings), root = msgspec.json.decode(question), Path.cwd()
    home, folder = (
        Home(Path(os.environ["AIRFLOW_HOME"])),
        Path(os.environ["AIRFLOW__CORE__DAGS_FOLDER"]),
    )
    os.environ.setdefault("AIRFLOW__CORE__DEFAULT_TASK_RETRIES", str(UNSET_RETRIES))
    sys.dont_write_bytecode = True
    database.migrate(home)
    with database.scratch_copy(home) as copy:
        with closing(sqlite3.connect(copy)) as db:  # The project's files alone decide.
            db.executescript("DELETE FROM variable; DELETE FROM connection")
        with startup.importing():
            from dagship.local.describe import dags
            from dagship.local.runner import dag_files

            # Loading the API here spares each file that asks it, but costs more than a few would.
            if len(candidates := dag_files.candidates(folder)) > 8:
                startup.serve_one_api_version()
            if local_settings:
                startup.load_settings(home, root, remember=False)
            for secret in secret_values(os.environ):
                compat.mask_secret(secret)
            with dag_files.answering_requests():
                dags.prepare()
            dag_files.empty_bag(folder)
        loaded = list(filter(is_own, _files_of(sys.modules)))  # such as the cluster policies
        startup.forget_project_modules()
        sys.path.append(str(folder))
        parses = list(_in_forks(candidates, folder, copy.parent, offline))
        not_ignored = set(dag_files.candidates(folder, safe_mode=False))
    trees = (path for top in (folder, root / "include", root / "plugins") for path in _tree(top))
    paths = {*trees, *loaded, *filter(None, sys.path), str(root / astro_settings.FILE)}
    files = {name: file for parse in parses for name, file in parse.manifest.files.items()}
    paths.update(*(parse.paths for parse in parses))
    variables = {name for parse in parses for name in parse.variables}
    with_code = {str(file.relative_to(folder)) for file in not_ignored if file.read_bytes().strip()}
    never_meet = timetable.sensors_out_of_step(Manifest(files).dags)
    manifest = Manifest(files, sorted(with_code - files.keys()), never_meet)
    return msgspec.json.encode(Parse(manifest, paths, variables))


def _in_forks(files: list[Path], folder: Path, scratch: Path, offline: bool) -> Iterator[Parse]:
    def write(file: Path, result: Path) -> None:
        gc.disable()  # The process is soon over.
        for parse in _parse(file, folder, offline):
            write_atomically(result, msgspec.json.encode(parse))
        os._exit(0)  # A thread that the file has started must not keep the process alive.

    at_once = os.cpu_count() or 1
    limit = compat.conf.getint("dag_processor", "dag_file_processor_timeout")
    for start in range(0, len(files), at_once):
        jobs = [
            (file, scratch / f"{n}.json") for n, file in enumerate(files[start:][:at_once], start)
        ]
        for fork in (forks := [Fork(target=write, args=job) for job in jobs]):
            fork.start()
        deadline = time.monotonic() + limit
        for fork, (file, result) in zip(forks, jobs, strict=True):
            fork.join(max(deadline - time.monotonic(), 0))
            status = fork.exitcode
            fork.kill()
            if result.exists():
                yield msgspec.json.decode(result.read_bytes(), type=Parse)
            else:
                end = f"its process ended with status {status}"
                error = f"{TOO_SLOW} {limit} s" if status is None else end
                crash = {str(file.relative_to(folder)): DagFile(error=error)}
                # What the file has imported is lost with its process.
                modules = {path for path in _tree(Path.cwd()) if path.endswith(".py")}
                yield Parse(Manifest(crash), modules, set())


def _parse(file: Path, folder: Path, offline: bool) -> Iterator[Parse]:
    """Import a file, and note each path, variable and network call that it uses.

    A second import then tells which values vary. If that one fails, the first result stands.
    """
    from dagship.local.describe import dags as describe
    from dagship.local.runner import dag_files

    paths, opened, variables, settings, network = (set[str]() for _ in range(5))

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in PATH_EVENTS and not isinstance(arguments[0], int):
            path = os.path.abspath(os.fsdecode(arguments[0] or "."))  # noqa: PTH100
            if "__pycache__" not in path:
                paths.add(path)
                opened.update([path] if event == "open" else [])
            elif event == "open" and is_own(path):
                # Python would miss an edit that keeps the size and the second.
                raise FileNotFoundError(path)
        elif event in NETWORK_EVENTS:
            network.add(event)
            if offline:
                raise OSError("a DAG file may not use the network while it is parsed")

    def stat(path: Any, **options: Any) -> os.stat_result:  # Python has no event for this.
        sys.audit("os.stat", path)
        return real_stat(path, **options)

    def read(environment: object, name: str) -> Any:
        variables.add(name)
        is_airflows = name.startswith(("AIRFLOW__", "AIRFLOW_HOME"))
        if not is_airflows and (
            name.startswith(("AIRFLOW_VAR_", "AIRFLOW_CONN_")) or _is_own_call()
        ):
            settings.add(name)
        return real_read(environment, name)

    real_stat, os.stat = os.stat, stat
    environ: Any = type(os.environ)
    real_read, environ.__getitem__ = environ.__getitem__, read
    before, bag = set(sys.modules), dag_files.empty_bag(folder)
    origins = describe.record_origins()
    home = os.environ["AIRFLOW_HOME"]
    if COPY in os.environ:  # The links there lead to the base's files.
        os.environ["AIRFLOW_HOME"] = str(Path.cwd() / ".dagship")
    sys.addaudithook(audit)
    sys.dont_write_bytecode = False  # of the libraries, which each file would compile again
    with dag_files.answering_requests():
        bag.process_file(str(file))
    paths.update(_files_of(imported := sys.modules.keys() - before))
    name, error, dags = str(file.relative_to(folder)), "\n".join(bag.import_errors.values()), []
    try:
        dags = [] if error else [describe.dag(each, name, origins) for each in bag.dags.values()]
    except Exception as problem:  # Airflow, too, rejects a DAG that it can't serialize.
        error = f"{type(problem).__name__}: {problem}: {problem.__cause__}"
    for dag in bag.dags.values():
        paths.update(path for top in dag.template_searchpath or () for path in _tree(Path(top)))
    # An installed package changes only with the listing of its folder on Python's path.
    others = (*LIBRARIES, "/proc", "/sys", "/dev", home)
    starts, copy = tuple(f"{top}/" for top in others), os.environ.get(COPY, ())
    # Links in Airflow's home lead back to the project.
    real = {it: os.path.realpath(it) if it.startswith(home) else it for it in {*paths} if it}
    own = {it for it in real.values() if it.startswith(copy) or not f"{it}/".startswith(starts)}
    packages = sorted(name for name in imported if "." not in name)
    reads = sorted(map(os.path.realpath, own & {real[it] for it in opened & real.keys()}))
    described = DagFile(
        dags, compat.redact(error), packages, sorted(network), reads, sorted(settings)
    )
    yield (parse := Parse(Manifest({name: described}), own, variables))
    if dags:
        _set_clock_back()
        startup.forget_project_modules(imported)
        with suppress(Exception), dag_files.answering_requests():
            (bag := dag_files.empty_bag(folder)).process_file(str(file))
            if not bag.import_errors:
                describe.mark_what_varies(dags, bag.dags)
                yield parse


def _is_own_call() -> bool:
    """Return whether the project's code made this call, and not by way of Airflow or an import."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__", "").startswith(("airflow.", "importlib.")):
            break
        if is_own(frame.f_code.co_filename):
            return True
    return False


def _files_of(modules: Iterable[str]) -> list[str]:
    spaces = [getattr(sys.modules[name], "__dict__", {}) for name in list(modules)]
    return [space["__file__"] for space in spaces if space.get("__file__")]


def _set_clock_back() -> None:
    """Make this process live in the past, so that even the year differs from the first parse's."""
    now, strftime = time.time, time.strftime
    time.time = lambda: now() - timedelta(days=400, hours=1, minutes=1, seconds=1).total_seconds()
    time.strftime = lambda form, at=None: strftime(form, at or time.localtime(time.time()))
    # The class is written in C, and a subclass in its place would fail checks of its type.
    [methods] = gc.get_referents(vars(datetime))
    methods["now"] = classmethod(lambda kind, tz=None: kind.fromtimestamp(time.time(), tz))
    methods["utcnow"] = classmethod(lambda kind: kind.utcfromtimestamp(time.time()))
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime))


def _tree(top: Path) -> list[str]:
    return [str(path.absolute()) for path in (top, *changes.files_in(top))]
