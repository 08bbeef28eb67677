"""How soon `dagship why` answers for a run of 500 tasks, and its memory on a log of 500 MB.

The runs are real, on an embedded Airflow, so the set-up takes several minutes.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from dagship.local.home import Home
from dagship.local.server.lifecycle import embedded
from dagship.local.server.running import client
from dagship.project import Project
from dev.benchmarks.measure import Command, measure

WHY = [sys.executable, "-m", "dagship", "why"]
FAILURES = (1, 50, 500)
LOG_BYTES = 500_000_000
API_LOG_BYTES = 50_000_000  # Airflow itself takes long to serve more
DAGS = """
import time
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, task

@task
def load(part):
    raise ValueError(f"part {part} is missing")

for failures in (1, 50, 500):
    with DAG(f"failing_{failures}", schedule=None, is_paused_upon_creation=False):
        loads = load.expand(part=list(range(failures)))
        for number in range(500 - failures):
            other = EmptyOperator(task_id=f"other_{number}")
            if number % 2:
                loads >> other

@task
def work(params=None):
    time.sleep(params["seconds"])

with DAG("late_500", schedule=None, params={"seconds": 0}, is_paused_upon_creation=False):
    above = work()
    for stage in range(25):
        wide = [EmptyOperator(task_id=f"task_{stage}_{number}") for number in range(19)]
        above = above >> wide >> EmptyOperator(task_id=f"join_{stage}")
"""


def print_row(name: str, command: Command, repeats: int) -> None:
    costs = [measure(command, exit_status=1) for _ in range(repeats)]
    wall = statistics.median(cost.wall_seconds for cost in costs)
    cpu = statistics.median(cost.cpu_seconds for cost in costs)
    peak = max(cost.peak_megabytes for cost in costs)
    print(f"| {name} | {wall:.2f} s | {cpu:.2f} s | {peak:.0f} MB |", flush=True)


def log_forms(real_log: str) -> Iterator[tuple[str, str, str, str]]:
    """Yield the name, start, filler and end of logs that end as a real one does."""
    *start, _ = real_log.partition('"event":"Task failed')[0].split("\n")
    head = "".join(f"{line}\n" for line in start)
    tail = real_log[len(head) :]
    printed = json.dumps(json.loads(start[-1]) | {"logger": "task.stdout", "event": "row 1 is in"})
    yield "JSON lines", head, f"{printed}\n", tail
    in_array = tail.strip().replace("\n", ",")
    yield "the API's JSON", '{"content":[' + head.replace("\n", ","), f"{printed},", in_array + "]}"
    yield "one printed line", head + '{"level":"info","event":"', "x" * 100, f'"}}\n{tail}'
    text = "[2026-05-01T12:00:00.000+0000] {%s.py:1} INFO - %s\n"
    filler = text % ("logging_mixin", "row 1 is in, " * 8)
    yield (
        "Airflow 2's text",
        "",
        filler,
        text % ("local_task_job", "Task exited with return code -9"),
    )


def bench_logs(real_log: Path, folder: Path) -> None:
    print_row("`why --log`, a short log", [*WHY, "--log", real_log], repeats=5)
    huge = folder / "huge.log"
    for name, start, filler, end in log_forms(real_log.read_text()):
        block = filler * 10_000
        with huge.open("w") as file:
            file.writelines([start, *[block] * (LOG_BYTES // len(block) + 1), end])
        print_row(f"`why --log`, 500 MB: {name}", [*WHY, "--log", huge], repeats=1)


def bench_runs(folder: Path) -> Path:
    """Print the rows that need an Airflow, and return one failed task's log."""
    (folder / "dags").mkdir()
    (folder / "dags" / "failing.py").write_text(DAGS)
    os.environ["DAGSHIP_HOME"] = str(folder / "home")  # where the command finds its login
    environment = dict(os.environ, LAKE_URL=str(folder / "lake"))
    environment["AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL"] = "3600"
    with embedded(Project(folder, folder / "home", environment)) as instance:
        api = client(Home(folder / "home"), instance)
        commands = []
        for failures in FAILURES:
            run = api.trigger(f"failing_{failures}")
            while not api.find_run(run.dag_id, None).end_date:
                time.sleep(2)
            command = [*WHY, run.dag_id, run.run_id, "--url", instance.url]
            print_row(f"a run of 500 tasks, {failures} failed", command, repeats=5)
            commands.append(command)
        for seconds in [0] * 20 + [120]:
            run = api.trigger("late_500", {"seconds": seconds})
            while api.run(run).is_open:
                time.sleep(1)
        late = [*WHY, run.dag_id, run.run_id, "--url", instance.url]
        print_row("a late run of 501 tasks, with 20 runs before it", late, repeats=5)
        log = next((folder / "home" / "logs").glob("dag_id=failing_1/**/attempt=1.log"))
        real_log = log.read_text()
        _, start, filler, end = next(log_forms(real_log))
        # Airflow drops a line that repeats the one before it.
        rows = (filler.replace("row 1", f"row {n}") for n in range(API_LOG_BYTES // len(filler)))
        log.write_text(start + "".join(rows) + end)
        print_row("a run whose failed task logged 50 MB", commands[0], repeats=1)
        log.write_text(real_log)
    return log


def main() -> None:
    os.environ["KUBECONFIG"] = os.devnull
    print("\n| `dagship why` | wall | CPU | peak memory |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench_logs(bench_runs(Path(scratch)), Path(scratch))


if __name__ == "__main__":
    main()
