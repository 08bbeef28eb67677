import os
import subprocess
import sys

import pytest

from dagship.compat import verification

# What a new release of Airflow or structlog could do, as code that a worker runs at its start.
RENAMES = """
from pathlib import Path

import structlog
from airflow.sdk import conf, log

class BytesLogger:
    def __init__(self, file):
        self._output = file

    def __getattr__(self, level):
        if level.startswith("_"):
            raise AttributeError(level)
        return lambda line: (self._output.write(line + b"\\n"), self._output.flush())

structlog.BytesLogger = BytesLogger
log.relative_path_from_logger = lambda logger: Path(logger._output.name).relative_to(
    conf.get("logging", "base_log_folder")
)
"""
# The check runs in a process of its own, and must find that release there too.
SITECUSTOMIZE = """
import sys

if "dagship.compat.verification" in " ".join(sys.orig_argv):
    import renames
    from airflow.sdk.execution_time import task_runner

    del task_runner.TaskRunnerMarker
"""


def smoke(stack):
    command = [sys.executable, "-m", "dagship", "smoke"]
    return subprocess.run(command, env=os.environ | stack.env, capture_output=True, text=True)


def test_smoke_passes_on_a_sound_stack(stack):
    done = smoke(stack)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ok    partial copy: s3://" in done.stdout
    assert "ok    remote log: s3://" in done.stdout
    assert f"the private names that {len(verification.applicable())} features" in done.stdout


@pytest.fixture
def one_worker(stack):
    stack.parts["worker-2"].kill()
    yield stack.parts["worker-1"]
    stack.restore()


@pytest.mark.slow
def test_smoke_names_a_wrong_secret_key_and_fixes_that_a_rename_has_broken(
    stack, one_worker, tmp_path
):
    (tmp_path / "renames.py").write_text(RENAMES)
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    one_worker.restart(
        PYTHONPATH=f"{one_worker.env['PYTHONPATH']}{os.pathsep}{tmp_path}",
        AIRFLOW__CELERY__EXTRA_CELERY_CONFIG='{"imports": ["renames"]}',
    )
    stack.parts["worker-1-logs"].restart(AIRFLOW__API__SECRET_KEY="another key" * 6)

    done = smoke(stack)

    assert done.returncode == 1
    failed = dict(part.split(":", 1) for part in done.stdout.split("FAIL  ")[1:])
    assert list(failed) == ["live log", "partial copy", "runtime fixes"], done.stdout
    assert "secret_key" in failed["live log"]
    assert "TaskRunnerMarker" in failed["runtime fixes"]
    assert "structlog:BytesLogger has no _file" in failed["runtime fixes"]


def test_smoke_gives_no_all_clear_where_nothing_verified(stack, one_worker, tmp_path):
    one_worker.restart(AIRFLOW__CORE__PLUGINS_FOLDER=str(tmp_path))
    assert "skip  runtime fixes: no plugin is broken, but nothing verified" in smoke(stack).stdout
