"""DAGs in which a run's params plant one kind of delay."""

import time
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.providers.standard.triggers.temporal import DateTimeTrigger
from airflow.sdk import DAG, Asset, BaseOperator, task

STAGED = Asset("late_staged")


def dag(name, schedule=None, **settings):
    return DAG(
        name, schedule=schedule, params={"seconds": 0}, is_paused_upon_creation=False, **settings
    )


@task
def work(params=None):
    time.sleep(params["seconds"])


@task
def aside(params=None):
    time.sleep(params["seconds"] * 0.8)


@task
def quick():
    pass


@task(retries=1, retry_delay=timedelta(seconds=15))
def flaky(params=None, ti=None):
    assert ti.try_number > 1 or not params["seconds"]


@task.sensor(mode="reschedule", poke_interval=2)
def poll(params=None, dag_run=None):
    return time.time() > dag_run.start_date.timestamp() + params["seconds"]


class Defers(BaseOperator):
    def execute(self, context):
        moment = datetime.now(UTC) + timedelta(seconds=context["params"]["seconds"])
        self.defer(trigger=DateTimeTrigger(moment), method_name="resume")

    def resume(self, context, event):
        pass


with dag("late_work"):
    [work(), aside()] >> quick()
with dag("late_redone"):
    work() >> quick()
with dag("late_holder"):
    work.override(pool="late_pool")()
with dag("late_pool"):
    quick.override(pool="late_pool")()
with dag("late_limit", max_active_tasks=1):
    work.override(priority_weight=9)()
    quick()
with dag("late_runs", max_active_runs=1):
    work()
with dag("late_worker"):
    quick()
with dag("late_retry"):
    flaky()
with dag("late_deferral"):
    Defers(task_id="defers")
with dag("late_reschedule"):
    poll()

# One slow task, and three DAGs after it, each by another kind of link.
with dag("late_source"):
    work.override(outlets=[STAGED])()
with dag("late_by_asset", schedule=[STAGED]):
    TriggerDagRunOperator(task_id="start", trigger_dag_id="late_by_trigger")
with dag("late_by_trigger"):
    quick()
for name, how in {"sensor": {"mode": "reschedule"}, "deferred": {"deferrable": True}}.items():
    with dag(f"late_by_{name}"):
        ExternalTaskSensor(
            task_id="wait",
            external_dag_id="late_source",
            external_task_id="work",
            poke_interval=2,
            **how,
        )
