"""No form of a diagnosis shows a password or a token."""

import json
from dataclasses import FrozenInstanceError

import pytest

from dagship.testing import wait_for
from dagship.why import (
    Cause,
    Diagnosis,
    Quote,
    Report,
    Subject,
    as_json,
    diagnose_failure,
    diagnose_log,
)
from dagship.why.model import steps
from dagship.why.reasons.clues import LONGEST_CLUE
from dev.tests.why.asking import DAGS, Why, finished, trigger
from dev.tests.why.logs import diagnose
from dev.tests.why.test_reasons import BASH, line

URLS = "postgres://etl:s3cr3t@db/x and https://files/x?X-Amz-Signature=s3cr3t"
LOG = f"""\
[2026-05-01T12:00:00.000+0000] {{logging_mixin.py:1}} INFO - reading {URLS}
[2026-05-01T12:00:00.000+0000] {{taskinstance.py:1}} ERROR - Task failed with exception
Traceback (most recent call last):
  File "/dags/a.py", line 2, in f
    fetch("{URLS}")
RuntimeError: no luck with {URLS}
"""


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_the_command_prints_none(options):
    printed = Why().command("--log", "-", *options, stdin=LOG).stdout
    assert printed.count("etl:***@db") >= 3
    assert "s3cr3t" not in printed


def test_other_callers_get_none(tmp_path):
    (tmp_path / "log").write_text(LOG)
    with (tmp_path / "log").open("rb") as file:
        assert "s3cr3t" not in repr(diagnose_log(file, "log"))
    assert "s3cr3t" not in repr(diagnose_failure(RuntimeError(URLS), tmp_path / "log"))
    assert "etl:***@db" in diagnose_failure(RuntimeError(URLS)).diagnoses[0].summary


def test_shortening_a_text_does_not_uncover_one():
    for padding in range(260, 300):
        report = diagnose_failure(RuntimeError(f"{'x' * padding} {URLS} {'y' * padding * 2}"))
        assert "s3c" not in json.dumps(as_json(report))


def test_nor_does_shortening_a_long_line_of_output():
    for padding in range(LONGEST_CLUE - 60, LONGEST_CLUE - 30):
        output = line(f"{'x' * padding} Connection refused by {URLS}")
        assert "s3c" not in json.dumps(diagnose(output + BASH))


def test_a_report_masks_whatever_it_is_given_and_then_cannot_change():
    step = steps.command("Fetch", "curl", url=URLS)
    given = Diagnosis(Cause.EXIT, URLS, "fix", URLS, [Quote("log", URLS)], [step])
    report = Report([given], all_clear=URLS, account=[Quote("time", URLS)])
    assert repr(report).count("etl:***@db") == 6
    assert "s3cr3t" not in repr(report)
    with pytest.raises(FrozenInstanceError):
        report.diagnoses[0].summary = URLS
    assert isinstance(given.evidence, tuple)


def test_advice_that_repeats_a_word_shows_none(tmp_path):
    (tmp_path / "include").mkdir()
    row = '[reasons.a]\nclass = "data"\npatterns = ["Signature={name}"]\nadvice = "Renew {name}."'
    (tmp_path / "include" / "reasons.toml").write_text(row)
    assert (
        diagnose_failure(RuntimeError(URLS), project=tmp_path).diagnoses[0].advice == "Renew ***."
    )


def test_a_secret_in_the_projects_env_file_is_not_shown(tmp_path):
    (tmp_path / "dags").mkdir()
    (tmp_path / ".env").write_text("export CRM_TOKEN='s3cr3t-crm'\r\n", encoding="utf-8-sig")
    log = LOG.replace(URLS, f"{'x' * 372} s3cr3t-crm and s3cr3t-crm")
    printed = Why(cwd=tmp_path / "dags").command("--log", "-", stdin=log).stdout
    assert "*** and ***" in printed
    assert "s3c" not in printed


def test_a_password_that_is_part_of_a_dags_name_leaves_the_commands_whole(tmp_path):
    log = tmp_path / "dag_id=load_warehouse/run_id=monday/task_id=t/attempt=1.log"
    log.parent.mkdir(parents=True)
    entry = {"timestamp": "2026-05-01T12:00:00Z", "level": "error", "logger": "task"}
    error = [{"exc_type": "KeyError", "exc_value": "warehouse"}]
    log.write_text(
        json.dumps(entry | {"event": "Task failed with exception", "error_detail": error})
    )
    [diagnosis] = Why({"DB_PASSWORD": "warehouse"})("--log", log)
    assert diagnosis["exception"]["message"] == "***"
    assert "dagship why load_warehouse monday" in diagnosis["advice"]


def test_so_does_one_that_is_part_of_a_tasks_name_or_a_runs(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "warehouse")
    task = Subject("etl", "warehouse_monday", "load_warehouse", try_number=1)
    offered = [steps.retry([task], "Retry"), steps.skip([task]), steps.logs(task)]
    [diagnosis] = Report([Diagnosis(Cause.EXIT, "", "fix", "", steps=offered)]).diagnoses
    assert [step.line() for step in diagnosis.steps] == [step.line() for step in offered]


def test_a_secret_that_only_the_task_has_reaches_no_log_alert_or_diagnosis(embedded):
    secret = embedded.env["ALERT_WEBHOOK_URL"]
    embedded.add_dags(DAGS / "why_secrets")
    run = finished(embedded.api, trigger(embedded.api, "why_secrets"))
    [diagnosis] = Why(embedded.env | {"ALERT_WEBHOOK_URL": ""}, embedded.project).run(run)
    [post] = wait_for(lambda: [p for p in embedded.site.posts if b"why_secrets" in p], "the alert")
    summary = "RuntimeError: *** refused Bearer ***"
    assert diagnosis["evidence"][0] == json.loads(post)["error"] == summary
    [log] = embedded.home.folder.glob("logs/dag_id=why_secrets/**/*.log")
    assert "the child has ***" in log.read_text()
    assert secret not in log.read_text()
    printed = embedded.log({"dag_id": run.dag_id, "run_id": run.run_id}, "spills")
    assert "refused Bearer ***" in printed
