"""One test of a DAG or a task: its inputs, its run and its report."""

import os
import shlex
from dataclasses import dataclass
from datetime import timezone
from pathlib import Path
from typing import Any

from dagship import compat, dates, params, why
from dagship.client.records import FAILED_STATES
from dagship.errors import CommandError
from dagship.local import database, in_process, startup
from dagship.local.runner import results, upstream
from dagship.local.runner.inputs import Chosen, Inputs, choose
from dagship.local.runner.recording import Recording
from dagship.local.runner.results import Result
from dagship.local.runner.schedule import ImportedSchedule
from dagship.project import Project
from dagship.terminal import plain, say

TELL_NO_ONE = {
    "AIRFLOW__CORE__DEFAULT_IMPERSONATION": "",  # sudo would start a runner that notifies
    "AIRFLOW__LOGGING__REMOTE_LOGGING": "False",
    "AIRFLOW__METRICS__STATSD_ON": "False",
    "AIRFLOW__METRICS__STATSD_DATADOG_ENABLED": "False",
    "AIRFLOW__METRICS__OTEL_ON": "False",
    "AIRFLOW__SENTRY__SENTRY_ON": "False",
    "AIRFLOW__TRACES__OTEL_ON": "False",
}


@dataclass(frozen=True)
class TestRequest:
    dag: str
    task: str | None
    date: str | None
    typed_params: params.Typed
    pdb: bool
    map_index: int | None = None
    recording: Recording | None = None  # of the run to replay
    place: tuple[str, str] | None = None  # the option that names that run's Airflow

    @property
    def inputs(self) -> list[tuple[str, str]]:
        """The options that decide what the tasks compute."""
        given = [("--date", self.date)] if self.date else []
        if self.recording:
            given += [("--from-run", self.recording.run.run_id), *filter(None, [self.place])]
        return given + [("--param", f"{name}={text}") for name, text in self.typed_params.items()]


@dataclass(frozen=True)
class Ended:
    dag_id: str
    run_id: str
    state: str
    logs: dict[Any, Path]  # of each task instance that was tested


def run_test(project: Project, request: TestRequest) -> Ended:
    """Run the test in this process, and print its course."""
    if project.airflow.number in ("3.0.0", "3.0.1", "3.0.2"):
        raise CommandError(
            f"`dagship test` needs Airflow 3.0.3 or later, and the project runs {project.airflow}. "
            "Use `dagship run`."
        )
    home = in_process.enter(project)
    os.chdir(project.root)
    os.environ.update(TELL_NO_ONE)
    os.environ.pop("ALERT_WEBHOOK_URL", None)
    with database.scratch_copy(home) as copy:
        with startup.importing():
            # These need the project's environment, which the command has only now entered.
            from dagship.local.runner import foreground, replay

            prepare_process(copy)
            startup.load_settings(home, project.root, remember=False)
            dag = load(request.dag, project.root)
        if (recording := request.recording) and not request.task:
            chosen = replay.failed_tasks(recording, dag)
        else:
            chosen = choose(dag, request.task, request.map_index)
        stored_dag, saved = foreground.stored(dag, chosen), home.tests / f"{request.dag}.json"
        if recording:
            inputs = replay.inputs(recording, dag, stored_dag, chosen, request.typed_params)
        else:
            inputs = _from_earlier_tests(request, dag, stored_dag, chosen, copy, saved)
        ended = execute(dag, stored_dag, chosen, inputs, copy, request.pdb)
        # Another Airflow's data must not stay here, and a part of a mapped task is no result.
        if not recording and request.map_index is None:
            new = results.of_run(copy, request.dag, ended.run_id, chosen)
            for result in new:
                result.run_id = next((it.run_id for it in inputs.stand_ins.values()), result.run_id)
            results.save(saved, new)
        report(ended, project.root, request)
        return ended


def prepare_process(copy: Path) -> None:
    from dagship.local.runner import debugger, foreground, live_log

    live_log.silence_airflow()
    debugger.install(copy.with_name("stopped"))
    startup.serve_one_api_version()
    startup.forget_project_modules_on_fork()
    foreground.drop_listeners()


def load(dag_id: str, root: Path) -> Any:
    """Return the DAG, once it is in the database."""
    from dagship.local.runner import dag_files, foreground, live_log

    folder = Path(os.environ["AIRFLOW__CORE__DAGS_FOLDER"])
    try:
        with dag_files.parsing(folder):
            dag, bag = dag_files.load(folder, dag_id)
            foreground.prepare(dag)
            triggers = any("TriggerDagRun" in task.task_type for task in dag.tasks)
            dag_files.store(bag, with_other_dags=triggers)
    except dag_files.BrokenFile as broken:
        file, trace = broken.args
        diagnosis = why.as_text(why.diagnose_import(file, trace, root))
        raise CommandError(f"{dag_id} can't run.\n{live_log.without_secrets(diagnosis)}") from None
    except compat.SerializationError as error:
        reason = live_log.without_secrets(str(error))
        raise CommandError(f"{dag_id} can't run, since Airflow rejects it: {reason}") from None
    return dag


def execute(
    dag: Any, stored_dag: Any, chosen: Chosen, inputs: Inputs, copy: Path, pdb: bool = False
) -> Ended:
    from dagship.local.runner import debugger, foreground

    run = inputs.run
    for name in dag.task_dict.keys() - chosen.keys():
        stand_in = inputs.stand_ins.get(name) or Result(name, None, "", [], [])
        results.replay(copy, stand_in, dag.dag_id, run.run_id)

    def objection(task: Any, message: Any) -> str | None:
        if type(message).__name__ == "CreateHITLDetailPayload":
            return f"this task waits for a person's answer; {foreground.NEEDS_UP}"
        return inputs.objection(task, message)

    test = foreground.ForegroundRun(dag, stored_dag, run, copy.parent, pdb, objection, chosen)
    state, instances = test.finish()
    if not instances and any(chosen.values()):
        raise CommandError("no task ran: with these inputs, there is no instance with that index")
    if not instances:
        raise CommandError("no task ran: the date is outside the tasks' own start and end dates")
    is_debugged = copy.with_name("stopped").exists() or debugger.is_attached()
    if has_failed := not is_debugged and test.overran(instances):
        print(f"The longest chain of tasks took more than the dagrun_timeout, {dag.dagrun_timeout}")
    # The other tasks' states decide nothing when they only stand in.
    has_failed |= state == "failed" and chosen.keys() == dag.task_dict.keys()
    has_failed |= any(ti.state in (*FAILED_STATES, None) for ti in instances)
    logs = {ti: test.log_of(ti) for ti in instances}
    return Ended(dag.dag_id, run.run_id, "failed" if has_failed else "success", logs)


def report(ended: Ended, root: Path, request: TestRequest | None) -> None:
    """Print how the task instances ended, and a diagnosis for each distinct failure."""
    from dagship.local.runner import foreground, live_log

    def debug(task: why.Subject) -> list[why.Step]:
        if not request:
            return []
        index = [("--map-index", str(task.map_index))] if task.map_index >= 0 else []
        options = (("--task", task.task_id), *index, *request.inputs)
        return [
            why.Step(why.StepKind.SHELL, "Debug it", "dagship test --pdb", (task.dag_id,), options)
        ]

    for ti, log in ended.logs.items():
        if not log.exists():
            print(plain(f"--- {foreground.name_of(ti)}: {ti.state}"))
    print(plain(f"{ended.dag_id}: {ended.state}"))
    if failed := {
        why.Subject(ti.dag_id, "", ti.task_id, ti.map_index): log
        for ti, log in ended.logs.items()
        if ti.state == "failed"
    }:
        print(f"\n{live_log.without_secrets(why.as_text(why.diagnose_tasks(failed, root, debug)))}")


def run_for(dag: Any, stored_dag: Any, date: str | None, given: dict[str, Any]) -> Any:
    """Return a new run for a date as a person types it, with these params."""
    schedule = ImportedSchedule(dag, stored_dag)
    if dag.params and (unknown := given.keys() - dag.params.keys()):
        raise CommandError(f"{dag.dag_id} has no param {min(unknown)}")
    asked, conf = schedule.run_for(date), params.checked_conf(dag, {}, given)
    return schedule.new_run(
        asked.start.astimezone(timezone.utc) if asked else None, bool(date), conf
    )


def _from_earlier_tests(
    request: TestRequest, dag: Any, stored_dag: Any, chosen: Chosen, copy: Path, saved: Path
) -> Inputs:
    schedule = ImportedSchedule(dag, stored_dag)
    conf, asked = params.checked_conf(dag, request.typed_params), schedule.run_for(request.date)
    # In a repeated hour, a local time equals no time of another zone.
    date = asked.start.astimezone(timezone.utc) if asked else None
    tasks = [dag.get_task(name) for name in chosen]
    earlier: dict[str, Result] = {}
    if above := upstream.above(tasks):
        found = results.saved(saved) + results.of_latest_runs(copy, request.dag, date, above)
        if request.date or schedule.only_assets:  # Otherwise the results decide the date.
            found = [result for result in found if result.date == date]
        earlier = upstream.stand_ins(tasks, found, conf)
        if missing := upstream.arguments_of(tasks) - earlier.keys():
            raise CommandError(_no_result(request, missing))
    if model := next(iter(earlier.values()), None):
        date = model.date
    for_date = date and f"for {dates.show(date.astimezone(schedule.own_zone))}"
    if names := sorted(name for name, result in earlier.items() if result.xcoms):
        which = for_date or earlier[names[0]].run_id
        say(f"Using the XComs of {', '.join(names)} from the run {which}")
    say(f"Testing {request.dag}" + (f" {for_date}" if date else ", without a date"))
    run = schedule.new_run(date, bool(request.date or model), conf, model.run_id if model else "")

    def objection(_: Any, message: Any) -> str | None:
        if (
            type(message).__name__.startswith("GetXCom")
            and message.task_id in above - earlier.keys()
        ):
            is_ours = (message.dag_id, message.run_id) == (request.dag, run.run_id)
            return _no_result(request, {message.task_id}) if is_ours else None
        return None

    return Inputs(run, earlier, objection)


def _no_result(request: TestRequest, task_ids: set[str]) -> str:
    command = ["dagship", "test", request.dag, *(word for pair in request.inputs for word in pair)]
    return (
        f"{request.task} takes the result of {', '.join(sorted(task_ids))}, which has not "
        f"succeeded with this date and these params; run `{shlex.join(command)}` first"
    )
