"""A run that is later than usual, and the account of any run's time."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timezone
from itertools import takewhile

from dagship.client.records import RunKey
from dagship.why.causes import green
from dagship.why.facts import Run
from dagship.why.facts.critical_path import NOTABLE
from dagship.why.facts.usual import FEWEST_RUNS, LEAST_DELAY
from dagship.why.model import Cause, Diagnosis, Quote, Subject, steps
from dagship.why.model.timeline import Phase, Stretch, Timeline
from dagship.wording import LISTED, format_span, format_time

_DID = {
    Phase.SCHEDULER: "waited {} for the scheduler",
    Phase.LIMIT: "waited {} for a slot",
    Phase.WORKER: "waited {} for a free worker",
    Phase.WORK: "worked {}",
    Phase.RETRY: "lost {} to failed tries and the wait for a retry",
    Phase.DEFERRED: "was deferred for {}",
    Phase.SENSING: "waited {} for its sensor's condition",
}
_ADVICE = {
    Phase.SCHEDULER: "The scheduler was down or overloaded, or the DAG was paused. A task with "
    "depends_on_past also waits in this way.",
    Phase.LIMIT: "Raise that limit, or move what holds it to another pool or another hour.",
    Phase.WORKER: "Add a worker, or move what runs meanwhile to another queue or another hour.",
    Phase.WORK: "Compare that task's log and its input with those of a usual run.",
    Phase.RETRY: "Read the log of the try that failed, and check the task's retry_delay.",
    Phase.DEFERRED: "Find out why what that task waits for came late.",
    Phase.SENSING: "Find out why what that task waits for came late.",
}


def diagnose(run: Run, timeline: Timeline) -> Diagnosis | None:
    """Return the diagnosis of a late run. With no usual time, only a limit's delay is one."""
    blamed = _notable(timeline)
    if timeline.is_late:
        cause = Cause.LATE
        greatest = max((it.excess for it in blamed), default=0)
        first = next((it for it in blamed if it.excess >= greatest / 2), None)
    elif timeline.usual is None and not timeline.is_open:
        cause, least = Cause.HELD_UP, max(LEAST_DELAY, timeline.seconds / 2)
        own = (it for it in blamed if it.subject.dag_id == run.record.dag_id and it.subject.task_id)
        held = (it for it in own if it.phase == Phase.LIMIT and it.note.startswith("held by"))
        if not (first := next((it for it in held if it.seconds >= least), None)):
            return None
    else:
        return None
    summary, evidence = headline(timeline), account(timeline)
    if not first:
        advice = "No single task stands out. Check the load on the workers and on the database."
        return Diagnosis(cause, summary, "check", advice, evidence, subject=timeline.subject)
    found = Diagnosis(
        cause,
        f"{summary}: {name(first)} {words(first)}",
        "check",
        _ADVICE[first.phase],
        evidence,
        subject=timeline.subject,
        instances=(first.subject,),
    )
    if first.phase == Phase.WORK:
        return found.extended(evidence=_about_work(run, first), steps=[steps.logs(first.subject)])
    if first.phase == Phase.RETRY:
        number = max(first.subject.try_number - 1, 1)
        return found.extended(steps=[steps.logs(replace(first.subject, try_number=number))])
    return found


def headline(timeline: Timeline) -> str:
    end, usual = format_time(timeline.end), timeline.usual
    if timeline.is_late:
        verb = "is expected to end no sooner than" if timeline.is_open else "ended at"
        return f"{verb} {end}, {format_span(timeline.late_by)} later than usual"
    if timeline.is_open:
        so_far = format_span((datetime.now(timezone.utc) - timeline.began).total_seconds())
        going = f"has been going for {so_far}"
        return going if usual is None else f"{going}, and is expected to end at about {end}"
    usually = "" if usual is None else f", and usually takes {format_span(usual)}"
    return f"took {format_span(timeline.seconds)}{usually}"


def account(timeline: Timeline) -> list[Quote]:
    """Return a row for each stretch that matters, and one for the rest."""
    notable, quotes = _notable(timeline), []
    longest = max((it.seconds for it in notable), default=0)
    for it in notable:
        text = "\n".join(filter(None, [words(it), it.note]))
        quotes.append(Quote(name(it), text, it.subjects, share=it.seconds / longest))
    if timeline.is_late:
        left = timeline.late_by - sum(it.excess for it in notable if not it.is_awaited)
        is_usual = left < max(2 * NOTABLE, timeline.late_by / 4)
        rest = "as usual" if is_usual else f"{format_span(left)} more than usual, in small delays"
        quotes.append(Quote("the rest", rest))
    if timeline.usual is None:
        lack = f"it takes {FEWEST_RUNS} successful runs to know what is usual"
        quotes.append(Quote("history", f"too little: {lack}, and there are {timeline.compared}"))
    return quotes


def name(stretch: Stretch) -> str:
    subject = stretch.subject
    return f"{subject.dag_id}.{subject.name}" if subject.task_id else subject.dag_id


def words(stretch: Stretch) -> str:
    form = f"waited {{}} for {stretch.waited_for}" if stretch.waited_for else _DID[stretch.phase]
    usually = "" if stretch.usual is None else f", usually {format_span(stretch.usual)}"
    return form.replace("{}", format_span(stretch.seconds), 1) + usually


def _notable(timeline: Timeline) -> list[Stretch]:
    """Return the stretches that have made a run late, or else its longest, in their order."""
    if timeline.is_late:
        least = max(NOTABLE, timeline.late_by / 10)
        ranked = sorted(timeline.stretches, key=lambda it: -it.excess)
        chosen = [it for it in ranked if it.is_compared and it.excess >= least]
    else:
        ranked = sorted(timeline.stretches, key=lambda it: -it.seconds)
        chosen = [it for it in ranked if it.seconds >= max(1, timeline.seconds / 10)]
    return [it for it in timeline.stretches if it in chosen[:LISTED]]


def _about_work(asked: Run, stretch: Stretch) -> Iterator[Quote]:
    subject, run = stretch.subject, asked
    if Subject(subject.dag_id, subject.run_id) != asked.subject:
        key = RunKey(subject.dag_id, subject.run_id)
        run = Run(asked.deployment, asked.deployment.api.run(key))
    task = run.instance(subject)
    if usage := run.latest_try(task).log.usage:
        yield green.usage_quote(usage, stretch.seconds)
    earlier, halfway = run.usual.instances(task), stretch.seconds - stretch.excess / 2
    slow = [task, *takewhile(lambda it: (it.duration or 0) > halfway, earlier)]
    if len(slow) <= len(earlier):
        new, old = slow[-1].dag_version, earlier[len(slow) - 1].dag_version
        if new and old and new.created_at and new.version_number > old.version_number:
            since = f"the DAG changed on {new.created_at.day} {new.created_at:%B}"
            yield Quote("history", f"{task.task_id} has been slow since {since}")
        elif slow[1:]:
            yield Quote("history", f"{task.task_id} has been slow for {len(slow)} runs")
