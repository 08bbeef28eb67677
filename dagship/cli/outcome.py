"""How `run` and `retry` end: the result, and on failure its cause."""

import json
import sys

from dagship import why
from dagship.client.records import FAILED_STATES, Snapshot
from dagship.target import Target
from dagship.terminal import plain


def report(target: Target, snapshot: Snapshot, as_json: bool = False) -> int:
    """Print the result, and return the exit status."""
    dag_id, run_id, state = snapshot.run.dag_id, snapshot.run.run_id, snapshot.run.state
    tasks = snapshot.task_states()
    failed = sorted(name for name, each in tasks.items() if each in FAILED_STATES)
    if as_json:
        print(json.dumps({"dag_id": dag_id, "run_id": run_id, "state": state, "tasks": tasks}))
    else:
        hidden = f", but {', '.join(failed)} failed" if failed and state == "success" else ""
        print(plain(f"{dag_id} {run_id}: {state}{hidden}"))
    # A green run, too, can hide a failed task or have done nothing.
    if snapshot.is_sound and tasks:
        return 0
    found = why.diagnose_run(target.deployment(), dag_id, run_id)
    print(f"\n{why.as_text(found, target.shell)}", file=sys.stderr if as_json else sys.stdout)
    return 1
