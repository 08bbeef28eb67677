"""One rule says which failures are the same fault, whoever asks."""

import pytest

from dagship.why import Subject, as_json, diagnose_failure, diagnose_tasks
from dagship.why.model import steps
from dagship.why.triage import grouping
from dev.tests.why.asking import evidence
from dev.tests.why.test_reasons import OWN, failed, trace


@pytest.mark.parametrize(
    ("messages", "sizes"),
    [
        (["in/a.csv is torn", "in/b.csv is torn"], [2]),
        (["the shop said 418", "the shop said 599"], [1, 1]),
        (["it left with code 1", "it left with code 2"], [1, 1]),
        ([*(f"shop {name} is shut" for name in "abcdefg"), "shop h is odd"], [7, 1]),
    ],
)
def test_errors_share_a_card_only_if_a_name_is_all_that_differs(messages, sizes):
    found = [diagnose_failure(ValueError(text)).diagnoses[0] for text in messages]
    assert [len(group) for group in grouping.by_fault(found)] == sizes


@pytest.mark.parametrize(
    ("errors", "sizes"),
    [
        ([f"ValueError: part {number} is torn" for number in range(3)], [3]),
        (["ValueError: the shop said 418", "ValueError: the shop said 599"], [1, 1]),
        ([f"OperationalError: server at {db} Connection refused" for db in "aab"], [2, 1]),
    ],
)
def test_the_failures_of_dagship_test_follow_the_same_rule(tmp_path, errors, sizes):
    logs = {Subject("etl", "", "load", n): tmp_path / str(n) for n in range(len(errors))}
    for log, error in zip(logs.values(), errors, strict=True):
        log.write_text(failed(trace(error, OWN)))
    report = diagnose_tasks(logs, tmp_path, lambda task: [steps.command("Debug it", "pdb it")])
    assert [len(one.instances) for one in report.diagnoses] == sizes
    quoted = "\n".join(map(evidence, as_json(report)))
    assert [error for error in errors if error not in quoted] == []
