"""Diagnoses as the Why tab shows them: with links, and with steps in the web UI's terms."""

import re
from urllib.parse import quote, urlencode

from dagship.backports import NotRequired, TypedDict
from dagship.client.api import Json
from dagship.client.records import Snapshot
from dagship.terminal import plain
from dagship.why import Diagnosis, Quote, Shell, Step, StepKind, Subject


class Span(TypedDict):
    """A piece of text. With `to`, it links to that page of the web UI."""

    text: str
    to: NotRequired[str]


def heading(subject: Subject, snapshot: Snapshot) -> Json:
    """Return what the tab is about, its state, and what to say if there is no diagnosis."""
    kind, name, state = "run", subject.run_id, snapshot.run.state
    if subject.task_id:
        tasks = [
            task
            for task in snapshot.tasks
            if task.task_id == subject.task_id and subject.map_index in (-1, task.map_index)
        ]
        tries = max((task.try_number for task in tasks), default=0)
        kind, name = "task", subject.name + (f", try {tries}" if tries else "")
        state = Snapshot(snapshot.run, tasks).task_states().get(subject.task_id) or "no_status"
    if state in ("success", "skipped", "removed"):
        verdict = f"Nothing is wrong with this {kind}."
    elif snapshot.finished:
        verdict = f"No cause was found in this {kind}."
    else:
        verdict = f"This {kind} has not ended. No fault has shown so far."
    return {"name": plain(f"{kind.capitalize()} {name}"), "state": state, "verdict": verdict}


def heading_of_dag(subject: Subject, is_paused: bool) -> Json:
    kind, state = "Task" if subject.task_id else "DAG", "paused" if is_paused else "active"
    verdict = "Nothing is wrong so far."
    return {"name": plain(f"{kind} {subject.name}"), "state": state, "verdict": verdict}


def card(diagnosis: Diagnosis, shell: Shell) -> Json:
    subject, reason = diagnosis.subject, diagnosis.reason
    task = [link(subject), _text(": ")] if subject.task_id else []
    tags = [diagnosis.cause.value]
    if reason:
        tags.append(f"{reason.name} ({reason.category.label})")
    if subject.try_number:
        total = f" of {diagnosis.tries}" if diagnosis.tries else ""
        tags.append(f"try {subject.try_number}{total}")
    rows = [{"label": one.origin, "spans": _linked(one)} for one in diagnosis.quotes()]
    if diagnosis.pool:
        rows.append({"label": "pool", "spans": [_pool_link(diagnosis.pool)]})
    return {
        "title": [*task, _text(diagnosis.summary)],
        "tags": tags,
        "evidence": rows,
        "action": diagnosis.action,
        "advice": plain(diagnosis.advice),
        "steps": [
            {
                "label": step.purpose,
                "spans": _in_the_ui(step, diagnosis.pool),
                "command": plain(step.line(shell)),
            }
            for step in diagnosis.steps
        ],
    }


def _in_the_ui(step: Step, pool: str) -> list[Span]:
    """Return how to take a step with the web UI's buttons, if it has any for that."""
    subject = step.subject
    tasks = [span for task in step.tasks for span in (_text(", "), link(task))][1:]
    pages = "on the page of each" if len(step.tasks) > 1 else "on its page"
    match step.kind:
        case StepKind.RETRY if step.tasks:
            how = f" with ↻ or Shift+C {pages}, and keep Downstream selected."
            return [_text("Clear "), *tasks, _text(how)]
        case StepKind.RETRY:
            how = " with ↻ or Shift+C on its page, and choose “Clear only failed tasks”."
            return [_text("Clear "), link(subject, "the run"), _text(how)]
        case StepKind.SKIP:
            how = f" as Success with ✓/✕ {pages}. Once no task is red, mark the run too."
            return [_text("Mark "), *tasks, _text(how)]
        case StepKind.LOGS:
            return [link(subject, f"Open the log of try {subject.try_number}")]
        case StepKind.UNPAUSE:
            return [_text("Turn on the pause switch beside "), link(subject), _text(", top left.")]
        case StepKind.TRIGGER:
            given = ", and enter what this command gives" if step.options else ""
            return [_text("On the page of "), link(subject), _text(f", press Trigger{given}.")]
        case StepKind.SET_POOL:
            return [_text("Under Admin, Pools, add or edit "), _pool_link(pool), _text(".")]
        case StepKind.WHY if subject.run_id:
            run = _page(Subject(subject.dag_id, subject.run_id))
            return [
                Span(text=plain(f"Open the Why tab of {subject.run_id}"), to=f"{run}/plugin/why")
            ]
        case StepKind.WHY:
            text = plain(f"Open the Why tab of {subject.dag_id}")
            return [Span(text=text, to=f"{_page(subject)}/plugin/why-dag")]
    return []


def _linked(evidence: Quote) -> list[Span]:
    """Return a quote's text, in which each run and task that it names is a link."""
    spans, rest = [], evidence.text
    # A text names its subjects in their order, and may leave out the last ones.
    for subject in evidence.subjects:
        if found := _find(subject, rest):
            spans += [_text(rest[: found.start()]), link(subject, found[0])]
            rest = rest[found.end() :]
    if evidence.subjects and (more := re.search(r"and \d+ more", rest)):
        spans += [_text(rest[: more.start()]), Span(text=more[0], to=_list(evidence.subjects))]
        rest = rest[more.end() :]
    return [*spans, _text(rest)]


def _list(subjects: tuple[Subject, ...]) -> str:
    """Return the path of the narrowest page that lists these subjects and others like them."""
    first = subjects[0]
    if len({it.dag_id for it in subjects}) > 1:
        return "/task_instances" if first.task_id else "/dag_runs"
    if first.task_id and len({it.run_id for it in subjects}) == 1:
        return _page(Subject(first.dag_id, first.run_id))
    return f"{_page(Subject(first.dag_id))}/runs"


def _find(subject: Subject, text: str) -> re.Match[str] | None:
    either = "|".join(re.escape(name) for name in (subject.name, subject.task_id) if name)
    return re.search(rf"(?<![\w-])(?:{either})(?![\w\[-])", text)


def _page(subject: Subject) -> str:
    """Return the path of a subject's page. A task's page opens on the log of the subject's try."""
    segments: list[object] = ["dags", subject.dag_id]
    segments += ["runs", subject.run_id] if subject.run_id else []
    segments += ["tasks", subject.task_id] if subject.task_id else []
    segments += ["mapped", subject.map_index] if subject.map_index >= 0 else []
    query = f"?try_number={subject.try_number}" if subject.try_number else ""
    # The UI marks the open tab only if a run id's ":" and "+" are written as in its own links.
    return "".join(f"/{quote(str(segment), safe=':+')}" for segment in segments) + query


def link(subject: Subject, text: str = "") -> Span:
    return Span(text=plain(text or subject.name), to=_page(subject))


def _pool_link(pool: str) -> Span:
    return Span(text=plain(pool), to=f"/pools?{urlencode({'name_pattern': pool})}")


def _text(text: str) -> Span:
    return Span(text=plain(text))
