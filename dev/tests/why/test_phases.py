"""Splitting a task's time where Airflow has overwritten its timestamps, and has no audit log."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from dagship.client.records import EventLog, TaskInstance
from dagship.why.causes import green
from dagship.why.facts import TaskTry, phases, usual
from dagship.why.log.attempt import attempts
from dagship.why.model import Subject
from dagship.why.model.timeline import Phase, Stretch, Timeline
from dagship.wording import format_span

TIMES = ("scheduled_when", "queued_when", "start_date", "end_date")


def at(second):
    return datetime(2026, 3, 5, tzinfo=UTC) + timedelta(seconds=second)


def instance(*seconds, **fields):
    times = {name: at(second) for name, second in zip(TIMES, seconds, strict=False)}
    return TaskInstance("dag", "run", "task", **{"state": "success"} | times | fields)


def split(task, end, **known):
    spans = phases.split(task, at(0), at(end), **known)
    return {phase.value: sum((b - a).total_seconds() for a, b in spans[phase]) for phase in spans}


def test_a_deferral_gives_no_negative_wait():
    assert split(instance(100, 101, 2, 105), 105) == {"limit": 3, "deferred": 98, "work": 4}


def test_work_before_a_deferral_is_told_from_it_by_the_audit_log():
    marks = [EventLog("running", at(2)), EventLog("deferred", at(90)), EventLog("running", at(103))]
    found = split(instance(100, 101, 2, 105), 105, marks=marks)
    assert found == {"limit": 3, "work": 90, "deferred": 10, "worker": 2}


def test_a_sensors_earlier_pokes_are_no_wait_for_the_scheduler():
    found = split(instance(100, 101, 102, 103, operator="S3KeySensor"), 103)
    assert found == {"sensing": 101, "limit": 1, "worker": 1}


def test_the_timestamps_of_a_try_before_a_clearing_count_for_nothing():
    assert split(instance(-50, -49, -48, -40, state=None), 9) == {"scheduler": 9}


def test_the_phases_add_up_whatever_the_order_of_the_timestamps():
    chance = random.Random(23)
    for _ in range(500):
        task = instance(*(chance.randint(-20, 120) for _ in TIMES))
        found = split(task, 100)
        assert sum(found.values()) == 100
        assert min(found.values()) > 0


@pytest.mark.parametrize("length", [5, 300, 20_000])
def test_the_usual_jitter_stays_within_the_margin(length):
    chance = random.Random(length)
    runs = [length * chance.uniform(0.85, 1.15) + chance.uniform(0, 4) for _ in range(500)]
    for number in range(usual.FEWEST_RUNS, len(runs)):
        before = runs[:number][-usual.MOST_RUNS :]
        assert runs[number] <= usual.typical(before) + usual.margin(before)
    assert usual.margin(before) < length + 20, "or no run would ever be late"


@pytest.mark.parametrize(("memory", "causes"), [(1900, ["near-memory-limit"]), (900, [])])
def test_a_task_near_its_workers_limit(memory, causes, tmp_path, monkeypatch):
    from dagship.runtime import usage

    (limit := tmp_path / "memory.max").write_text(f"{2048 * usage.MB}\n")
    monkeypatch.setattr(usage, "LIMITS", (limit,))
    [log] = attempts([{"level": "info", "event": usage.describe()}])
    assert log.usage.memory > 10
    log.usage = log.usage._replace(memory=memory)
    assert [it.cause for it in green.doubts(TaskTry(None, instance(), log))] == causes


def test_a_tasks_usual_time_counts_its_waiting_once():
    usuals = {Phase.SCHEDULER: 3, Phase.DEFERRED: 3, Phase.WORK: 2}
    stretches = [Stretch(Subject("dag"), phase, [], usual) for phase, usual in usuals.items()]
    timeline = Timeline(Subject("dag"), stretches, at(0), at(9), False, 3, 5, 4, 10)
    assert timeline.usual_of(Subject("dag")) == 5


def test_a_span_in_words():
    spans = [format_span(it) for it in (0.2, 59.7, 150, 3599.9, 6600, 90_000)]
    assert spans == ["0 s", "1 min", "2 min 30 s", "1 h", "1 h 50 min", "25 h"]
