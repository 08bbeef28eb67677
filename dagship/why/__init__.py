"""Why a run failed, or why it isn't running. docs/why.md describes the answers.

A question gathers (log/, facts/), decides (reasons/, causes/, triage/) and returns a masked
`Report`, which `render` prints. The rest of dagship imports only the names below.
"""

from typing import TYPE_CHECKING

from dagship.why.ask_logs import diagnose_failure, diagnose_import, diagnose_log, diagnose_tasks
from dagship.why.model import Category, Cause, Diagnosis, Quote, Report, Subject
from dagship.why.model.steps import ASTRO, CLUSTER, Shell, Step, StepKind
from dagship.why.model.subject import Selection, parse_tasks, spell_tasks
from dagship.why.model.timeline import Stretch, Timeline
from dagship.why.render import as_json, as_text

if TYPE_CHECKING:
    from dagship.why.ask_airflow import (
        Brief,
        briefs,
        diagnose_dag,
        diagnose_dates,
        diagnose_deployment,
        diagnose_outage,
        diagnose_run,
        diagnose_unrunnable,
        far_late,
    )
    from dagship.why.facts import Deployment
else:

    def __getattr__(name: str) -> object:
        """Import the HTTP client on demand, since reading a log starts faster without it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from dagship.why import ask_airflow

        return getattr(ask_airflow, name)


__all__ = [
    "ASTRO",
    "CLUSTER",
    "Brief",
    "Category",
    "Cause",
    "Deployment",
    "Diagnosis",
    "Quote",
    "Report",
    "Selection",
    "Shell",
    "Step",
    "StepKind",
    "Stretch",
    "Subject",
    "Timeline",
    "as_json",
    "as_text",
    "briefs",
    "diagnose_dag",
    "diagnose_dates",
    "diagnose_deployment",
    "diagnose_failure",
    "diagnose_import",
    "diagnose_log",
    "diagnose_outage",
    "diagnose_run",
    "diagnose_tasks",
    "diagnose_unrunnable",
    "far_late",
    "parse_tasks",
    "spell_tasks",
]
