"""What goes with any cause of a failure: the line of code, and the task's last output."""

import re
from collections.abc import Callable
from dataclasses import replace

from dagship.why.causes import templates
from dagship.why.log import source
from dagship.why.log.attempt import Attempt
from dagship.why.model import Diagnosis, Quote
from dagship.why.reasons.table import Table
from dagship.wording import clip

LAST_LINES = 8
LONGEST_LINE = 300
_NOISE = re.compile(
    r"DAG bundles loaded|Filling up the DagBag|Worker startup parse|Secrets backends loaded"
    r"|Tmp dir root location|Output:$|Done\. Returned value was|Pushing xcom|::group::|::endgroup::"
    r"|Failed to run task callback|Retry policy decision|Task killed!"
    r"|Exception rendering Jinja|\s*[~^]*$"
)


def in_context(
    found: Diagnosis,
    attempt: Attempt,
    table: Table,
    dag_code: Callable[[], str],
    local: bool = True,
) -> Diagnosis:
    """Return a rule's diagnosis with its context. `local` allows reading this machine's files."""
    frame, place = templates.locate(found, attempt, dag_code, table.project if local else None)
    # What Airflow has masked in the message may stand in that very line.
    if frame and frame is found.frame and "***" not in str(found.exception):
        if local and source.on_disk(frame):
            frame = source.with_line(frame, source.unchanged_text(frame.file, attempt.began))
        elif frame.file == attempt.dag_file:
            # Airflow overwrites a version's code after an edit that keeps the DAG's structure.
            frame = source.with_line(frame, dag_code(), may_be_edited=True)
    evidence = [*place, *found.evidence, *table.problems, *last_output(attempt)]
    return replace(templates.with_advice(found, attempt), frame=frame, evidence=evidence)


def last_output(attempt: Attempt, count: int = LAST_LINES) -> list[Quote]:
    texts = (text for text, writer, _ in attempt.output if writer != "airflow")
    lines = [line for text in texts for line in text.split("\n")]
    crash = next((n for n, line in enumerate(lines) if line.startswith("Fatal Python error")), None)
    own = [line for line in lines[:crash] if not _NOISE.match(line)]
    return [Quote("last output", clip(line, LONGEST_LINE)) for line in own[-count:]]
