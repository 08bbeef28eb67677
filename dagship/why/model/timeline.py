"""Where a run's time went, along its critical path."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dagship.backports import StrEnum
from dagship.why.model.subject import Subject


class Phase(StrEnum):
    """What a task or a run is doing while time passes."""

    SCHEDULER = "scheduler"
    LIMIT = "limit"
    WORKER = "worker"
    WORK = "work"
    RETRY = "retry"
    DEFERRED = "deferred"
    SENSING = "sensing"


# The timestamps of an earlier run can't tell these apart, so they share one usual time.
WAITING = (Phase.SCHEDULER, Phase.DEFERRED, Phase.SENSING)


@dataclass(frozen=True)
class Stretch:
    """All the time that one task instance, or a run before its first task, spent in one phase."""

    subject: Subject
    phase: Phase
    spans: Sequence[tuple[datetime, datetime]]
    usual: float | None = None  # in seconds
    waited_for: str = ""  # such as "the pool dw", where the API shows it
    note: str = ""
    subjects: tuple[Subject, ...] = ()  # those that the note names
    is_compared: bool = True  # with earlier runs, which may all lack it
    is_awaited: bool = False  # It is in a run for which another stretch has waited meanwhile.

    @property
    def seconds(self) -> float:
        return sum((end - start).total_seconds() for start, end in self.spans)

    @property
    def excess(self) -> float:
        return self.seconds - (self.usual or 0)


@dataclass(frozen=True)
class Timeline:
    """A critical path, with its first cause first. It may begin in other DAGs."""

    subject: Subject
    stretches: Sequence[Stretch]
    began: datetime
    end: datetime  # if it is open, the expected end, or else now
    is_open: bool
    compared: int  # the number of earlier runs that give the usual times
    usual: float | None  # None with too few of those
    late_by: float
    margin: float  # the delay up to which the run is usual

    @property
    def seconds(self) -> float:
        return (self.end - self.began).total_seconds()

    def usual_of(self, subject: Subject) -> float | None:
        """Return the usual seconds of all the phases of one task on the path."""
        own = (it for it in self.stretches if it.subject == subject)
        usual = {_pooled(it.phase): it.usual for it in own if it.usual is not None}
        return sum(usual.values()) if usual else None

    @property
    def is_late(self) -> bool:
        return self.late_by > self.margin


def _pooled(phase: Phase) -> Phase:
    return WAITING[0] if phase in WAITING else phase
