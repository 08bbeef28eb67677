"""The file and line of a Jinja or SQL error, which its traceback does not give.

The log shows the text that failed, and that text is looked up in the DAG's file and in the
templates that the DAG names. A place counts only if no other place fits as well.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dagship.project.layout import dags_folder
from dagship.why.log.attempt import Attempt
from dagship.why.model import Diagnosis, Frame, Quote
from dagship.wording import clip

SQL_REASONS = ("sql-syntax", "missing-column", "missing-table")
LONGEST_LINE = 200

_RENDERING = re.compile(r"Exception rendering Jinja template for .*?field '(\w+)'")
_UNDEFINED = re.compile(r"'(\w+)'(?: is undefined|\.?$)")
_STATEMENT = re.compile(r"(?:Running statement|Executing): (.+?)(?:, parameters: .*)?$", re.DOTALL)
_SQL_LINE = re.compile(r"(?i:\bline |\bat \[)(\d+)")
_SQL_WORD = re.compile(r"""["'`](?:\w+\.)*(\w+)["'`]|: (?:\w+\.)*(\w+)$""", re.MULTILINE)
_TEMPLATE_FILE = re.compile(r"""["']([\w./-]+\.(?:sql|hql|sh|bash|j2))["']""")
_JINJA = re.compile(r"\{[{%].*?[%}]\}")

Sources = dict[str, str]  # the text of each file


def locate(
    diagnosis: Diagnosis, attempt: Attempt, dag_code: Callable[[], str], project: Path | None
) -> tuple[Frame | None, list[Quote]]:
    """Return the frame to show, which is the template's or query's line if that can be found."""
    reason, error, frame = diagnosis.reason, diagnosis.exception, diagnosis.frame
    if not (reason and error):
        return frame, []
    if error.type == "UndefinedError" or error.type.startswith("TemplateSyntax"):
        fields = (_RENDERING.match(text) for text, _, _ in attempt.output)
        quotes = [Quote("template", f"field {f[1]}") for f in fields if f][-1:]
        if frame and (frame.function == "template" or frame.file.endswith(".py")):
            return frame, quotes
        sources = _sources(attempt, dag_code(), project)
        if frame:  # Airflow reports a line of the compiled template here, not one of the file.
            quotes.insert(0, Quote("template", frame.file))
            name = Path(frame.file).name
            sources = {file: text for file, text in sources.items() if Path(file).name == name}
        return _only(sources, "template", _breaks_template(error.message)), quotes
    if reason.name in SQL_REASONS and not frame and (line := _sql_line(attempt, error.message)):
        sources = _sources(attempt, dag_code(), project)
        frame = _only(sources, "SQL", lambda written: _renders_to(written, line))
        return frame, [Quote("SQL", clip(line, LONGEST_LINE))]
    return frame, []


def with_advice(diagnosis: Diagnosis, attempt: Attempt) -> Diagnosis:
    """Return a syntax error with other advice if the whole statement was a file's name."""
    is_syntax = diagnosis.reason and diagnosis.reason.name == "sql-syntax"
    if not (is_syntax and re.fullmatch(r"[\w./-]+\.\w+", name := _statement(attempt).strip())):
        return diagnosis
    advice = (
        f"The database was sent the name {name} in place of a query. An operator reads a file only "
        "if its name ends in one of template_ext, such as .sql, and a hook never does. Rename the "
        "file, or read it yourself."
    )
    return replace(diagnosis, advice=advice)


def _statement(attempt: Attempt) -> str:
    statements = (_STATEMENT.match(text) for text, _, _ in reversed(attempt.output))
    return next((found[1] for found in statements if found), "")


def _breaks_template(message: str) -> Callable[[str], bool]:
    if named := _UNDEFINED.search(message):
        uses = re.compile(rf"\{{[{{%][^}}]*\b{named[1]}\b")
        return lambda line: bool(uses.search(line))
    return lambda line: line.count("{{") > line.count("}}")


def _sql_line(attempt: Attempt, message: str) -> str:
    """Return the line of the last statement that the database's message points at."""
    lines = _statement(attempt).split("\n")
    if (number := _SQL_LINE.search(message)) and 0 < int(number[1]) <= len(lines):
        return lines[int(number[1]) - 1].strip()
    word = _SQL_WORD.search(message)
    naming = (line for line in lines if word and re.search(rf"\b{word[1] or word[2]}\b", line))
    return next(naming, "").strip()


def _renders_to(written: str, rendered: str) -> bool:
    if rendered in written:
        return True
    # Of a line of Python, only the string is the template.
    for text in (written.strip(), *re.findall(r'"([^"]+)"', written)):
        pieces = _JINJA.split(text)
        pattern = ".*".join(map(re.escape, pieces))
        if len(pieces) > 1 and "".join(pieces).strip() and re.fullmatch(pattern, rendered):
            return True
    return False


def _sources(attempt: Attempt, dag_code: str, project: Path | None) -> Sources:
    sources = {attempt.dag_file: dag_code}
    for name in set(_TEMPLATE_FILE.findall(dag_code)):
        for folder in (dags_folder(project), project / "include") if project else ():
            for file in folder.rglob(name.lstrip("./")):
                with suppress(OSError, ValueError):
                    sources[str(file)] = file.read_text(encoding="utf-8-sig")
    return sources


def _only(sources: Sources, kind: str, fits: Callable[[str], bool]) -> Frame | None:
    places = [
        Frame(file, number, kind, clip(line.strip(), LONGEST_LINE))
        for file, text in sources.items()
        for number, line in enumerate(text.split("\n"), 1)
        if fits(line)
    ]
    return places[0] if len(places) == 1 else None
