"""A chain by an asset, a trigger and a sensor, whose tables are files beside the DAGs' folder."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, Asset, task

TABLES = Path(os.environ["AIRFLOW__CORE__DAGS_FOLDER"]).parent / "tables"
RAW, RATES = Asset("chain_raw"), Asset("chain_rates")
DATES = {
    "start_date": datetime(2026, 3, 1, tzinfo=UTC),
    "end_date": datetime(2026, 3, 4, tzinfo=UTC),
    "catchup": True,
}


def copy(source, table, day):
    if (TABLES / f"{table}.down").exists():
        raise ConnectionRefusedError(111, "Connection refused")
    (TABLES / f"{table}.{day}").write_text((TABLES / f"{source}.{day}").read_text())
    with (TABLES / "work").open("a") as work:
        print(table, day, file=work)


with DAG("chain_load", schedule="@daily", **DATES | {"catchup": False}):

    @task(outlets=[RAW])
    def load(ds=None, outlet_events=None):
        copy("input", "raw", ds)
        outlet_events[RAW].extra = {"day": ds}

    load()

with DAG("chain_stage", schedule=[RAW], max_active_runs=1):

    @task
    def stage(triggering_asset_events=None):
        days = [event.extra["day"] for event in triggering_asset_events[RAW]]
        time.sleep(6)  # so that the producer's next updates find this DAG at its limit
        for day in days:
            copy("raw", "staging", day)
        return [f"{day}T00:00:00+00:00" for day in days]

    start = TriggerDagRunOperator.partial(task_id="start", trigger_dag_id="chain_mart")
    start.expand(logical_date=stage())

with DAG("chain_mart", schedule=None):
    task(lambda ds=None: copy("staging", "mart", ds), task_id="build")()

with DAG("chain_report", schedule="@daily", **DATES):
    header = task(lambda ds=None: copy("input", "header", ds), task_id="header")()
    wait = ExternalTaskSensor(
        task_id="wait",
        external_dag_id="chain_mart",
        external_task_id="build",
        failed_states=["failed"],
        mode="reschedule",
        poke_interval=20,
    )
    header >> wait >> task(lambda ds=None: copy("mart", "report", ds), task_id="write")()

with DAG("chain_convert", schedule=RAW & RATES):
    BashOperator(task_id="convert", bash_command="true")
