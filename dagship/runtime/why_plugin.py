"""The Airflow plugin that adds the Why tab to the pages of DAGs, runs and tasks.

Every task and scheduler loads this file, so the tab's own modules are imported on first use.
An error in one of those is logged, and costs only the tab.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from airflow.plugins_manager import AirflowPlugin

from dagship.runtime.why_summary import failure_summary
from dagship.runtime.workarounds import secret_variables

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

# The URL is relative, so that it also works where Airflow is served under a path.
TAB = {"name": "Why", "bundle_url": "dagship-why/static/tab.js"}


@contextmanager
def _logging_errors(job: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        logging.getLogger(__name__).exception("The Why tab's plugin could not %s", job)


async def routes(scope: "Scope", receive: "Receive", send: "Send") -> None:
    """Serve the tab. Airflow logs an error in here, and answers that one request with a 500."""
    from dagship.runtime.why_tab.app import app

    await app({**scope, "airflow_app": scope["app"]}, receive, send)


def listing(app: "ASGIApp") -> "ASGIApp":
    """Return a middleware that lists the tab for every role. All of Airflow's requests pass it."""

    async def middleware(scope: "Scope", receive: "Receive", send: "Send") -> None:
        route = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if (scope.get("method"), route) != ("GET", "/api/v2/plugins"):
            await app(scope, receive, send)
            return
        answer: list[Message] = []

        async def hold(message: "Message") -> None:
            answer.append(message)

        await app(scope, receive, hold)
        with _logging_errors("list the tab"):
            from dagship.runtime.why_tab.listing import in_place_of

            if other := in_place_of(b"".join(m.get("body", b"") for m in answer), WhyTab.name):
                await other(scope, receive, send)
                return
        for message in answer:
            await send(message)

    return middleware


class WhyTab(AirflowPlugin):
    listeners = [secret_variables]  # noqa: RUF012
    macros = [failure_summary]  # noqa: RUF012
    name = "why_tab"
    fastapi_apps = [{"name": "Why", "app": routes, "url_prefix": "/dagship-why"}]  # noqa: RUF012
    fastapi_root_middlewares = [{"name": "Why", "middleware": listing}]  # noqa: RUF012
    # Not `external_views`: each task shown in their iframe adds a step to the browser's history.
    react_apps = [  # noqa: RUF012
        TAB | {"destination": "dag_run", "url_route": "why"},
        TAB | {"destination": "task_instance", "url_route": "why-task"},
        TAB | {"destination": "dag", "url_route": "why-dag"},
        # A mapped task and a task group have a page for plugins only here, outside any run.
        TAB | {"destination": "task", "url_route": "why-all-runs"},
    ]

    @classmethod
    def on_load(cls, *_args: object, **_kwargs: object) -> None:
        # Here, because every project has this plugin already. Airflow would drop a plugin that
        # raises, and with this one the listener that masks secrets.
        with _logging_errors("remove Astro's middleware"):
            from dagship.runtime.workarounds import astro_middleware

            astro_middleware.remove()
