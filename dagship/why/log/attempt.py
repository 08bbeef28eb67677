"""What a log says of one attempt at a task: how it ended, and what was printed last.

Only Airflow's own lines decide the ending. A task may print or log anything and still succeed.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dagship.why.log import endings
from dagship.why.log.endings import Ending
from dagship.why.log.messages import IDS, Message, Writer, messages
from dagship.why.log.records import Record
from dagship.why.log.tracebacks import Raised
from dagship.wording import clip

KEPT_MESSAGES = 400  # room for the stacks of a crash
KEPT_ERRORS = 5
KEPT_CHECKS = 10
LONGEST_MESSAGE = 8000

Output = tuple[str, Writer, str]  # a message's text, writer and level

_START = re.compile(r"::group::Pre Execute|Starting attempt \d+ of|Resuming after deferral")
_FIRST_LINE = "DAG bundles loaded"  # the only mark of a start in Airflow 3.0 and 3.1
_FOLDED_START = re.compile(r"[▶▼⯈⯆] ?Pre Execute")
_FOLDED_END = re.compile(r"[▶▼⯈⯆] ?Post (Execute|task execution)")
_AIRFLOW_2_END = re.compile(
    r"Marking task as (SUCCESS|SKIPPED)|Pausing task as DEFERRED\. dag_id=.*, task_id"
    r"|Rescheduling task, marking task as UP_FOR_RESCHEDULE|Task exited with return code (0|100)\b"
)
# All that Airflow 3.0 and 3.1 log of a success.
RETURNED = (
    "Done. Returned value",
    "Success criteria met",
    "Task instance in success state",
    "Command exited with return code 0",
)
# Airflow logs this for any task of the DAG's file, while it loads the file.
_ABOUT_ANY_TASK = "Failed to resolve template field"
# Airflow's example listener, which is on by default, prints these.
_LISTENER = (
    *("Task instance is in running", " Previous state of", "Current task name:", "Dag name:"),
    *("Task instance in failure state", "Task:<Task(", "Failure caused by"),
)
_PARKS = ("Rescheduling task", "Pausing task as")
_CHECKING = ("Poking", "Checking if")
_USED = "Resources used: "  # as dagship.runtime.usage writes it
_USAGE = re.compile(rf"{_USED}([\d.]+) s of CPU\D+(\d+) MB of memory(?:, \D+(\d+) MB)?")
_NOTABLE = (_USED, "Filling up", _ABOUT_ANY_TASK, "Task start", *_LISTENER, *_CHECKING, *RETURNED)
_NAMES_THE_TASK = re.compile(r"Task Identity|Exporting|Marking task|(Immediate failure)")
_ID = re.compile(rf"({'|'.join(IDS)})='?([^\s,'/]+)", re.IGNORECASE)
_DAG_FILE = re.compile(r"Filling up the DagBag from (.+?\.(?:py|zip))\b")


class Usage(NamedTuple):
    cpu: float  # in seconds
    memory: int  # in MB, at the peak
    limit: int  # the container's, or 0


@dataclass
class Attempt:
    ids: dict[str, str] = field(default_factory=dict)
    dag_file: str = ""
    began: str | None = None
    airflow_2: bool = False
    ending: Ending | None = None  # None unless it failed
    started: bool = False
    returned: bool = False  # the task's own code is done
    finished: bool = False  # and so is Airflow's
    end_folded: bool = False  # the UI shows no end for the group that would say so
    has_messages: bool = False
    timed_out: bool = False
    parked: bool = False  # it gave up its worker, to wait for its next poke or its trigger
    will_retry: bool = False  # only Airflow 2 logs this
    # What the API says about where it looked, and any other text outside a message.
    remarks: str = ""
    output: deque[Output] = field(default_factory=lambda: deque(maxlen=KEPT_MESSAGES))
    logged_errors: deque[list[Raised]] = field(default_factory=lambda: deque(maxlen=KEPT_ERRORS))
    # A sensor's last checks, each with its time. They go on from one attempt to the next.
    checks: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=KEPT_CHECKS))
    logged_error: str = ""  # the last line of the output that came with an exception
    usage: Usage | None = None
    structured: bool = False  # the task's own log, as Airflow 3 writes it
    preparing: bool = False

    @property
    def cut_short(self) -> bool:
        return self.started and not (self.finished or self.end_folded)

    @property
    def is_fragment(self) -> bool:
        """Whether it is a copy that lacks both the log's start and the task's whole exception."""
        recorded = self.ending and self.ending.line == endings.TASK_FAILED and self.ending.chain
        return bool(self.has_messages or self.remarks) and not (self.began is not None or recorded)

    @property
    def failed_outside_task(self) -> bool:
        """Whether Airflow 2's runner failed with no word of an exception in the task itself."""
        return bool(self.started and self.ending and self.ending.line == endings.JOB_FAILED)

    def add(self, message: Message) -> None:
        if not self.ids and "task_id" in message.record:
            self.ids = {key: str(message.record[key]) for key in IDS if key in message.record}
        if not message.level:
            self._add_remark(message)
            return
        self.has_messages = True
        if message.writer in ("airflow", "unknown") and self._follow(message):
            return
        text = message.text
        if text.startswith(_NOTABLE):  # One test for all, since a log may have millions of lines.
            by_listener = text.startswith(_LISTENER) or text == "Task start"
            if text.startswith(_ABOUT_ANY_TASK) or (by_listener and message.level == "info"):
                return
            if used := _USAGE.match(text):
                self.usage = Usage(float(used[1]), int(used[2]), int(used[3] or 0))
                return
            self._note_progress(message)
        if message.level in ("error", "critical") and (chain := message.exceptions()):
            if self.ending and self.ending.chain:
                return  # It follows from the failure, as an error in the mail about it does.
            self.logged_errors.append(chain)
            text = f"{text.splitlines()[0] if text else ''} ({chain[0]})"
            self.logged_error = text.partition("\n")[0]
        # After the ending, only what was printed before it can still arrive.
        if not self.ending or message.writer in ("print", "unknown"):
            self.output.append((clip(text, LONGEST_MESSAGE), message.writer, message.level))

    def _note_progress(self, message: Message) -> None:
        text = message.text
        if named := _DAG_FILE.match(text):
            self.dag_file = self.dag_file or named[1]
            self.structured = bool(message.record)
        elif text.startswith(_CHECKING):
            self.checks.append((clip(text, 400), str(message.record.get("timestamp") or "")))
        elif text.startswith(RETURNED):
            self.logged_errors.clear()

    def _add_remark(self, message: Message) -> None:
        if _FOLDED_END.search(message.text):
            self.returned = self.end_folded = self.has_messages = True
        elif message.text.startswith("Task Identity"):
            self._note_ids(message.text)
        elif not self.has_messages:
            self.remarks = clip(f"{self.remarks}\n{message.text}", 10 * LONGEST_MESSAGE).strip()
        else:
            self.output.append((clip(message.text, LONGEST_MESSAGE), "unknown", "info"))

    def _follow(self, message: Message) -> bool:
        """Note what a line of Airflow's means, and say whether it was one."""
        text = message.text
        self.parked = self.parked or text.startswith(_PARKS)
        if _NAMES_THE_TASK.match(text):
            self._note_ids(text)
        if text.startswith("::endgroup::"):
            if self.preparing:
                printed = (kept for kept in self.output if kept[1] == "print")
                self.output = deque(printed, KEPT_MESSAGES)
                self.logged_errors.clear()
            self.preparing, self.finished = False, self.finished or self.returned
        elif text.startswith("::group::Post Execute"):
            self.preparing, self.returned = False, True
        elif text.startswith("Process timed out") and message.level == "error":
            self.timed_out = True
        elif message.writer == "airflow" and _AIRFLOW_2_END.match(text):
            self.finished = True
        elif ending := endings.recognise(message, self.logged_errors):
            self.will_retry = self.will_retry or "as UP_FOR_RETRY" in ending.line
            # The first counts: the rest follow from it. Nor does a bad exit undo a success.
            if not self.ending and (not self.finished or ending.line == endings.TASK_FAILED):
                self.ending = ending
                if ending.kind == "raised" and not ending.chain:
                    self.output.append((clip(text, LONGEST_MESSAGE), "airflow", "info"))
            elif not self.ending and ending.kind == "raised":
                own_error = ending.chain if ending.line == endings.JOB_FAILED else []
                self.ending = Ending("overruled", ending.line, chain=own_error)
        else:
            return False
        return True

    def _note_ids(self, text: str) -> None:
        self.ids = {key.lower(): value for key, value in _ID.findall(text)} | self.ids


def attempts(records: Iterable[Record]) -> Iterator[Attempt]:
    """Yield an attempt for each start. A task that defers or reschedules starts several times."""
    attempt = Attempt()
    for message in messages(records):
        if _starts_attempt(message):
            if attempt.started:
                yield attempt
            attempt = Attempt(
                began=str(message.record.get("timestamp") or ""),
                airflow_2=message.text.startswith(("Starting", "Resuming")),
                preparing=message.text.startswith("::group::Pre Execute"),
                started=True,
                has_messages=True,
                remarks=attempt.remarks,
                checks=attempt.checks,
            )
        elif not attempt.started and _loads_bundles(message):
            if attempt.ending:
                yield attempt
            if attempt.finished or attempt.ending:
                attempt = Attempt(remarks=attempt.remarks)
            attempt.began = attempt.began or str(message.record.get("timestamp") or "")
        attempt.add(message)
    yield attempt


def _loads_bundles(message: Message) -> bool:
    return message.text.startswith(_FIRST_LINE) and message.writer != "print"


def _starts_attempt(message: Message) -> bool:
    if not message.level:
        return bool(_FOLDED_START.search(message.text))
    if message.writer == "unknown":
        return message.text.startswith("::group::Pre Execute")
    return message.writer == "airflow" and bool(_START.match(message.text))
