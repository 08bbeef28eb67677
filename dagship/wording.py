"""Times, lists and long texts, as a person wants to read them."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timezone

from dagship.masking import mask

LISTED = 6
LONGEST_URL = 4000


def clip(text: str, limit: int) -> str:
    """Return both ends of a text that is too long."""
    if len(text) <= limit:
        return text
    # Half a URL would escape the masking that comes later.
    head, tail = mask(text[: limit + LONGEST_URL]), mask(text[-limit - LONGEST_URL :])
    return f"{head[: limit // 2]} [...] {tail[-limit // 2 :]}"


def abbreviate_list(names: Iterable[object]) -> str:
    every = list(dict.fromkeys(map(str, names)))
    more = f" and {len(every) - LISTED} more" if len(every) > LISTED else ""
    return ", ".join(every[:LISTED]) + more


def seconds_since(time: datetime | None) -> float:
    """Return a time's age, which is negative for a future time and 0 for none."""
    return (datetime.now(timezone.utc) - time).total_seconds() if time else 0


def format_duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if abs(seconds) >= 2 * size:
            return f"{abs(seconds) / size:.0f} {unit}"
    return f"{abs(seconds):.0f} s"


def format_span(seconds: float) -> str:
    """Return a length of time in its two largest units, such as "1 h 50 min"."""
    for larger, smaller, size, per in (("h", "min", 60, 60), ("min", "s", 1, 60)):
        whole, rest = divmod(round(seconds / size), per)
        if whole and seconds >= size * per - 0.5:
            return f"{whole} {larger} {rest} {smaller}" if rest else f"{whole} {larger}"
    return f"{seconds:.0f} s"


def bar(share: float, width: int) -> str:
    whole, eighths = divmod(max(round(share * width * 8), 1), 8)
    return ("█" * whole + " ▏▎▍▌▋▊▉"[eighths]).rstrip()


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def format_time(time: datetime) -> str:
    """Return a time in UTC, and in this machine's time zone where that differs."""
    local = time.astimezone()
    also = f" ({local:%Y-%m-%d %H:%M %Z})" if local.utcoffset() else ""
    return f"{time.astimezone(timezone.utc):%Y-%m-%d %H:%M} UTC{also}"
