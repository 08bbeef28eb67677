"""The alerts, as one table from which both the Prometheus rules and the webhook's messages come."""

from dataclasses import dataclass
from typing import Any, Literal

from dagship.monitor.metrics import IMPORT_ERROR, LATE, OVERDUE, QUEUED, UP, Metric

RUNBOOK = "docs/monitoring.md"


@dataclass(frozen=True)
class Alert:
    """A condition on a metric. `{}` in the summary stands for the value of the metric's label.

    The alert fires once the condition has held for `for_minutes`, and ends once the condition has
    been false for `keep_minutes`.
    """

    name: str
    severity: Literal["critical", "warning"]
    summary: str
    metric: Metric
    comparison: Literal["<", ">"]
    limit: int
    for_minutes: int = 2
    keep_minutes: int = 0

    def holds(self, value: float) -> bool:
        return value < self.limit if self.comparison == "<" else value > self.limit


ALERTS = (
    Alert("AirflowPartDown", "critical", "Airflow's {} is down", UP, "<", 1),
    Alert("AirflowImportError", "warning", "{} fails to import", IMPORT_ERROR, ">", 0),
    # Airflow queues a stuck task anew every 10 minutes, which restarts the task's wait.
    Alert("AirflowQueueStuck", "critical", "No worker takes queue {}", QUEUED, ">", 300, 2, 10),
    Alert("AirflowRunOverdue", "warning", "A run of {} is overdue", OVERDUE, ">", 900),
    Alert("AirflowRunLate", "warning", "A run of {} is far later than usual", LATE, ">", 0),
)


def series(metric: Metric, selector: str = "") -> str:
    """Return the PromQL for a metric, without the labels that change with the monitor's pod."""
    return f"max by (namespace, {metric.label}) ({metric.name}{selector})"


def runbook_section(runbook: str, name: str) -> str:
    return f"{runbook}#{name.lower()}"


def prometheus_rules(runbook: str = RUNBOOK) -> dict[str, Any]:
    """Return the content of a Prometheus rule file."""

    def rule(name: str, severity: str, summary: str, expression: str, minutes: int) -> Any:
        return {
            "alert": name,
            "expr": expression,
            "for": f"{minutes}m",
            "labels": {"severity": severity},
            "annotations": {"summary": summary, "runbook_url": runbook_section(runbook, name)},
        }

    rules = []
    for alert in ALERTS:
        summary = alert.summary.format(f"{{{{ $labels.{alert.metric.label} }}}}")
        expression = f"{series(alert.metric)} {alert.comparison} {alert.limit}"
        rules.append(rule(alert.name, alert.severity, summary, expression, alert.for_minutes))
        if alert.keep_minutes:
            rules[-1]["keep_firing_for"] = f"{alert.keep_minutes}m"
    # One Prometheus may watch several namespaces, and `absent` alone would miss the loss of one.
    silent = (
        f"(max by (namespace) (max_over_time({UP.name}[1d])) unless max by (namespace) ({UP.name}))"
        f" or absent_over_time({UP.name}[1d])"
    )
    rules.append(rule("AirflowMonitorSilent", "critical", "Nothing watches Airflow", silent, 5))
    return {"groups": [{"name": "airflow", "rules": rules}]}
