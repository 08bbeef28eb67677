"""A diagnosis, and its reason and evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from dagship.backports import Self, StrEnum
from dagship.client.records import TaskInstance
from dagship.why.model.cause import Cause
from dagship.why.model.steps import Step, StepKind
from dagship.why.model.subject import Subject

# "check" is for when the evidence leaves several candidates.
Action = Literal["retry", "wait", "fix", "check"]
# The origins of the quotes that, with the summary, tell what the error was.
ERROR_ORIGINS = ("raised", "came from", "note", "in group", "other error")


class Category(StrEnum):
    """Where a reason lies, which tells who can fix it."""

    CODE = "code"
    DATA = "data"
    CONFIGURATION = "configuration"
    CREDENTIALS = "credentials"
    SERVICE = "service"
    RESOURCES = "resources"
    AIRFLOW = "airflow"

    @property
    def label(self) -> str:
        phrases = {
            "code": "the code",
            "data": "the data",
            "service": "an outside service",
            "airflow": "Airflow itself",
        }
        return phrases.get(self, self.value)


@dataclass(frozen=True)
class Reason:
    """Why a task failed: the row of the table of reasons that fits its log."""

    name: str
    category: Category
    is_shared: bool = False  # one fault of this kind, such as an outage, fails many tasks
    culprit: str = ""  # the host, connection or module that the error names
    needs_new_run: bool = False  # retrying this run can't help


@dataclass(frozen=True)
class Frame:
    file: str
    line: int
    function: str
    source: str = field(default="", compare=False)
    may_be_edited: bool = field(default=False, compare=False)  # `source` may postdate the try

    def __str__(self) -> str:
        return f"{self.file}:{self.line} in {self.function}"


@dataclass(frozen=True)
class Error:
    """The exception that ended a task."""

    type: str
    message: str


@dataclass(frozen=True)
class Quote:
    """A piece of evidence."""

    origin: str  # "log", "event log", "state", "pod"...
    text: str
    subjects: tuple[Subject, ...] = ()  # the other runs and tasks that the text names
    share: float = 0  # the length of its bar, from 0 to 1, if it is about a time


@dataclass(frozen=True)
class Diagnosis:
    """One fault, with its evidence and its remedy. Its texts are masked only in a `Report`."""

    cause: Cause
    summary: str
    action: Action
    advice: str
    evidence: Sequence[Quote] = ()
    steps: Sequence[Step] = ()
    exception: Error | None = None
    frame: Frame | None = None
    reason: Reason | None = None
    subject: Subject = field(default_factory=Subject)
    tries: int = 0  # how many tries the task has in all, or 0 if that is not known
    instances: tuple[Subject, ...] = ()  # all the task instances that have this diagnosis
    pool: str = ""  # the pool that holds the task up

    def __post_init__(self) -> None:
        object.__setattr__(self, "evidence", tuple(self.evidence))
        object.__setattr__(self, "steps", tuple(self.steps))

    def of_task(self, task: TaskInstance) -> Self:
        """Return a copy that is about a task instance, and its try if that has begun."""
        subject, tries = Subject.from_task(task), max(task.try_number, task.max_tries + 1)
        if not task.try_number or task.state in (None, "scheduled"):
            subject, tries = replace(subject, try_number=0), 0
        elif task.state == "failed" and task.try_number < tries:
            tries = 0  # The other tries will not come.
        return replace(self, subject=subject, tries=tries)

    def extended(
        self, advice: str = "", evidence: Iterable[Quote] = (), steps: Iterable[Step] = ()
    ) -> Self:
        """Return a copy with another paragraph of advice, more evidence or more steps."""
        return replace(
            self,
            advice=f"{self.advice}\n{advice}" if advice else self.advice,
            evidence=(*self.evidence, *evidence),
            steps=(*self.steps, *steps),
        )

    def left_to_airflow(self, advice: str) -> Self:
        """Return a copy for a task that Airflow will try again, so that nobody need retry it."""
        return replace(
            self.extended(advice), action="wait" if self.action == "retry" else self.action
        )

    @property
    def task_id(self) -> str | None:
        return self.subject.task_id or None

    @property
    def where(self) -> str:
        """The DAG, run and try, in words."""
        return f"{self.subject} of {self.tries}" if self.tries else str(self.subject)

    @property
    def retry_purpose(self) -> str:
        return {"fix": "After the fix", "check": "To try again"}.get(self.action, "Retry")

    @property
    def repairs(self) -> list[Step]:
        return [step for step in self.steps if step.kind in (StepKind.RETRY, StepKind.TRIGGER)]

    def error_lines(self) -> list[str]:
        """Return the summary, and the rest of the exception's chain."""
        return [self.summary, *(one.text for one in self.evidence if one.origin in ERROR_ORIGINS)]

    def quotes(self) -> list[Quote]:
        """Return the user's own line, if known, and the evidence with equal origins joined."""
        quotes = []
        if self.frame:
            source = f"\n    {self.frame.source}" if self.frame.source else ""
            when = ", where the file now has:" if self.frame.may_be_edited else ""
            quotes.append(Quote("your code", f"{self.frame}{when}{source}"))
        for origin, group in groupby(self.evidence, key=lambda quote: quote.origin):
            same = list(group)
            subjects = tuple(subject for quote in same for subject in quote.subjects)
            joined = Quote(origin, "\n".join(quote.text for quote in same), subjects)
            quotes += same if same[0].share else [joined]
        return quotes
