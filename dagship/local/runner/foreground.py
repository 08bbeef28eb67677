"""A scheduler for one tested run. Airflow decides what is ready, and tasks run one at a time."""

import time
from dataclasses import dataclass, field
from functools import partial
from graphlib import TopologicalSorter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseSensorOperator

from dagship import compat
from dagship.errors import CommandError
from dagship.local.runner import live_log, task_process
from dagship.local.runner.inputs import Chosen, Objection
from dagship.terminal import plain

if TYPE_CHECKING:
    from dagship.local.runner.triggerer import Triggerer

NEEDS_UP = "use `dagship up` and `dagship run`"


def drop_listeners() -> None:
    """Keep the listeners of plugins and providers from telling anyone about the test."""
    for manager in (compat.get_listener_manager(), compat.get_task_listener_manager()):
        for name, listener in manager.pm.list_name_plugin():
            if not name.startswith("dagship."):
                manager.pm.unregister(listener)


def prepare(dag: Any) -> None:
    """Change the DAG before it is stored: one try, no deadline, and no waiting for other runs."""
    dag.deadline = None
    for task in dag.tasks:
        task_process.override(task, retries=0, depends_on_past=False, wait_for_downstream=False)


def stored(dag: Any, chosen: Chosen) -> Any:
    """Return the DAG as the scheduler has it. A chosen task waits for no task that doesn't run."""
    found = compat.SerializedDagModel.get_dag(dag.dag_id)
    for name in chosen:
        if (above := dag.get_task(name).upstream_task_ids) and above.isdisjoint(chosen):
            task_process.override(found.get_task(name), trigger_rule="always")
    return found


def name_of(ti: Any) -> str:
    return f"{ti.task_id}[{ti.map_index}]" if ti.map_index >= 0 else str(ti.task_id)


@dataclass
class ForegroundRun:
    dag: Any
    stored_dag: Any
    run: Any
    folder: Path  # for the logs
    post_mortem: bool
    objection: Objection
    chosen: Chosen
    _triggerer: "Triggerer | None" = field(default=None, init=False)

    def log_of(self, ti: Any) -> Path:
        """Return a task instance's log, which exists if the instance has been started."""
        return self.folder / f"{ti.id}.log"

    def finish(self) -> tuple[str, list[Any]]:
        """Run the tasks that have no state yet. Return the run's state and its task instances."""
        client = compat.InProcessTestSupervisor._api_client(self.dag)
        before = None
        try:
            while (state := self._schedule()) == "running":
                instances = self._instances()
                states = [ti.state for ti in instances]
                ready = [ti for ti in instances if ti.state == "scheduled"]
                # A sensor may wait for what another task makes, so sensors go last.
                others = [ti for ti in ready if not self._is_sensor(ti)]
                if "deferred" in states:
                    self._start_triggerer()
                for ti in others or (ready[:1] if states == before else []):
                    self._execute(ti, client)
                if states == before and not ready:
                    time.sleep(task_process.POLL_SECONDS)
                self._serve_triggers()
                before = states
        finally:
            if self._triggerer:
                self._triggerer.stop()
        return state, list(filter(self._is_chosen, self._instances()))

    def overran(self, instances: list[Any]) -> bool:
        """Whether the run would have timed out even with its independent tasks side by side."""
        if not self.dag.dagrun_timeout:
            return False
        ends: dict[str, float] = {}
        graph = {task.task_id: task.upstream_task_ids for task in self.dag.tasks}
        for name in TopologicalSorter(graph).static_order():
            took = max((ti.duration or 0 for ti in instances if ti.task_id == name), default=0)
            ends[name] = took + max((ends[each] for each in graph[name]), default=0)
        return bool(max(ends.values()) > self.dag.dagrun_timeout.total_seconds())

    def _schedule(self) -> str:
        with compat.create_session() as session:
            run = session.get(compat.DagRun, self.run.id)
            run.dag = self.stored_dag
            ready, _ = run.update_state(session=session, execute_callbacks=False)
            run.schedule_tis(ready, session=session)
            return str(run.state)

    def _instances(self) -> list[Any]:
        return sorted(self.run.get_task_instances(), key=lambda ti: (ti.task_id, ti.map_index))

    def _is_chosen(self, ti: Any) -> bool:
        indexes = self.chosen.get(ti.task_id)
        return indexes is not None and (not indexes or ti.map_index in indexes)

    def _is_sensor(self, ti: Any) -> bool:
        task = self.dag.get_task(ti.task_id)
        kind = task.operator_class if hasattr(task, "partial_kwargs") else type(task)
        return issubclass(kind, BaseSensorOperator)

    def _execute(self, ti: Any, client: Any) -> None:
        with compat.create_session() as session:
            ti = session.get(type(ti), ti.id)
            if ti.state != "scheduled":  # With fail_fast, a failure has skipped it since.
                return
            if not self._is_chosen(ti):
                ti.state = "success"
                return
            task = self.dag.get_task(ti.task_id)
            settings = getattr(task, "partial_kwargs", vars(task))
            if "trigger_dag_id" in settings and settings.get("wait_for_completion"):
                raise CommandError(f"{ti.task_id} waits for a run of another DAG; {NEEDS_UP}")
            ti.state = "queued"
            workload = compat.ExecuteTask.make(ti)
        if compat.is_at_least("3.4"):  # Its API finds a loop's XComs by the task that asks.
            client = compat.InProcessTestSupervisor._api_client(self.dag, attempt_id=ti.id)
        print(plain(f"--- {name_of(ti)}"), flush=True)
        began = time.monotonic()
        with self.log_of(ti).open("a") as log:
            task_process.run(
                workload,
                client=client,
                logger=live_log.logger(log),
                post_mortem=self.post_mortem,
                objection=partial(self.objection, ti),
                meanwhile=self._serve_triggers,
            )
        ti.refresh_from_db()
        if ti.state == "running":  # The process has exited without a word.
            ti.set_state("failed")
        print(
            plain(f"--- {name_of(ti)}: {ti.state} ({time.monotonic() - began:.1f} s)"), flush=True
        )
        if ti.state == "deferred":
            self._start_triggerer()

    def _start_triggerer(self) -> None:
        # Imported here, since that takes time and most DAGs defer nothing.
        from dagship.local.runner.triggerer import Triggerer

        self._triggerer = self._triggerer or Triggerer(self.run, live_log.logger())

    def _serve_triggers(self) -> None:
        if self._triggerer:
            self._triggerer.step()
