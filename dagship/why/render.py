"""A report as text for a terminal, and as JSON."""

import textwrap
from collections.abc import Iterator, Sequence

from dagship.terminal import plain
from dagship.why.model import Diagnosis, Quote, Report
from dagship.why.model.steps import Shell
from dagship.wording import bar

WIDTH = 100
LABEL = 12
BAR = 16


def as_text(report: Report, shell: Shell | None = None) -> str:
    """Return the diagnoses, with commands for that shell, or else the all-clear."""
    text = "\n\n".join("\n".join(_lines(diagnosis, shell)) for diagnosis in report.diagnoses)
    account = "\n".join(_quoted(report.account))
    return plain("\n\n".join(filter(None, [text or report.all_clear, account])))


def as_json(report: Report, shell: Shell | None = None) -> list[dict[str, object]]:
    return [_fields(diagnosis, shell) for diagnosis in report.diagnoses]


def _fields(diagnosis: Diagnosis, shell: Shell | None) -> dict[str, object]:
    reason, error, frame = diagnosis.reason, diagnosis.exception, diagnosis.frame
    commands = [f"{step.purpose}: {step.line(shell)}" for step in diagnosis.steps]
    return {
        "task_id": diagnosis.task_id,
        "cause": diagnosis.cause.value,
        "reason": reason and reason.name,
        "reason_class": reason and reason.category.value,
        "exception": error and {"type": error.type, "message": error.message},
        "frame": frame and {"file": frame.file, "line": frame.line, "function": frame.function},
        "evidence": [
            *filter(None, [diagnosis.summary, diagnosis.where]),
            *(f"{quote.origin}: {quote.text}" for quote in diagnosis.quotes()),
        ],
        "advice": "\n".join([diagnosis.advice, *commands]),
    }


def _lines(diagnosis: Diagnosis, shell: Shell | None) -> Iterator[str]:
    task = f"{diagnosis.task_id}: " if diagnosis.task_id else ""
    yield f"[{diagnosis.cause}] {task}{diagnosis.summary}".replace("\n", "\n    ")
    if diagnosis.where:
        yield f"  {diagnosis.where}"
    if reason := diagnosis.reason:
        yield f"  {'reason':<{LABEL}}| {reason.name} ({reason.category.label})"
    yield from _quoted(diagnosis.quotes())
    label = f"  {diagnosis.action.upper():<{LABEL}}  "
    for paragraph in diagnosis.advice.split("\n"):
        hanging = " " * len(label) + ("  " if paragraph.startswith("- ") else "")
        yield from textwrap.wrap(
            paragraph,
            WIDTH,
            initial_indent=label,
            subsequent_indent=hanging,
            break_long_words=False,
            break_on_hyphens=False,
        )
        label = " " * len(label)
    for step in diagnosis.steps:
        yield f"{label}{step.purpose}: {step.line(shell)}"


def _quoted(quotes: Sequence[Quote]) -> Iterator[str]:
    timed = [quote for quote in quotes if quote.share]
    label = max([LABEL, *(len(quote.origin) + 1 for quote in timed)])
    width = max((len(quote.text.partition("\n")[0]) for quote in timed), default=0)
    for quote in quotes:
        first, *more = quote.text.split("\n")
        first = f"{first:<{width}}  {bar(quote.share, BAR)}" if quote.share else first
        yield f"  {quote.origin:<{label}}| {first}"
        yield from (f"  {'':<{label}}| {line}" for line in more)
