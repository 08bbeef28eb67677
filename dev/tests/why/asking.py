"""Asking the real `dagship why`, and starting the runs to ask about."""

import json
import os
import subprocess
import sys
from pathlib import Path

from dagship.testing import wait_for
from dev import REPO

DAGS = Path(__file__).with_name("dags")


class Why:
    def __init__(self, env=None, cwd=None):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("AIRFLOW")}
        self.env = inherited | {"PYTHONPATH": str(REPO), "KUBECONFIG": os.devnull} | (env or {})
        self.cwd = cwd

    def command(self, *args, stdin=""):
        command = [sys.executable, "-m", "dagship", "why", *map(str, args)]
        return subprocess.run(
            command, env=self.env, cwd=self.cwd, input=stdin, capture_output=True, text=True
        )

    def __call__(self, *args, stdin=""):
        done = self.command("--json", *args, stdin=stdin)
        assert done.returncode in (0, 1), (done.returncode, done.stderr)
        assert "Traceback" not in done.stderr, done.stderr
        diagnoses = json.loads(done.stdout)["diagnoses"]
        assert done.returncode == bool(diagnoses)
        return diagnoses

    def run(self, run, *args):
        return self(run.dag_id, run.run_id, *args)

    def until(self, cause, *args):
        """The diagnosis with that cause, which may take a fault some time to earn."""

        def found():
            diagnoses = self(*args)
            print(*args, diagnoses)
            return next((one for one in diagnoses if one["cause"] == cause), None)

        return wait_for(found, f"the cause {cause}")


def causes(diagnoses):
    return [diagnosis["cause"] for diagnosis in diagnoses]


def evidence(diagnosis):
    return "\n".join(diagnosis["evidence"])


def trigger(api, dag_id, run_id=None, logical_date=None, **conf):
    return api.trigger(dag_id, conf, logical_date, run_id=run_id)


def unpaused(api, dag_id, *arguments, **conf):
    api.set_paused(dag_id, False)
    return trigger(api, dag_id, *arguments, **conf)


def finished(api, run):
    wait_for(lambda: api.snapshot(run).finished, f"{run.dag_id} to end", timeout=400)
    return run


def reach(api, run, **counts):
    """Wait until the run has at least so many tasks in each state."""

    def reached():
        states = [task.state for task in api.tasks_of(run)]
        return all(states.count(state) >= count for state, count in counts.items())

    wait_for(reached, f"{run.dag_id} to have {counts}", timeout=240)
    return run
