"""The process behind the fixtures `run_dag` and `render`, which imports Airflow once for them all.

It reads pickled requests from its standard input, and writes an answer to each.
"""

import os
import pickle
import sqlite3
import tempfile
import traceback
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

from dagship import compat
from dagship.errors import CommandError
from dagship.local import database, startup
from dagship.local.home import Home
from dagship.local.runner import results, session, upstream
from dagship.local.runner.inputs import Inputs, choose
from dagship.local.runner.results import Result


@dataclass(frozen=True)
class Request:
    dag_id: str
    task: str | None
    date: str | None
    params: dict[str, Any]
    variables: dict[str, str]
    upstream: dict[str, Any]  # return values, by task id
    events: dict[str, dict[str, Any]]  # the `extra` of an event, by its asset's name
    environment: dict[str, str]
    only_renders: bool = False


@dataclass
class Outcome:
    """How a test has ended. An instance of a mapped task has a name such as `load[0]`."""

    state: str = "failed"
    states: dict[str, str | None] = field(default_factory=dict)
    xcoms: dict[str, dict[str, Any]] = field(default_factory=dict)  # by task and key
    rendered: dict[str, Any] | None = None
    output: str = ""
    refusal: str = ""

    @property
    def returned(self) -> dict[str, Any]:
        """What each task has returned, if that was not None."""
        return {
            task: own["return_value"] for task, own in self.xcoms.items() if "return_value" in own
        }


def serve() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    os.environ.update(session.TELL_NO_ONE, AIRFLOW__CORE__MAX_TEMPLATED_FIELD_LENGTH=str(10**8))
    database.migrate(home := Home(Path(os.environ["AIRFLOW_HOME"])))
    with database.scratch_copy(home) as copy, suppress(EOFError):
        with startup.importing():
            from dagship.local.runner import debugger

            session.prepare_process(copy)
        while request := pickle.load(requests):
            with tempfile.TemporaryFile("w+", errors="replace") as output:
                with debugger.redirected([0, output.fileno(), output.fileno()]):
                    outcome = _answer(request, copy)
                output.seek(0)
                outcome.output = output.read()
            pickle.dump(outcome, answers)
            answers.flush()
            with (
                closing(sqlite3.connect(home.database)) as clean,
                closing(sqlite3.connect(copy)) as used,
            ):
                clean.backup(used)


def _answer(request: Request, copy: Path) -> Outcome:
    outcome = Outcome()
    startup.forget_project_modules()
    # A test's values are made up, and it must see a template as the task would.
    unmasked = patch.object(compat.SecretsMasker, "redact", lambda _, item, *_more, **_named: item)
    with (
        patch.dict(os.environ, request.environment),
        unmasked if request.only_renders else nullcontext(),
    ):
        try:
            _run(request, copy, outcome)
        except CommandError as error:
            outcome.refusal = "" if outcome.rendered is not None else str(error)
        except Exception:  # The next test needs this process too.
            outcome.refusal = traceback.format_exc()
    return outcome


def _run(request: Request, copy: Path, outcome: Outcome) -> None:
    from dagship.local.runner import foreground

    with compat.create_session() as db:
        db.add_all(compat.Variable(key=key, val=value) for key, value in request.variables.items())
    dag = session.load(request.dag_id, Path.cwd())
    if unknown := request.upstream.keys() - dag.task_dict.keys():
        raise CommandError(f"{request.dag_id} has no task {min(unknown)}")
    chosen = {k: v for k, v in choose(dag, request.task).items() if k not in request.upstream}
    tasks = [dag.get_task(name) for name in chosen]
    if missing := upstream.arguments_of(tasks) - request.upstream.keys():
        raise CommandError(f"give the result of {', '.join(sorted(missing))} in `upstream`")
    for name in request.upstream if not request.task else ():
        if any(kind.__name__ == "SkipMixin" for kind in type(dag.get_task(name)).__mro__):
            raise CommandError(f"{name} chooses which tasks run, so it can't be in `upstream`")
    if request.only_renders and not any(task.template_fields for task in tasks):
        outcome.rendered = {}
        return
    with compat.create_session() as db:
        for name, extra in request.events.items():
            if not (asset := db.query(compat.AssetModel).filter_by(name=name).first()):
                raise CommandError(f"{request.dag_id} has no asset {name}")
            db.add(compat.AssetEvent(asset_id=asset.id, extra=extra))
    stored_dag = foreground.stored(dag, chosen)
    run = session.run_for(dag, stored_dag, request.date, request.params)
    absent = {(dag.dag_id, name) for name in dag.task_dict.keys() - {*chosen, *request.upstream}}

    def objection(task: Any, message: Any) -> str | None:
        kind = type(message).__name__
        if request.only_renders and kind == "SetRenderedFields":  # It comes before the task's work.
            outcome.rendered = message.rendered_fields
            return "rendered"
        if kind.startswith("GetXCom") and (message.dag_id, message.task_id) in absent:
            return f"give the result of {message.task_id} in `upstream`"
        return None

    given = {name: _result(dag.get_task(name), value) for name, value in request.upstream.items()}
    ended = session.execute(dag, stored_dag, chosen, Inputs(run, given, objection), copy)
    session.report(ended, Path.cwd(), None)
    outcome.state = ended.state
    outcome.states = {foreground.name_of(it): it.state for it in ended.logs}
    outcome.xcoms = {name: {} for name in outcome.states}
    for result in results.of_run(copy, dag.dag_id, run.run_id, chosen):
        for index, key, value in result.values:
            name = f"{result.task_id}[{index}]" if index >= 0 else result.task_id
            outcome.xcoms.setdefault(name, {})[key] = compat.deserialize(value)


def _result(task: Any, value: Any) -> Result:
    """Return what a task leaves that has returned this. A mapped task's value is a list of them."""
    if hasattr(task, "partial_kwargs") or [*task.iter_mapped_task_groups()]:
        if not isinstance(value, list):
            raise CommandError(f"{task.task_id} is mapped, so give it a list in `upstream`")
        xcoms = [(index, "return_value", each) for index, each in enumerate(value)]
    else:
        xcoms = [(-1, "return_value", value)]
        xcoms += [(-1, key, it) for key, it in value.items()] if task.multiple_outputs else []
    return Result.of_values(task.task_id, [(n, key, compat.serialize(it)) for n, key, it in xcoms])


if __name__ == "__main__":
    from dagship.local.runner import server  # so that the classes have the names that pickle needs

    server.serve()
