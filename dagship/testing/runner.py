"""Running a DAG or a task from a test, through the runner of `dagship test`."""

import json
import pickle
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dagship.errors import CommandError
from dagship.local.runner.server import Outcome, Request

Values = Mapping[str, Any] | None


@dataclass(frozen=True)
class Runner:
    process: "subprocess.Popen[bytes]"
    environment: dict[str, str]

    def run(self, dag_id: str, task: str | None = None, **given: Any) -> Outcome:
        """Run a DAG, a task or a task group. pytest shows its output if the test fails."""
        return self._ask(dag_id, task, only_renders=False, **given)

    def render(self, dag_id: str, task: str, **given: Any) -> dict[str, Any]:
        """Return a task's templated fields as Airflow renders them, and don't run the task."""
        outcome = self._ask(dag_id, task, only_renders=True, **given)
        if outcome.rendered is None:
            raise CommandError(
                f"{task} failed before its templates were rendered\n{outcome.output}"
            )
        return outcome.rendered

    def _ask(
        self,
        dag_id: str,
        task: str | None,
        *,
        only_renders: bool,
        date: str | None = None,
        params: Values = None,
        connections: Values = None,
        variables: Values = None,
        upstream: Values = None,
        events: Values = None,
        env: Mapping[str, str] | None = None,
    ) -> Outcome:
        texts = _texts(variables)
        shadowed = {f"AIRFLOW_VAR_{name.upper()}" for name in texts}
        environment = {k: v for k, v in self.environment.items() if k not in shadowed}
        environment |= {f"AIRFLOW_CONN_{k.upper()}": v for k, v in _texts(connections).items()}
        inputs = (dict(params or {}), texts, dict(upstream or {}), dict(events or {}))
        assert self.process.stdin
        assert self.process.stdout
        request = Request(
            dag_id, task, date and str(date), *inputs, environment | dict(env or {}), only_renders
        )
        try:
            self.process.stdin.write(pickle.dumps(request))
            self.process.stdin.flush()
            outcome: Outcome = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError):
            raise CommandError("the process that runs DAGs has ended; see its stderr") from None
        print(outcome.output)
        if outcome.refusal:
            raise CommandError(outcome.refusal)
        return outcome


def _texts(values: Values) -> dict[str, str]:
    return {k: v if isinstance(v, str) else json.dumps(v) for k, v in (values or {}).items()}
