"""The next steps that end a diagnosis.

A terminal shows each step as a command. The web UI uses the step's kind and subject instead.
"""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import auto

from dagship.backports import StrEnum
from dagship.client.records import Pool
from dagship.why.model.subject import Subject, spell_tasks

# How Airflow's own command is typed.
ASTRO = "astro dev run"
CLUSTER = "kubectl exec deploy/airflow-scheduler -- airflow"


class StepKind(StrEnum):
    RETRY = auto()  # clear the tasks and those downstream, or with none the run's failed tasks
    SKIP = auto()  # mark the tasks as successes
    LOGS = auto()  # read the log of the subject's try
    UNPAUSE = auto()  # unpause the subject's DAG
    TRIGGER = auto()  # trigger the subject's DAG
    SET_POOL = auto()  # create or enlarge `Diagnosis.pool`
    WHY = auto()  # diagnose the subject, which is another DAG or run
    SHELL = auto()  # a command that the web UI has no counterpart for


@dataclass(frozen=True)
class Shell:
    """How commands must be typed where the user is."""

    option: tuple[str, str] | None = None  # the user's --url or --env, with its value
    airflow: str = "dagship airflow"  # the words that run Airflow's own command


@dataclass(frozen=True)
class Step:
    kind: StepKind
    purpose: str
    program: str
    ids: tuple[str, ...] = ()
    options: tuple[tuple[str, str], ...] = ()
    subject: Subject = field(default_factory=Subject)
    tasks: tuple[Subject, ...] = ()  # the instances that a retry or a skip acts on

    def line(self, shell: Shell | None = None) -> str:
        """Return the step as a command, quoted for a shell."""
        shell = shell or Shell()
        name, _, verb = self.program.partition(" ")
        again = [shell.option] if shell.option and name == "dagship" else []
        options = [
            word
            for option, value in (*self.options, *again)
            for word in ([f"{option}={value}"] if value.startswith("-") else [option, value])
        ]
        looks_like_option = any(word.startswith("-") for word in self.ids)
        words = [*options, "--", *self.ids] if looks_like_option else [*self.ids, *options]
        return f"{shell.airflow if name == 'airflow' else name} {verb} {shlex.join(words)}".strip()


def retry(tasks: Sequence[Subject], purpose: str, is_all: bool = False) -> Step:
    """Return the step that clears tasks of one run. `is_all` says that no others have failed."""
    options = [] if is_all else [("--task", name) for name in spell_tasks(tasks)]
    return _on_tasks(StepKind.RETRY, purpose, tasks, options)


def skip(tasks: Sequence[Subject]) -> Step:
    options = [("--skip", name) for name in spell_tasks(tasks)]
    options.append(("--note", "why this is safe"))
    return _on_tasks(StepKind.SKIP, "Or go on without it", tasks, options)


def _on_tasks(
    kind: StepKind, purpose: str, tasks: Sequence[Subject], options: list[tuple[str, str]]
) -> Step:
    ids = (tasks[0].dag_id, tasks[0].run_id)
    return Step(kind, purpose, "dagship retry", ids, tuple(options), Subject(*ids), tuple(tasks))


def logs(task: Subject) -> Step:
    options = [("--run", task.run_id), ("--try", str(task.try_number))]
    if task.map_index >= 0:
        options.append(("--map-index", str(task.map_index)))
    ids = (task.dag_id, task.task_id)
    return Step(StepKind.LOGS, "Whole log", "dagship logs", ids, tuple(options), task)


def replay(task: Subject) -> Step:
    options = [("--from-run", task.run_id), ("--task", task.task_id)]
    options += [("--map-index", str(task.map_index))] if task.map_index >= 0 else []
    return Step(StepKind.SHELL, "Replay it here", "dagship test", (task.dag_id,), (*options,), task)


def why(purpose: str, dag_id: str, run_id: str = "") -> Step:
    ids = (dag_id, run_id) if run_id else (dag_id,)
    return Step(StepKind.WHY, purpose, "dagship why", ids, (), Subject(dag_id, run_id))


def unpause(dag_id: str) -> Step:
    program = "airflow dags unpause"
    return Step(StepKind.UNPAUSE, "Unpause it", program, (dag_id,), (), Subject(dag_id))


def trigger(
    dag_id: str,
    purpose: str = "To run it now",
    date: str | None = None,
    conf: Mapping[str, object] | None = None,
) -> Step:
    options = [("--date", date)] if date else []
    for name, value in (conf or {}).items():
        options.append(("--param", f"{name}={value if type(value) is str else json.dumps(value)}"))
    return Step(StepKind.TRIGGER, purpose, "dagship run", (dag_id,), (*options,), Subject(dag_id))


def trigger_in_airflow(
    dag_id: str, purpose: str, date: str | None, conf: Mapping[str, object]
) -> Step:
    options = (("--conf", json.dumps(conf)), *([("--logical-date", date)] if date else []))
    program = "airflow dags trigger"
    return Step(StepKind.TRIGGER, purpose, program, (dag_id,), options, Subject(dag_id))


def set_pool(name: str, slots: int, pool: Pool | None = None) -> Step:
    """Return the step that makes or resizes a pool. The command resets whatever it isn't given."""
    flag = " --include-deferred" if pool and pool.include_deferred else ""
    options = (("--team-name", team),) if pool and (team := pool.team_name) else ()
    ids = (name, str(slots), (pool and pool.description) or "")
    return Step(StepKind.SET_POOL, "Set the pool", f"airflow pools set{flag}", ids, options)


def command(purpose: str, program: str, *ids: str, **options: str) -> Step:
    named = tuple((f"--{name}", value) for name, value in options.items())
    return Step(StepKind.SHELL, purpose, program, ids, named)


def pod_logs(component: str) -> Step:
    # The official chart labels each pod with its component.
    return command("On Kubernetes", "kubectl logs", selector=f"component={component}", tail="100")
