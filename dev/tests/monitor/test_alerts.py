"""Each alert's timing, which must be the same in Prometheus and at the webhook."""

import json
import re
import subprocess
import sys

import pytest
import yaml
from prometheus_client import generate_latest

from dagship.monitor import alerts, metrics
from dagship.monitor.webhook import Notifier
from dagship.testing.stack.parts import find_program
from dev import REPO

RULES = {rule["alert"]: rule for rule in alerts.prometheus_rules()["groups"][0]["rules"]}
QUEUED_ANEW = [*range(30, 600, 60)] * 2
# A metric, its label, its value in each minute (None: no series), and the minutes of the alert.
CASES = {
    "AirflowPartDown": (metrics.UP, "scheduler", [1, 0, 0, 1, 0, 0, 0, 0, 1], range(6, 8)),
    "AirflowImportError": (metrics.IMPORT_ERROR, "a.py", [1, None, 1, 1, 1, None], range(4, 5)),
    "AirflowQueueStuck": (metrics.QUEUED, "default", QUEUED_ANEW + [None] * 13, range(7, 30)),
    "AirflowRunOverdue": (metrics.OVERDUE, "daily", [0, 900, 901, 961, 1021, 0], range(4, 5)),
    "AirflowRunLate": (metrics.LATE, "daily", [None, 700, 760, 820, 880, None], range(3, 5)),
}
SUMMARIES = {
    "AirflowPartDown": "Airflow's scheduler is down",
    "AirflowImportError": "a.py fails to import",
    "AirflowQueueStuck": "No worker takes queue default",
    "AirflowRunOverdue": "A run of daily is overdue",
    "AirflowRunLate": "A run of daily is far later than usual",
    "AirflowMonitorSilent": "Nothing watches Airflow",
}


@pytest.mark.parametrize("name", CASES)
def test_the_webhook_hears_once_of_an_alerts_start_and_once_of_its_end(site, name):
    metric, label, values, firing = CASES[name]
    notifier, heard = Notifier(site.url, "staging"), []
    for minute, value in enumerate(values):
        notifier.update({metric: {} if value is None else {label: value}}, minute * 60)
        while site.posts:
            heard.append((minute, json.loads(site.posts.pop())["text"].partition("\n")[0]))
    assert heard == [
        (firing.start, f"[firing] staging: {SUMMARIES[name]}"),
        (firing.stop, f"[resolved] staging: {SUMMARIES[name]}"),
    ]


def test_an_undelivered_alert_is_sent_again_as_text_and_the_url_stays_secret(site, capsys):
    notifier = Notifier("no-scheme/hook-secret", "staging")
    readings = {metrics.IMPORT_ERROR: {"<!channel>.py": 1}}
    for second in (0, 120):
        notifier.update(readings, second)
    printed = capsys.readouterr().err
    assert "not delivered" in printed
    assert "hook-secret" not in printed

    notifier.url = site.url
    notifier.update(readings, 150)
    assert "&lt;!channel&gt;.py" in json.loads(site.posts[0])["text"]


def test_every_rule_links_to_a_section_of_the_runbook_and_every_metric_is_documented():
    page = (REPO / alerts.RUNBOOK).read_text()
    sections = {f"{alerts.RUNBOOK}#{name.lower()}" for name in re.findall(r"(?m)^### (\w+)$", page)}
    assert {rule["annotations"]["runbook_url"] for rule in RULES.values()} == sections
    assert set(re.findall(r"`(dagship_\w+)`", page)) == {each.name for each in metrics.METRICS}


def test_the_documented_pod_monitor_has_a_release_and_names_the_monitors_port(astro_project):
    blocks = (REPO / alerts.RUNBOOK).read_text().split("```")
    (text,) = [block.removeprefix("yaml") for block in blocks if "kind: PodMonitor" in block]
    pod_monitor, overlay = yaml.safe_load(text), astro_project.helm_values("values-monitoring.yaml")
    assert pod_monitor["metadata"]["labels"]["release"]
    (port,) = overlay["dagProcessor"]["extraContainers"][0]["ports"]
    assert pod_monitor["spec"]["podMetricsEndpoints"] == [{"port": port["name"]}]


def expect(name, minute, labels):
    """Return promtool's test that the alert fires with these labels. None means no alert."""
    alert = {
        "exp_labels": RULES[name]["labels"] | (labels or {}),
        "exp_annotations": RULES[name]["annotations"] | {"summary": SUMMARIES[name]},
    }
    found = [] if labels is None else [alert]
    return {"alertname": name, "eval_time": f"{minute}m", "exp_alerts": found}


@pytest.mark.slow
def test_promtool_sees_each_rule_fire_in_the_same_minutes(tmp_path):
    promtool = find_program("promtool")
    tests = []
    for name, (metric, label, values, firing) in CASES.items():
        samples = " ".join("stale" if value is None else str(value) for value in values)
        series = {"series": f'{metric.name}{{{metric.label}="{label}",pod="a"}}', "values": samples}
        # Prometheus counts `keep_firing_for` from the first false evaluation, so may take one more.
        minutes = [m for m in range(len(values)) if (name, m) != ("AirflowQueueStuck", firing.stop)]
        checks = [expect(name, m, {metric.label: label} if m in firing else None) for m in minutes]
        tests.append({"interval": "1m", "input_series": [series], "alert_rule_test": checks})
    silent = "AirflowMonitorSilent"
    one_lost = [
        {"series": 'dagship_up{namespace="lost"}', "values": "1 1 stale"},
        {"series": 'dagship_up{namespace="moved",pod="old"}', "values": "1 1 stale"},
        {"series": 'dagship_up{namespace="moved",pod="new"}', "values": "_x3 1x9"},
    ]
    checks = [expect(silent, 6, None), expect(silent, 8, {"namespace": "lost"})]
    tests.append({"interval": "1m", "input_series": one_lost, "alert_rule_test": checks})
    tests.append({"interval": "1m", "alert_rule_test": [expect(silent, 6, {})]})

    command = [sys.executable, "-m", "dagship", "monitor", "--print", "rules"]
    (tmp_path / "rules.yaml").write_bytes(subprocess.check_output(command))
    suite = {"rule_files": ["rules.yaml"], "evaluation_interval": "1m", "tests": tests}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(suite))
    subprocess.run([promtool, "test", "rules", "tests.yaml"], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_promtool_accepts_the_metrics_whatever_a_label_holds():
    readings = {each: {'a "b" \\ \n caf\u00e9': 1.5} for each in metrics.METRICS}
    text = generate_latest(metrics.Latest(readings))
    subprocess.run([find_program("promtool"), "check", "metrics"], input=text, check=True)
