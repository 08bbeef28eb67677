"""The reason for a failure, from its log alone."""

import csv
import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest

from dagship.why import Cause, diagnose_failure
from dagship.why.log.attempt import Attempt
from dagship.why.log.tracebacks import Raised
from dagship.why.reasons import table
from dagship.why.reasons.explain import Evidence
from dev import REPO, runbook
from dev.tests.why.asking import evidence
from dev.tests.why.logs import diagnose
from include.download import S3_ACCESS_DENIED, download
from include.errors import BadData, NotPublished, Transient

REPORTED = Path(__file__).with_name("reported")
with (REPORTED / "expected.tsv").open() as file:
    EXPECTED = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]


@pytest.mark.parametrize(("name", "quote", "advice"), EXPECTED, ids=[row[0] for row in EXPECTED])
def test_each_reported_kind_is_quoted_and_advised_on(name, quote, advice):
    [diagnosis] = diagnose((REPORTED / name).read_bytes())
    summary = diagnosis["evidence"][0]
    assert quote in summary
    assert "\n" not in summary
    assert re.search(advice, diagnosis["advice"], re.IGNORECASE)


def test_a_line_in_a_stored_procedure_is_not_the_users_frame():
    [diagnosis] = diagnose((REPORTED / "procedure-line-as-frame.log").read_bytes())
    assert (diagnosis["frame"]["file"], diagnosis["frame"]["line"]) == (
        "/opt/airflow/dags/ferry_demand.py",
        41,
    )


def line(text, file="subprocess", level="INFO"):
    return "".join(
        f"[2026-05-01, 12:00:00 UTC] {{{file}.py:1}} {level} - {one}\n" for one in text.split("\n")
    )


def trace(error, *files):
    places = [file if file.startswith("/") else f"/v/site-packages/{file}" for file in files]
    frames = "".join(f'  File "{place}", line 2, in f\n    g()\n' for place in places)
    return f"Traceback (most recent call last):\n{frames}{error}\n"


def failed(*traces):
    link = "\nDuring handling of the above exception, another exception occurred:\n\n"
    return line("Task failed with exception", "taskinstance", "ERROR") + link.join(traces)


OWN, RUNNER = "/opt/airflow/dags/a.py", "airflow/models/taskinstance.py"
BASH = failed(trace("AirflowException: Bash command failed.", "airflow/operators/bash.py"))
REFUSED = "sqlalchemy.exc.OperationalError: Connection refused"
FULL = "OSError: No space left on device"
KEY_ERROR = trace("KeyError: 'zone'", OWN)

# The log, its reason, and what its summary ends with.
CASES = {
    "an error in the handler of the real one": (
        failed(trace(REFUSED, OWN), trace("UnboundLocalError: conn", RUNNER, OWN)),
        "connection-refused",
        "Connection refused",
    ),
    "a handled error before the real one": (
        line("Connection refused", "a", "ERROR") + failed(KEY_ERROR),
        "missing-key",
        "'zone'",
    ),
    "a warning that the child outlived": (
        line("WARNING retrying: Connection refused\nbatch 7 is odd") + BASH,
        None,
        "batch 7 is odd (the last output before AirflowException: Bash command failed.)",
    ),
    "words in an echoed command": (
        line("Running command: grep 'No space left on device' x") + BASH,
        None,
        "Bash command failed.",
    ),
    "an excuse above the log": (
        "*** Could not read served logs: Name or service not known\n" + BASH,
        None,
        "Bash command failed.",
    ),
    "the user's database": (
        trace(REFUSED, RUNNER, "their/operator.py", "sqlalchemy/engine/base.py"),
        "connection-refused",
        "refused",
    ),
    "Airflow's database": (
        trace(REFUSED, OWN, "airflow/models/variable.py", "sqlalchemy/engine/base.py"),
        "metadata-database",
        "refused",
    ),
    "a provider's bug": (
        trace("KeyError: 'message'", RUNNER, "airflow/providers/x/operators/y.py"),
        "error-in-library",
        "'message'",
    ),
    "a provider's bug below the user's call": (
        trace("KeyError: 'state'", OWN, "airflow/providers/x/operators/y.py"),
        "error-in-library",
        "'state'",
    ),
    "a column that the user asks pandas for": (
        trace("KeyError: 'fare'", OWN, "pandas/core/frame.py", "pandas/core/indexes/base.py"),
        "missing-key",
        "'fare'",
    ),
    "a result that can't be mapped over": (
        trace("UnmappableXComTypePushed: unmappable return type 'str'", RUNNER),
        "unmappable-result",
        "'str'",
    ),
    "an error that the script outlived": (
        line("a.sh: line 1: tput: command not found\na.sh: line 2: /x/load: No such file") + BASH,
        "missing-file",
        "No such file (after: a.sh: line 1: tput: command not found)",
    ),
    "a task that is skipped while it runs": (
        line(
            "State of this instance has been externally set to skipped.", "local_task_job", "ERROR"
        ),
        "run-timed-out",
        "skipped.",
    ),
    "a timeout whose traceback is cut off": (
        line("Process timed out, PID: 7", "timeout", "ERROR") + failed(trace("", RUNNER)),
        "execution-timeout",
        "timed out",
    ),
    "an error above the chatter of a clean-up": (
        line("HTTPError: 403 Client Error\nSaved 3 rows") + failed(trace("LoadError: no", OWN)),
        "http-forbidden",
        "LoadError: no (after: HTTPError: 403 Client Error)",
    ),
    "a warning before giving up": (
        line("Expecting value: line 1 column 1 (char 0)", "a", "WARNING")
        + line("Giving up", "a", "ERROR"),
        "invalid-json",
        "Giving up (after: Expecting value: line 1 column 1 (char 0))",
    ),
    "Python's words in another exception": (
        trace("Exception: 'int' object is not iterable", OWN),
        "code-error",
        "iterable",
    ),
    "a task's own 404": (
        trace("HTTPError: 404 Client Error: Not Found", OWN),
        "http-not-found",
        "Not Found",
    ),
    "a failure after a deferral": (
        line("Task exited with return code 100", "local_task_job")
        + line("Resuming after deferral", "taskinstance")
        + failed(KEY_ERROR),
        "missing-key",
        "'zone'",
    ),
    "Java under Python": (
        line(trace("Py4JJavaError: An error occurred while calling o1.", "/job.py"))
        + line(": java.lang.ClassNotFoundException: Driver\nat a.B.c(B.java:1)")
        + BASH,
        "missing-jar",
        "Driver",
    ),
    "the UI's fields after each line": (
        re.sub("(?m)(.)$", r"\1 source=hook loc=a.py:1", line(KEY_ERROR.strip())) + BASH,
        "missing-key",
        "'zone'",
    ),
    "Snowflake's words, which resemble dbt's": (
        trace("ProgrammingError: SQL compilation error:\nTable 'A' does not exist", OWN),
        "missing-table",
        "does not exist",
    ),
    "one line": ("botocore.exceptions.NoCredentialsError: none", "no-credentials", "none"),
    "docker compose's margin": (
        re.sub("(?m)^", "worker-1  | ", failed(KEY_ERROR)),
        "missing-key",
        "'zone'",
    ),
    "a listener's words after the ending": (
        line("ValueError: Unpack failed")
        + line("Marking task as FAILED.", "taskinstance")
        + line("Task instance in failure state\nFailure caused by None", "logging_mixin"),
        "malformed-file",
        "Unpack failed",
    ),
    "a crash that follows from the real error": (
        line("ERROR All masters are unresponsive\njava.lang.NullPointerException") + BASH,
        "spark-master",
        "unresponsive",
    ),
    "a wrong call of a library": (
        trace("TypeError: f() got an unexpected keyword argument 'x'", OWN, "pandas/util.py"),
        "wrong-arguments",
        "'x'",
    ),
    "an attribute that the user asks pandas for": (
        trace("AttributeError: 'DataFrame' object has no attribute 'x'", OWN, "pandas/generic.py"),
        "code-error",
        "'x'",
    ),
    "an argument that a library refuses": (
        trace("ValueError: Single node has no workers", OWN, "google/cluster.py"),
        "refused-by-library",
        "workers",
    ),
    "a slip inside Spark's own Python": (
        trace("KeyError: 7", OWN, "/opt/spark/python/lib/pyspark.zip/pyspark/sql.py"),
        "error-in-library",
        "7",
    ),
    "an error in the mail about a command's failure": (
        line("a.sh: line 2: /x/load: No such file")
        + BASH
        + line("Failed to send email to: ['a@b']", "taskinstance", "ERROR")
        + trace(REFUSED, "smtplib.py"),
        "missing-file",
        "No such file",
    ),
    "a remote job, of which the log shows only the polling": (
        line("Poking step s-1") + failed(trace("AirflowException: EMR job failed, see s3://l")),
        None,
        "see s3://l",
    ),
    "a JVM's option in the failed command": (
        failed(trace("Exception: Cannot execute: spark-submit -XX:+HeapDumpOnOutOfMemoryError")),
        None,
        "HeapDumpOnOutOfMemoryError",
    ),
    "a deadlock in the runner after the task's success": (
        line("Marking task as SUCCESS.", "taskinstance")
        + line(
            "Failed to execute job 3 for task a (deadlock detected",
            "standard_task_runner",
            "ERROR",
        ),
        "lock-conflict",
        "runner failed: Exception: deadlock detected",
    ),
    "an AWS connection that is missing": (
        line("Unable to find AWS Connection ID 'lake', switching to empty.", "base_aws", "WARNING")
        + failed(trace("NoCredentialsError: Unable to locate credentials", OWN)),
        "aws-connection",
        "'lake', switching to empty.)",
    ),
    "a warning before a traceback that is cut off": (
        line("'NoneType' object has no attribute 'a'", "a", "WARNING") + failed(trace("", RUNNER)),
        "unexpected-none",
        "'a'",
    ),
    "a dbt error under its heading": (
        line('Database Error in model a (a.sql)\n  relation "a" already exists', "a", "ERROR")
        + BASH,
        "already-exists",
        '(a.sql) relation "a" already exists',
    ),
    "a worker that can't reach the API server": (
        "2026-05-01T12:00:00.1Z [warning  ] Starting call to 'airflow.sdk.api.client.Client'\n"
        "httpx.ConnectError: Connection refused",
        "execution-api-unreachable",
        "refused",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_line_that_matters_is_found(case):
    log, reason, ending = CASES[case]
    [diagnosis] = diagnose(log)
    assert diagnosis["reason"] == reason
    assert diagnosis["evidence"][0].endswith(ending)


def test_an_exception_above_airflows_last_word_is_not_called_missing():
    [diagnosis] = diagnose(KEY_ERROR + line("Marking task as FAILED.", "taskinstance"))
    assert diagnosis["exception"]["type"] == "KeyError"
    assert "whole log" not in diagnosis["advice"]


def test_a_fragment_with_a_reason_is_not_called_unexplained():
    [diagnosis] = diagnose(line("No space left on device"))
    assert (diagnosis["cause"], diagnosis["reason"]) == ("logged-error", "disk-full")


def test_no_row_is_hidden_by_one_above_it():
    hidden = {}
    for name, row in table.load().rows:
        for pattern in () if row.alongside or row.raised_in else row.patterns:
            text = re.sub(r"\{name\}|\*", "x", pattern.lstrip("^").removesuffix("$")).replace(
                "#", "7"
            )
            text = text.replace("{status}", "HTTP ")
            found = Evidence(table.load(), Attempt(), [Raised(text, "")]).explain_exception()
            if found.name != name:
                hidden[pattern] = found.name
    assert hidden == {}


def test_an_error_before_a_success_is_no_failure():
    success = line("Done. Returned value was: {'failed': 0}", "python")
    assert diagnose(line("Connection refused", "a", "ERROR") + success) == []


def test_advice_leaves_a_retry_to_airflow_when_one_will_come():
    log = failed(trace("HTTPError: 503 Server Error", OWN))
    [diagnosis] = diagnose(log + line("Marking task as UP_FOR_RETRY.", "taskinstance"))
    assert diagnosis["advice"].endswith("Airflow marked the task to be tried again.")


def test_the_runbook_is_not_stale():
    page = runbook.PAGE.read_text()
    assert page == runbook.with_reasons(page), "run `make docs`"


def test_the_runbook_explains_every_cause():
    page = runbook.PAGE.read_text()
    assert [cause for cause in Cause if f"`{cause}`" not in page] == []


@pytest.mark.parametrize(
    ("file", "status", "body", "reason"),
    [
        ("2016-01-01-16.json.gz", 404, b"", "gharchive-hour-missing"),
        ("green_tripdata_2031-01.parquet", 403, S3_ACCESS_DENIED, "tlc-month-missing"),
        ("green_tripdata_2031-01.parquet", 403, b"", "throttled"),
        ("other.csv", 404, b"", "not-published"),
        ("other.csv", 503, b"", "transient"),
        ("other.csv", 401, b"", "download-refused"),
    ],
)
def test_this_projects_downloads_are_explained(tmp_path, file, status, body, reason):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Refusing) as site:
        Thread(target=site.handle_request).start()
        with pytest.raises((BadData, NotPublished, Transient)) as refusal:
            download(f"http://127.0.0.1:{site.server_port}/{file}", tmp_path)
    [diagnosis] = diagnose_failure(refusal.value, project=REPO).diagnoses
    assert diagnosis.reason.name == reason


def test_an_unknown_reason_is_called_unknown():
    [diagnosis] = diagnose_failure(RuntimeError("the ferry has sunk")).diagnoses
    assert (diagnosis.reason, diagnosis.action) == (None, "check")
    assert diagnosis.summary == "RuntimeError: the ferry has sunk"
    assert "unknown" in diagnosis.advice


ROW = """
[reasons.%s]
class = "data"
patterns = ["^RuntimeError: 503 Service Unavailable from {name}"]
advice = "Ring the owner of {name}."
"""


def test_a_pipelines_row_comes_before_the_projects_and_the_packages(tmp_path):
    (tmp_path / "include" / "ferry").mkdir(parents=True)
    files = [tmp_path / "include" / folder / "reasons.toml" for folder in ("ferry", "")]
    files[0].write_text(ROW % "pipeline", encoding="utf-8-sig", newline="\r\n")
    files[1].write_text(ROW % "project")
    error = RuntimeError("503 Service Unavailable from tides.")
    for file, name in zip(files, ("pipeline", "project"), strict=True):
        [diagnosis] = diagnose_failure(error, project=tmp_path).diagnoses
        assert (diagnosis.reason.name, diagnosis.advice) == (name, "Ring the owner of tides.")
        file.unlink()
    assert (
        diagnose_failure(error, project=tmp_path).diagnoses[0].reason.name == "service-unavailable"
    )


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[reasons.a", "Expected ']'"),
        (ROW.replace("class", "kind") % "a", "unknown field `kind`"),
        (ROW.replace('"data"', '"luck"') % "a", "Invalid enum value 'luck'"),
        (ROW.replace("from {name}", "") % "a", "every pattern needs it"),
        (ROW.replace("503 ", "503  ") % "a", "write one space"),
        (ROW % "a" + "general = true\nvague = true", "either general or vague"),
        ('[wrappers.a]\npatterns = ["{name} {name}"]', "twice"),
    ],
)
@pytest.mark.parametrize("log", [failed(trace(FULL)), trace(FULL), line(FULL)], ids=range(3))
def test_a_broken_file_is_named_and_stops_no_diagnosis(tmp_path, text, problem, log):
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "reasons.toml").write_text(text)
    [diagnosis] = diagnose(log, tmp_path)
    assert diagnosis["reason"] == "disk-full"
    assert "include/reasons.toml was not read" in evidence(diagnosis)
    assert problem in evidence(diagnosis)
