"""Each row of the table of reasons fits a real error, and none fits an application's own."""

import json
import tomllib
from pathlib import Path

import pytest

from dagship.why import as_json, diagnose_failure
from dagship.why.reasons import table
from dev import REPO
from dev.tests.why.asking import DAGS, finished, trigger
from dev.tests.why.logs import diagnose
from dev.tests.why.test_reasons import BASH, OWN, failed, line, trace

TABLES = [
    tomllib.loads(file.read_text())
    for folder in ("dagship/why", "include")
    for file in sorted((REPO / folder).rglob(table.FILE_NAME))
]
ROWS = [(name, row) for one in TABLES for name, row in one.get("reasons", {}).items()]
WRAPPERS = [(name, row) for one in TABLES for name, row in one.get("wrappers", {}).items()]
EXAMPLES = tomllib.loads(Path(__file__).with_name("examples.toml").read_text())
# Written to tempt the patterns, by a model.
ORDINARY = Path(__file__).with_name("ordinary_errors.txt").read_text().splitlines()
VAGUE = {name for name, row in ROWS if row.get("vague")}
RUNNER = "airflow/sdk/execution_time/task_runner.py"
MOST_PATTERNS = 1771


def diagnose_example(example):
    output = line(example["output"], "a", "ERROR") if "output" in example else ""
    error = example.get("error")
    ending = failed(trace(error, RUNNER, OWN, *example.get("frames", []))) if error else ""
    [diagnosis] = diagnose(output + ending, REPO)
    return diagnosis


@pytest.mark.parametrize("name", [name for name, _ in ROWS])
def test_each_reason_fits_its_example(name):
    assert name in EXAMPLES["reasons"], "add a real example of this row to examples.toml"
    assert diagnose_example(EXAMPLES["reasons"][name])["reason"] == name


@pytest.mark.parametrize(("name", "row"), WRAPPERS, ids=[name for name, _ in WRAPPERS])
def test_each_wrapper_fits_its_example(name, row):
    assert name in EXAMPLES["wrappers"], "add a real example of this wrapper to examples.toml"
    advice = diagnose_example(EXAMPLES["wrappers"][name])["advice"]
    assert advice.endswith(row.get("advice", "nor does the output before it."))


def test_each_example_has_one_row():
    assert sorted(EXAMPLES["reasons"]) == sorted(name for name, _ in ROWS)
    assert sorted(EXAMPLES["wrappers"]) == sorted(name for name, _ in WRAPPERS)


def test_the_patterns_do_not_grow():
    built_in = table.load()
    patterns = [row.patterns + row.alongside for _, row in built_in.rows]
    patterns += [wrapper.patterns for wrapper in built_in.wrappers]
    assert sum(map(len, patterns)) <= MOST_PATTERNS, "delete a pattern for each that you add"


def as_airflow_3_logs(error, *files):
    """Such a log has neither the lines of source nor the exception's module."""
    name, _, message = error.partition(": ")
    paths = [f"/v/site-packages/{RUNNER}", *files]
    frames = [{"filename": path, "lineno": 2, "name": "f"} for path in paths]
    detail = [{"exc_type": name, "exc_value": message, "frames": frames}]
    entry = {"timestamp": "2026-05-01T12:00:00Z", "level": "error", "logger": "task"}
    return json.dumps(entry | {"event": "Task failed with exception", "error_detail": detail})


def raised_here(error):
    name, _, message = error.partition(": ")
    try:
        raise type(name, (Exception,), {})(message)
    except Exception as exception:
        return exception


@pytest.mark.parametrize("error", ORDINARY)
def test_an_applications_own_error_gets_no_specific_reason(error):
    diagnoses = [
        *diagnose(as_airflow_3_logs(error, OWN)),
        *diagnose(line(error, "a", "ERROR") + failed(trace(error, RUNNER, OWN))),
        *diagnose(line(trace(error, "/opt/job.py")) + BASH),
        *as_json(diagnose_failure(raised_here(error))),
    ]
    assert len(diagnoses) == 4
    assert {diagnosis["reason"] for diagnosis in diagnoses} <= {None, *VAGUE}


@pytest.mark.parametrize(
    ("error", "library", "reason"),
    [
        ("InvalidToken", "cryptography/fernet.py", None),
        ("ExpiredSignatureError: Signature has expired", "jwt/api_jwt.py", "expired-credentials"),
        ("TemplateNotFound: mail.html", "jinja2/loaders.py", None),
        ("UndefinedError: 'ts' is undefined", "jinja2/runtime.py", "template-error"),
        ("KeyError: 'ds'", "pandas/core/frame.py", "missing-key"),
        ("EOFError: Request socket closed", "printer/client.py", None),
    ],
)
@pytest.mark.parametrize("caller", [OWN, "/v/site-packages/airflow/sdk/bases/decorator.py"])
def test_a_library_that_the_task_calls_is_not_taken_for_airflow(error, library, reason, caller):
    [diagnosis] = diagnose(as_airflow_3_logs(error, caller, f"/v/site-packages/{library}"))
    assert diagnosis["reason"] in (reason, "error-in-library")


@pytest.mark.parametrize(
    "error", ["ValueError: customer 17 not found in the repository", "InvalidToken: bad CRM token"]
)
def test_nor_is_an_error_without_its_traceback(error):
    [diagnosis] = as_json(diagnose_failure(raised_here(error).with_traceback(None)))
    assert diagnosis["reason"] in {None, *VAGUE}


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ("RuntimeError: Rate limit exceeded", "rate-limited"),
        ("RuntimeError: ssh: connect to host a port 22: Connection refused", "connection-refused"),
        ("Exception: The load failed: no such table: trips", "missing-table"),
        ("LoadError: psql failed: Duplicate entry '7' for key 'PRIMARY'", "constraint"),
        ("AirflowFailException: got AccessDenied from the lake", "access-denied"),
        ("ValueError: too many values to unpack (expected 2)", "code-error"),
        ("ValueError: Invalid isoformat string: 'monday'", "unparsable-value"),
        ("ValueError: could not convert string to float: 'ten'", "unparsable-value"),
        ("RuntimeError: No space left on device", "disk-full"),
        ("RuntimeError: the API answered with status 404", "http-not-found"),
        ("InsufficientPrivilege: must be superuser", "access-denied"),
        ("KeyError: 'trade_execution_date'", "missing-key"),
        ("ValueError: max() arg is an empty sequence", "empty-input"),
        ('InvalidTextRepresentation: invalid input syntax for type integer: "a"', "bad-value"),
    ],
)
def test_a_tools_words_are_known_though_the_deepest_frame_is_the_users(error, reason):
    assert diagnose(as_airflow_3_logs(error, OWN))[0]["reason"] == reason


def test_too_long_a_list_to_map_over_is_the_dags_doing(embedded, why):
    embedded.add_dags(DAGS / "why_too_many")
    [diagnosis] = why.run(finished(embedded.api, trigger(embedded.api, "why_too_many")))
    assert diagnosis["reason_class"] == "code"
    assert "max_map_length" in diagnosis["advice"]
