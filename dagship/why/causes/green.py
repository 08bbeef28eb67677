"""Tasks that raised nothing, and yet may not have done their work."""

import re
from collections.abc import Iterator
from functools import partial

from dagship.client.records import TaskInstance
from dagship.why.causes.context import last_output
from dagship.why.facts import Deployment, Run, TaskTry
from dagship.why.log import tracebacks
from dagship.why.log.attempt import KEPT_MESSAGES, Usage
from dagship.why.model import Cause, Diagnosis, Quote, Subject, steps
from dagship.wording import abbreviate_list, format_span

NEAR_LIMIT = 0.85
MOST_SKIPS = 20  # of a run's skipped tasks, each of which may cost a request
LAST_LINES = 3
# As a shell or a Unix tool reports an error: its own name, and then the system's words.
_SHELL_ERROR = re.compile(
    r"(\S*/)?(ba|da|z)?sh: |\S+: line \d+: |curl: \(\d+\) |[\w./-]+: (?i:error|fatal)\b"
    r"|[\w./-]+: .*(No such file or directory|Permission denied|[Nn]ot found"
    r"|No space left on device|Broken pipe|Is a directory|unexpected end of file)$"
)
_RULES = {
    "all_success": "needs every task above it to succeed",
    "one_success": "needs a task above it to succeed",
    "none_failed_min_one_success": "needs a task above it to succeed",
    "one_failed": "needs a task above it to fail",
    "all_failed": "needs every task above it to fail",
}


def skipped(run: Run, task: TaskInstance) -> Diagnosis:
    """Return what has skipped a task. Its action is "fix" if a branch always will."""
    origin, reason, branch = _origin(run, task)
    found = Diagnosis(Cause.SKIPPED, f"was skipped: {reason}", "check", "That may be as intended.")
    if origin.try_number and not branch:
        found = found.extended(steps=[steps.logs(Subject.from_task(origin))])
    if origin is task:
        return found.of_task(task)
    above = [it for it in run.tasks if it.task_id in run.parents(task.task_id)]
    names = abbreviate_list(it.name for it in above if it.state == "skipped")
    rule = run.definitions[task.task_id].trigger_rule
    summary = f"was skipped by its trigger rule {rule}, since {names} was skipped"
    if rule not in (*_RULES, "none_skipped"):  # No other rule passes a skip on.
        summary = f"was skipped along with {origin.name}: {reason}"
    evidence = [Quote("state", f"{origin.name}: {reason}", (Subject.from_task(origin),))]
    chosen = set(run.downstream(branch, set(run.definitions))) if branch else set()
    if rule == "all_success" and any(
        it.state == "success" and it.task_id in chosen for it in above
    ):
        advice = (
            f"It joins the ways of the branch {branch}, so it runs only if that takes them all. "
            'Give it trigger_rule="none_failed_min_one_success".'
        )
        return Diagnosis(Cause.SKIPPED, summary, "fix", advice, evidence).of_task(task)
    found = Diagnosis(Cause.SKIPPED, summary, "check", found.advice, evidence, found.steps)
    return found.of_task(task)


def skips(run: Run) -> list[Diagnosis]:
    """Return what has skipped a run's tasks, first those that follow a success too."""
    succeeded = {task.task_id for task in run.tasks_in("success")}
    tasks = {task.task_id: task for task in run.tasks_in("skipped")}

    def is_no_join(name: str) -> bool:
        return succeeded.isdisjoint(parents := run.parents(name)) or not tasks.keys() & parents

    return [skipped(run, tasks[name]) for name in sorted(tasks, key=is_no_join)[:MOST_SKIPS]]


def _origin(run: Run, task: TaskInstance) -> tuple[TaskInstance, str, str]:
    """Return the first skipped task at or above one, its reason, and the branch if it was one."""
    above = [it for it in run.tasks if it.task_id in run.parents(task.task_id)]
    for parent in [it for it in above if it.state == "success"][:MOST_SKIPS]:
        choice = run.choice(parent)
        if task.task_id in choice.get("skipped", ()):
            return task, f"{parent.name} has short-circuited the tasks below it", ""
        if "followed" in choice and task.task_id not in choice["followed"]:
            chosen = abbreviate_list(choice["followed"]) or "no task"
            return task, f"the branch {parent.name} chose {chosen}", parent.task_id
    if task.queued_when and task.try_number:
        return task, "it skipped itself, as with soft_fail or an AirflowSkipException", ""
    if earlier := next((it for it in above if it.state == "skipped"), None):
        return _origin(run, earlier)
    rule = getattr(run.definitions.get(task.task_id), "trigger_rule", None) or "all_success"
    if rule == "all_success":
        return task, "it was mapped over an empty list, or skipped from outside", ""
    return task, f"its trigger rule {rule} {_RULES.get(rule, 'was not met')}", ""


def doubts(latest: TaskTry) -> Iterator[Diagnosis]:
    """Yield what a successful try's log gives cause to doubt."""
    output, task = last_output(latest.log), latest.task
    logs = [steps.logs(Subject.from_task(task))]
    if error := _last_error(latest):
        summary = f"succeeded, but its output ends in an error: {error}"
        advice = (
            "The task has swallowed this error. Raise it again, check the exit status of the "
            "command, or begin the shell's script with `set -euo pipefail`."
        )
        yield Diagnosis(Cause.SWALLOWED_ERROR, summary, "check", advice, output, logs).of_task(task)
    usage = latest.log.usage
    if usage and usage.limit and usage.memory >= NEAR_LIMIT * usage.limit:
        summary = f"succeeded, but took {usage.memory / usage.limit:.0%} of its worker's memory"
        advice = "With a little more data, it will be killed. Use less memory, or raise the limit."
        evidence = [usage_quote(usage, task.duration or 0)]
        yield Diagnosis(Cause.NEAR_MEMORY_LIMIT, summary, "fix", advice, evidence).of_task(task)


def _last_error(latest: TaskTry) -> str:
    lines = [quote.text for quote in last_output(latest.log, KEPT_MESSAGES)]
    last = [line for line in lines if not line.startswith("Command exited")][-LAST_LINES:]
    errors = (str(chain[0]).partition("\n")[0] for chain in tracebacks.in_output(lines))
    endings = [error[:100] for error in (*errors, latest.log.logged_error) if error]
    flawed = (it for it in last[::-1] if _SHELL_ERROR.match(it) or any(e in it for e in endings))
    return next(flawed, "")


def usage_quote(usage: Usage, seconds: float) -> Quote:
    limit = f" of its worker's {usage.limit:,} MB" if usage.limit else ""
    text = f"{usage.memory:,} MB{limit} at the peak, and {format_span(usage.cpu)} of CPU"
    if usage.limit and usage.memory >= NEAR_LIMIT * usage.limit:
        text += ", so it was short of memory"
    elif usage.cpu < seconds / 4:
        text += ", so it mostly waited, as for a database or the network"
    elif usage.cpu > seconds * 3 / 4:
        text += ", so it mostly computed"
    return Quote("resources", text)


def warnings(deployment: Deployment, dag_id: str) -> Iterator[Diagnosis]:
    for warning in deployment.if_permitted(partial(deployment.api.warnings, dag_id), None) or ():
        summary = f"Airflow warns of this DAG: {warning.warning_type}"
        advice = "Airflow drops the warning once the DAG's file no longer gives cause for it."
        evidence = [Quote("warning", warning.message.strip())]
        yield Diagnosis(Cause.DAG_WARNING, summary, "check", advice, evidence)
