"""Exception chains, outermost first, from each way in which a log can hold one."""

import json
import re
import traceback
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import msgspec

from dagship.backports import BaseExceptionGroup
from dagship.why.model import Frame
from dagship.wording import clip

LONGEST_MESSAGE = 20_000  # room for the status of a pod

_PYTHON_FRAME = re.compile(r'\s*File "(.+)", line (\d+)(?:, in (.+))?$')
# The UI's, whose words are translated, and faulthandler's.
# It ends in a function's name, where a database's "line 7 position 19" has a number.
_BARE_FRAME = re.compile(r'\s*\w+ "?([^"]*(?:\.\w+|>)|)"?, \w+ (-?\d+) \w+\b ?(?![\d ])(.*)$')
_NAME_AND_MESSAGE = re.compile(r"(?:[\w<>]+\.)*(_?[A-Z]\w*|\w*error|timeout)(?::\s?(.*))?$")
# The UI's download runs the message, its fields and the exception together.
_UI_LEAD = re.compile(r"(?:Task failed with exception|Top level error)(?::? +\w+=\S+)*:?\s*")
OPENING = "Traceback (most recent call last):"
_LINK = ("The above exception was the direct", "During handling of the above", "which led to:")
_MEMBER_RULE = re.compile(r"^(?:  \+-|    )\+-{16}.*$", re.MULTILINE)

_DETAIL_START = re.compile(r'\[\s*\{\s*"exc_type"')


@dataclass
class Raised:
    """One exception. A chain is a list of these, outermost first."""

    type: str
    message: str
    frames: list[Frame] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    members: list[list["Raised"]] = field(default_factory=list)  # of an exception group
    is_cut: bool = False  # the copy of the log ends before the deepest frame
    is_provisional: bool = False  # the copy ends before the traceback's last line

    @property
    def origin(self) -> Frame | None:
        """The frame that raised the exception, if the log shows it."""
        return self.frames[-1] if self.frames and not self.is_cut else None

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


class _DetailFrame(msgspec.Struct):
    filename: str
    lineno: int | None
    name: str = "<module>"
    line: str = ""


class _Detail(msgspec.Struct):
    exc_type: str
    exc_value: str = ""
    exc_notes: list[str] = []
    syntax_error: _DetailFrame | None = None
    frames: list[_DetailFrame] = []
    exceptions: "list[list[_Detail]]" = []

    def raised(self) -> Raised:
        frames = [
            Frame(frame.filename, frame.lineno or 0, frame.name, frame.line.strip())
            for frame in filter(None, [*self.frames, self.syntax_error])
        ]
        members = [[error.raised() for error in chain] for chain in self.exceptions]
        message = clip(self.exc_value, LONGEST_MESSAGE)
        return Raised(self.exc_type, message, frames, self.exc_notes, members)


def from_detail(detail: object) -> list[Raised]:
    """Return the chain in Airflow 3's `error_detail`."""
    try:
        return [error.raised() for error in msgspec.convert(detail, list[_Detail], strict=False)]
    except msgspec.ValidationError:
        return from_text(str(detail))


def from_inline_detail(text: str) -> list[Raised]:
    """Return the chain of an `error_detail` that stands in a text."""
    if start := _DETAIL_START.search(text):
        with suppress(ValueError, RecursionError):
            return from_detail(json.JSONDecoder().raw_decode(text, start.start())[0])
    return []


def from_exception(outermost: BaseException) -> list[Raised]:
    """Return the chain of an exception in this process."""
    chain: dict[int, Raised] = {}
    error: BaseException | None = outermost
    while error is not None and id(error) not in chain:
        stack = traceback.extract_tb(error.__traceback__)
        members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        chain[id(error)] = Raised(
            type(error).__name__,
            clip(str(error), LONGEST_MESSAGE),
            [Frame(at.filename, at.lineno or 0, at.name, at.line or "") for at in stack],
            list(map(str, getattr(error, "__notes__", []))),
            [from_exception(member) for member in members],
        )
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return list(chain.values())


def from_text(text: str) -> list[Raised]:
    if inline := from_inline_detail(text):
        return inline
    lead = _UI_LEAD.match(text)
    if "\n" not in text and not lead:
        return []
    if "Exception Group " + OPENING in text:
        return _from_group(text)
    lines = text.split("\n")
    opening = next((n for n, line in enumerate(lines) if _opens(line)), None)
    # A message in the UI's form may itself quote a traceback, such as a remote job's.
    if opening is not None and not any(map(_BARE_FRAME.match, lines)):
        return _from_python(lines[opening:])
    chain = _from_ui(text[lead.end() :].split("\n") if lead else lines)
    # Straight after Airflow's own words, an exception is one even if its frames weren't copied.
    return [error for error in chain if error.frames] or (chain[:1] if lead else [])


def in_output(lines: list[str]) -> list[list[Raised]]:
    """Return the chain of each traceback among other lines, even of one whose top is cut off."""
    blocks: list[list[str]] = []
    open_, linked = False, False
    for number, line in enumerate(lines):
        if line.lstrip().startswith(_LINK):
            linked = bool(blocks)
        elif not open_ and _opens(line):
            if linked:
                blocks[-1] += [_LINK[0], line]
            else:
                blocks.append([line])
            open_, linked = True, False
        elif open_ and (error := from_line(line.strip())) and _is_exception(error, line):
            # Only the line says where its message ends, and chatter may follow.
            rest = lines[number + 1 : number + 3] if line.rstrip().endswith(":") else []
            blocks[-1] += [line.strip(), *rest]
            open_ = False
        elif open_:
            blocks[-1].append(line)
    return list(filter(None, [*map(_from_python, blocks), *map(from_inline_detail, lines)]))


def _opens(line: str) -> bool:
    return line.endswith(OPENING) or bool(_PYTHON_FRAME.match(line))


def _is_exception(error: Raised, line: str) -> bool:
    """Tell an exception from a line of source, in output that may have lost its indentation."""
    return not error.type.isupper() and (not line.startswith("    ") or "Error" in error.type)


def from_line(line: str) -> Raised | None:
    named = _NAME_AND_MESSAGE.match(line)
    if not named or (re.fullmatch("[A-Z][a-z]*|[A-Z]+", line) and line != "Exception"):
        return None  # One plain word is rather what is left of a line that was cut.
    return Raised(named[1], named[2] or "")


def fatal_stack(lines: Iterable[str]) -> list[Frame]:
    """Return the stack that faulthandler prints for the thread that crashed, outermost first."""
    frames: list[Frame] = []
    in_stack = False
    for line in lines:
        if line.startswith(("Current thread 0x", "Stack (most recent call first)")):
            frames, in_stack = [], True
        elif in_stack and (frame := _BARE_FRAME.match(line)):
            frames.insert(0, Frame(frame[1], int(frame[2]), frame[3].split(" ")[0]))
        else:
            in_stack = False
    return frames


def _from_python(lines: list[str]) -> list[Raised]:
    chain: list[Raised] = []
    frames: list[Frame] = []
    in_message = False
    for line in lines:
        if line.startswith(_LINK):
            frames, in_message = [], False
        elif in_message:
            chain[0].message += f"\n{line}"
        elif frame := _PYTHON_FRAME.match(line):
            frames.append(Frame(frame[1], int(frame[2]), frame[3] or "<module>"))
        elif line.startswith("    ") and frames and not frames[-1].source:
            frames[-1] = replace(frames[-1], source=line.strip())
        elif error := from_line(line):
            error.frames, in_message = frames, True
            chain.insert(0, error)
    if chain and not in_message:
        chain[0].is_provisional = True
    return _tidied(chain)


def _from_group(text: str) -> list[Raised]:
    """Return the chain of an exception group, which Python draws as boxes in a box."""
    group, *members = _MEMBER_RULE.split(text)
    after = members.pop() if members else ""  # what was raised in turn, if anything
    lines = re.sub(r"(?m)^  [|+] ?", "", group).split("\n")
    chain = _from_python(lines)
    if chain:
        unboxed = (re.sub(r"(?m)^    \| ?", "", member).split("\n") for member in members)
        chain[0].members = [member for member in map(_from_python, unboxed) if member]
    return from_text(after) + chain


def _from_ui(lines: list[str]) -> list[Raised]:
    chain: list[Raised] = []
    for line in lines:
        if chain and (frame := _BARE_FRAME.match(line)):
            chain[-1].frames.append(Frame(frame[1], int(frame[2]), frame[3]))
        elif chain and not chain[-1].frames:
            chain[-1].message += f"\n{line}"
        elif ":" in line and (error := from_line(line.strip().removeprefix(","))):
            chain.append(error)
    if chain and chain[-1].frames:
        # The UI lists the deepest frame last. Airflow's `wrapper` only passes a call on.
        last = lines[-1].strip()
        half_a_frame = last and 'File "'.startswith(last[:6]) and not _BARE_FRAME.match(last)
        chain[-1].is_cut = bool(half_a_frame) or chain[-1].frames[-1].function == "wrapper"
    return _tidied(chain)


def _tidied(chain: list[Raised]) -> list[Raised]:
    for error in chain:
        error.message = clip(error.message.strip(), LONGEST_MESSAGE)
    return chain
