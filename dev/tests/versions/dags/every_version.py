"""DAGs that parse on every Airflow 3."""

import os
import signal
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow import sdk
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import dag, task


@dag(schedule=None, params={"rows": 0, "repaired": ""})
def repairable():
    """`load` fails until the file named by the param `repaired` exists."""

    @task
    def load(params=None):
        print(f"loading {params['rows'] + 1} rows")
        if not Path(params["repaired"]).exists():
            raise ValueError("row 3 has no id")

    @task
    def report():
        print("reported\u2028in one entry")

    load() >> report()


@dag(schedule=None)
def endings():
    @task
    def mapped(number):
        if number == 1:
            raise KeyError("no such zone")

    @task(retries=1, retry_delay=timedelta(0))
    def flaky(ti=None):
        if ti.try_number == 1:
            raise ConnectionError("first try")
        print("second try")

    @task
    def exits():
        sys.exit(3)

    @task
    def killed():
        os.kill(os.getpid(), signal.SIGKILL)

    @task(execution_timeout=timedelta(seconds=1))
    def too_slow():
        time.sleep(600)

    mapped.expand(number=[0, 1]) >> BashOperator(
        task_id="tidy", bash_command="true", trigger_rule="all_done"
    )
    flaky(), exits(), killed(), too_slow()
    BashOperator(task_id="bash", bash_command="echo 'no such table: trips'; exit 2")


@dag(schedule=None, params={"release": ""})
def held():
    @task
    def hold(params=None):
        print("holding")
        while not Path(params["release"]).exists():
            time.sleep(0.2)
        print("released")

    hold()


@dag(schedule=None)
def stuck():
    BashOperator(task_id="waits", bash_command="true", pool="closed")


@dag(schedule=None, dagrun_timeout=timedelta(seconds=2))
def overdue():
    BashOperator(task_id="waits", bash_command="true", pool="never_open")


@dag(schedule=None)
def rescheduled():
    @task.sensor(mode="reschedule", poke_interval=1)
    def sensor(task_reschedule_count=0):
        print(f"poke {task_reschedule_count}")
        if task_reschedule_count:
            raise PermissionError("the bucket is closed")
        return False

    sensor()


repairable(), endings(), held(), stuck(), overdue(), rescheduled()

if hasattr(sdk, "LoopDecision"):  # from Airflow 3.4
    with sdk.DAG("looping", schedule=None, params={"repaired": ""}):

        @sdk.task_group
        def body():
            @task
            def count(*, loop, params=None):
                number = loop.previous + 1 if loop.index else 1
                print(f"counted to {number}")
                if number == 2 and not Path(params["repaired"]).exists():
                    raise ValueError("the second page is missing")
                return number

            count()

        body.loop(max_iterations=3)


with sdk.DAG("leader", schedule=None, params={"seconds": 0}):
    BashOperator(task_id="work", bash_command="sleep {{ params.seconds }}")

with sdk.DAG("follower", schedule=None):
    ExternalTaskSensor(
        task_id="wait",
        external_dag_id="leader",
        external_task_id="work",
        mode="reschedule",
        poke_interval=15,  # Airflow may fail a sensor that pokes again within seconds.
    )

DAY = datetime(2026, 3, 1, tzinfo=UTC)
ONE_DAY = {"start_date": DAY, "end_date": DAY + timedelta(hours=1), "catchup": True}


def work(**settings):
    command = "echo {{ dag.dag_id }} >> {{ var.value.work }}"
    return BashOperator(task_id="work", bash_command=command, **settings)


with sdk.DAG("first", schedule="@daily", **ONE_DAY):
    work(outlets=[sdk.Asset("first_table")])

with sdk.DAG("second", schedule=[sdk.Asset("first_table")]):
    work() >> TriggerDagRunOperator(task_id="start", trigger_dag_id="third", logical_date=DAY)

with sdk.DAG("third", schedule=None):
    work()

with sdk.DAG("last", schedule="@daily", **ONE_DAY):
    waiting = {"mode": "reschedule", "poke_interval": 15}
    ExternalTaskSensor(task_id="wait", external_dag_id="third", **waiting) >> work()
