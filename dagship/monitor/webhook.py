"""Tells the alert webhook when an alert starts and when it ends."""

import html
from dataclasses import dataclass, field

import httpx

from dagship.monitor.alerts import ALERTS, RUNBOOK, Alert, runbook_section
from dagship.monitor.metrics import Readings
from dagship.terminal import say

TIMEOUT_SECONDS = 10


@dataclass
class Episode:
    """When an alert's condition was first and last seen to hold, and whether that was announced."""

    first: float
    last: float
    announced: bool = False


@dataclass
class Notifier:
    """Posts to `url`, or only prints if that is empty. Each message calls the Airflow `name`."""

    url: str
    name: str
    runbook: str = RUNBOOK
    episodes: dict[tuple[Alert, str], Episode] = field(default_factory=dict)

    def update(self, readings: Readings, now: float) -> None:
        """Send what has changed. A message that is not delivered is sent at the next update."""
        for alert in ALERTS:
            for label, value in readings.get(alert.metric, {}).items():
                if alert.holds(value):
                    self.episodes.setdefault((alert, label), Episode(now, now)).last = now
        for (alert, label), episode in list(self.episodes.items()):
            if episode.last == now:
                detail = getattr(readings[alert.metric][label], "detail", "")
                if not episode.announced and now - episode.first >= alert.for_minutes * 60:
                    episode.announced = self._send(alert, label, "firing", detail)
            elif not episode.announced or (
                now - episode.last > alert.keep_minutes * 60
                and self._send(alert, label, "resolved")
            ):
                del self.episodes[alert, label]

    def _send(self, alert: Alert, label: str, status: str, detail: str = "") -> bool:
        section = runbook_section(self.runbook, alert.name)
        summary = f"[{status}] {self.name}: {alert.summary.format(label)}"
        text = "\n".join(filter(None, [summary, detail, f"Runbook: {section}"]))
        say(text)
        if not self.url:
            return True
        message = {
            # Chat services show `text`, and would take <!channel> in a file's name for markup.
            "text": html.escape(text, quote=False),
            "alert": alert.name,
            "status": status,
            "severity": alert.severity,
            alert.metric.label: label,
        }
        try:
            response = httpx.post(self.url, json=message, timeout=TIMEOUT_SECONDS)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The exception's text may quote the URL, which is a secret.
            say(f"The alert was not delivered to ALERT_WEBHOOK_URL: {type(error).__name__}")
            return False
        if not response.is_success:
            say(f"The alert was not delivered to ALERT_WEBHOOK_URL: {response.status_code}")
        return response.is_success
