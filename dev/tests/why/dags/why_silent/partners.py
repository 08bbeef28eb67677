"""Waits that can't end, and green tasks that have not done their work."""

import logging
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, Asset, task

SENSOR = {"mode": "reschedule", "poke_interval": 3600}
FLOUR, YEAST = Asset("flour"), Asset("yeast")

with DAG("at_five", schedule="0 5 * * *", start_date=datetime(2026, 1, 1, tzinfo=UTC)):
    EmptyOperator(task_id="load")

with DAG("burnt", schedule=None):

    @task
    def oven():
        raise ValueError("too hot")

    oven()

with DAG("switched_off", schedule=None):
    EmptyOperator(task_id="oven")

with DAG("hopeful", schedule=None):
    ExternalTaskSensor(task_id="other_hour", external_dag_id="at_five", **SENSOR)
    ExternalTaskSensor(task_id="failed", external_dag_id="burnt", external_task_id="oven", **SENSOR)
    ExternalTaskSensor(task_id="paused", external_dag_id="switched_off", **SENSOR)
    ExternalTaskSensor(task_id="typo", external_dag_id="burnt", external_task_id="ovn", **SENSOR)
    ExternalTaskSensor(
        task_id="other_state", external_dag_id="mill", allowed_states=["failed"], **SENSOR
    )
    ExternalTaskSensor(
        task_id="deferred",
        external_dag_id="burnt",
        execution_delta=timedelta(days=1),
        deferrable=True,
    )

    @task.sensor(**SENSOR)
    def delivery_has_come():
        return False

    delivery_has_come()

with DAG("mill", schedule=None):
    EmptyOperator(task_id="grind", outlets=[FLOUR])
with DAG("brewery", schedule=None, is_paused_upon_creation=False):
    EmptyOperator(task_id="brew", outlets=[YEAST])
with DAG("dough", schedule=FLOUR & YEAST, is_paused_upon_creation=False):
    EmptyOperator(task_id="knead")
with DAG("pancakes", schedule=[FLOUR]):
    EmptyOperator(task_id="fry")

with DAG("swallows", schedule=None):

    @task
    def at_the_end():
        try:
            int("many")
        except ValueError:
            logging.getLogger(__name__).exception("Could not count")

    @task
    def and_recovers():
        at_the_end.function()
        for step in ("Counting by hand", "Counted 7", "store.sh: finished"):
            print(step)

    at_the_end()
    and_recovers()

with DAG("cut_short", schedule=None):
    gate = task.short_circuit(lambda: False, task_id="gate")()
    gate >> EmptyOperator(task_id="load") >> EmptyOperator(task_id="tidy", trigger_rule="all_done")

with DAG("many_alike", schedule=None):

    @task
    def price(row):
        raise ValueError(f"row {row} has no price")

    price.expand(row=list(range(7)))
