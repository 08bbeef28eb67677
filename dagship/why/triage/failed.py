"""Diagnosing the tries that have failed: the first rule that applies gives the cause."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, zip_longest

from dagship.client.airflow import READERS
from dagship.client.records import TaskInstance
from dagship.why.causes import ended, never_started, partners, pods, stopped
from dagship.why.causes.context import in_context
from dagship.why.causes.history import history
from dagship.why.causes.unreadable import log_problem
from dagship.why.facts.run import Run, TaskTry
from dagship.why.model import Cause, Diagnosis, Quote, Subject, steps
from dagship.why.triage import grouping, offers
from dagship.wording import LISTED, abbreviate_list

MOST_LOGS = 60
MOST_HISTORIES = 4


def _log_settles_it(failed: TaskTry) -> Diagnosis | None:
    """Return the log's diagnosis, unless it is a kill, whose sender other evidence may name."""
    found = _log_ending(failed)
    return found if found and found.cause != Cause.KILLED else None


def _log_ending(failed: TaskTry) -> Diagnosis | None:
    return ended.recorded_failure(failed.log, failed.run.reasons)


RULES: list[Callable[[TaskTry], Diagnosis | None]] = [
    _log_settles_it,
    lambda failed: stopped.marking(failed.run, failed.task),
    stopped.interrupted,
    stopped.fail_fast,
    pods.out_of_memory,
    stopped.heartbeat_lost,
    _log_ending,
    lambda failed: pods.pod_not_starting(failed.run, failed.task),
    never_started.gave_up_in_queue,
    never_started.never_started,
    stopped.worker_lost,
    stopped.failed_while_parked,
]


def failed_tasks(run: Run, tasks: list[TaskInstance], every_log: bool) -> list[Diagnosis]:
    """Return the failures, earliest first, since a later one may follow from an earlier."""
    failing = [task for task in tasks if task.state in ("failed", "up_for_retry")]
    by_task = [list(same) for _, same in groupby(failing, key=lambda task: task.task_id)]
    by_task.sort(key=lambda same: min(t.end_date.timestamp() if t.end_date else 0 for t in same))
    # Each task has a log read before a mapped one has its second.
    in_turns = list(filter(None, chain.from_iterable(zip_longest(*by_task))))
    limit = len(in_turns) if every_log else MOST_LOGS
    tries = run.latest_tries(in_turns[:limit])
    # A task that Airflow will try again needs other steps than one that has failed for good.
    found = [
        diagnosis
        for state in ("failed", "up_for_retry")
        for diagnosis in grouping.within_run(_diagnose(t) for t in tries if t.task.state == state)
    ]
    order = [same[0].task_id for same in by_task]
    found.sort(key=lambda one: (one.cause == Cause.FAIL_FAST, order.index(one.subject.task_id)))
    with ThreadPoolExecutor(READERS) as readers:
        first = [run.instance(one.subject) for one in found[:MOST_HISTORIES]]
        histories = dict(enumerate(readers.map(partial(history, run), first)))
    found = [
        offers.with_offers(one.extended(evidence=[*_blocked(run, one), *histories.get(n, [])]), run)
        for n, one in enumerate(found)
    ]
    return _note_unread_logs(run, found, unread=in_turns[limit:])


def _diagnose(failed: TaskTry) -> Diagnosis:
    run, task, problem = failed.run, failed.task, log_problem(failed)
    found = next(filter(None, (rule(failed) for rule in RULES)), None)
    gaps = []  # the evidence that could not be read
    if not found and problem:
        found = replace(problem, summary=f"failed, and {problem.summary}")
    elif problem and problem.cause != Cause.LOG_NO_HOST:
        gaps += [Quote("log", problem.summary), *problem.evidence]
    found = found or _unexplained(failed)
    if found.action == "check" and (unread := run.deployment.cluster.problem):
        gaps.append(Quote("pod", f"pods could not be read: {unread}"))
    whole_log = [steps.logs(Subject.from_task(task))] if failed.log.has_messages else []
    dag_code = partial(run.dag_source, task)
    found = in_context(found, failed.log, run.reasons, dag_code, run.deployment.local)
    found = partners.with_partner(found, run, task)
    return found.extended(evidence=gaps, steps=whole_log).of_task(task)


def _blocked(run: Run, diagnosis: Diagnosis) -> list[Quote]:
    """Return a quote of the tasks that are upstream_failed because of a diagnosis's own."""
    blocked = {task.task_id for task in run.tasks_in("upstream_failed")}
    if not blocked or run.instance(diagnosis.subject).state != "failed":
        return []
    failed = dict.fromkeys(task.task_id for task in diagnosis.instances)
    after = dict.fromkeys(name for one in failed for name in run.downstream(one, blocked))
    named = tuple(replace(run.subject, task_id=name) for name in after)
    text = f"upstream_failed as a result: {abbreviate_list(after)}"
    return [Quote("state", text, named[:LISTED])] if after else []


def _note_unread_logs(
    run: Run, found: list[Diagnosis], unread: list[TaskInstance]
) -> list[Diagnosis]:
    """Say which logs were left unread: with their task's diagnosis, if they are all of one."""
    if not unread:
        return found
    task_ids = {task.task_id for task in unread}
    advice = f"To answer quickly, only {MOST_LOGS} logs are read."
    apart = Diagnosis(Cause.NOT_READ, "more tasks have failed", "check", advice)
    host = next((one for one in reversed(found) if {one.task_id} == task_ids), apart)
    names = abbreviate_list(task.name for task in unread)
    detail = f"{len(unread)} more failures, which may have other causes: {names}"
    ids = (run.record.dag_id, run.record.run_id)
    offered = [steps.command("Read them all", "dagship why --all", *ids)]
    if more := [Subject.from_task(task) for task in unread if task.state == "failed"]:
        read = [task for task in host.instances if run.instance(task).state == "failed"]
        offered.append(offers.retry(run, [*read, *more], "Or retry them all unread"))
    noted = host.extended(evidence=[Quote("not read", detail)], steps=offered)
    return [*found, noted] if host is apart else [noted if one is host else one for one in found]


def _unexplained(failed: TaskTry) -> Diagnosis:
    if failed.log.finished:
        detail = "its log ends as that of a task that succeeded"
    else:
        detail = (
            "its log stops without an ending" if failed.log.has_messages else "its log is empty"
        )
    return Diagnosis(
        Cause.CUT_SHORT if failed.log.cut_short else Cause.UNEXPLAINED,
        "failed, and neither its log nor the event log says why",
        "check",
        "The candidates:\n"
        "- the end of its log has not arrived yet: ask again in a moment\n"
        "- its worker was lost, or could not report the result\n"
        "- its state was set from outside, or by its trigger\n"
        "You may lack the right to read the audit log, which records most of these.",
        [Quote("state", f"{failed.task.state}; {detail}")],
        [steps.pod_logs("scheduler")],
    )
