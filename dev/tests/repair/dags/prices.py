"""A DAG that fails on what one run was given."""

import os
from datetime import timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Asset, AssetAlias, task, task_group

FEED = AssetAlias("prices_feed")

with DAG("prices_feed", schedule=None):

    @task(outlets=[FEED])
    def publish(outlet_events=None):
        outlet_events[FEED].add(Asset("prices_march"), extra={"file": "march.csv"})

    publish()

with DAG("prices_read", schedule=[FEED], is_paused_upon_creation=False):

    @task
    def read(triggering_asset_events=None):
        [event] = triggering_asset_events[FEED]
        raise ValueError(f"{event.extra['file']} of {event.source_dag_run.logical_date:%F} is bad")

    read()

with DAG("prices", schedule=None, params={"shop": "none"}):

    @task
    def fetch():
        return [os.urandom(4).hex(), f"n/a-{os.urandom(4).hex()}", "7"]

    @task
    def parse(text, ds=None, params=None, run_id=None):
        if "n/a" in text:
            raise ValueError(f"{text} in {params['shop']} on {ds} in {run_id}")
        return len(text)

    @task_group
    def store(sizes):
        task(lambda found: print("total", sum(found)), task_id="total")(sizes)
        BashOperator(task_id="tell", bash_command="echo {{ params.shop }} is stored")

    @task
    def since(prev_data_interval_end_success=None):
        print(f"since {prev_data_interval_end_success}")

    @task(inlets=[Asset("prices_march")])
    def history(inlet_events=None):
        print(len(inlet_events[Asset("prices_march")]))

    since()
    history()
    texts = fetch()
    parse.expand(text=texts)
    store(parse.override(task_id="sizes").expand(text=["a", "bc"]))

with DAG("prices_backoff", schedule=None):

    @task(retries=1, retry_delay=timedelta(hours=1))
    def flaky(ti=None):
        assert ti.try_number > 1

    flaky()
