"""Links that a repair could take for repaired, and a trigger that replaces its run."""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, Asset, TaskGroup, Variable, task

DAY = datetime(2026, 3, 1, tzinfo=UTC)
ONE_DAY = {"start_date": DAY, "end_date": DAY + timedelta(hours=1), "catchup": True}
WAITING = {"wait_for_completion": True, "poke_interval": 1}
DONE = Asset("shape_done")


@task
def version():
    return Variable.get("shape_version")


with DAG("shape_root", schedule="@daily", **ONE_DAY):
    with TaskGroup("inner", prefix_group_id=False):
        current = version()
    fixed = TriggerDagRunOperator(
        task_id="fixed", trigger_dag_id="shape_child", logical_date=DAY, outlets=[DONE], **WAITING
    )
    current >> fixed >> version.override(task_id="after", trigger_rule="all_done")()
    TriggerDagRunOperator(
        task_id="reset",
        trigger_dag_id="shape_reset",
        logical_date=DAY,
        reset_dag_run=True,
        conf={"version": current},
    )

for name in ("child", "reset"):
    with DAG(f"shape_{name}", schedule=None):
        version()

with DAG("shape_consumer", schedule=[DONE]):
    EmptyOperator(task_id="nothing")

with DAG("shape_group", schedule="@daily", **ONE_DAY):
    group = {"external_dag_id": "shape_root", "external_task_group_id": "inner"}
    ExternalTaskSensor(task_id="wait", poke_interval=2, **group) >> version()

with DAG("shape_parent", schedule=None):
    TriggerDagRunOperator(task_id="start", trigger_dag_id="shape_fragile", **WAITING)

with DAG("shape_fragile", schedule=None):
    task(lambda: Variable.get("shape_is_up"), task_id="work")()
