"""The one rule for which diagnoses are the same fault, and the ways of joining them."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

from dagship.why.model import Cause, Diagnosis, Quote
from dagship.why.model.steps import StepKind
from dagship.wording import LISTED, abbreviate_list

Shape = tuple[str, ...]  # an error's words, with VALUE for each that only names a row or a file

VALUE = "#"
MOST_ALIKE = 2  # of the other errors that differ only in a value
_IS_VALUE = re.compile(r"\d|/|\w\.\w")
_IS_STATUS = re.compile(r"\W*[45]\d\d\W*")
_BEFORE_A_CODE = re.compile(r"\W*(code|status|errno|error)\W*", re.IGNORECASE)
# Each run that one of these holds up reports it in the same words.
_ABOVE_RUNS = (
    *(Cause.IMPORT_ERROR, Cause.STALE_DAG, Cause.PAUSED, Cause.MAX_ACTIVE_RUNS),
    *(Cause.SCHEDULER_DOWN, Cause.TRIGGERER_DOWN, Cause.SCHEDULES_OFF),
)


def by_fault(diagnoses: Iterable[Diagnosis]) -> Iterator[list[Diagnosis]]:
    """Yield the diagnoses in groups: of one outside fault, or of one error but for a value."""
    by_kind: dict[Hashable, list[Diagnosis]] = defaultdict(list)
    for one in diagnoses:
        reason, error = one.reason and one.reason.name, one.exception and one.exception.type
        kind = (one.cause, one.action, reason, error, one.frame, one.pool)
        by_kind[_outside_fault(one) or kind].append(one)
    for alike in by_kind.values():
        yield from [alike] if _outside_fault(alike[0]) else _by_error(alike)


def _outside_fault(diagnosis: Diagnosis) -> Hashable | None:
    """Return what failures of any task or DAG have in common if one fault lies behind them."""
    if not (reason := diagnosis.reason) or not reason.is_shared:
        return None
    return reason.name, reason.culprit or _shape([diagnosis.summary])


def _by_error(diagnoses: list[Diagnosis]) -> Iterator[list[Diagnosis]]:
    """Yield the diagnoses that have one error, whichever row, file or customer each names.

    A few errors or tasks that only look alike are clearer apart; a crowd is not.
    """
    shapes = [_shape(diagnosis.error_lines()) for diagnosis in diagnoses]
    crowds = Counter(wider for shape in set(shapes) for wider in _with_one_more_value(shape))
    by_shape: dict[Shape, dict[str, list[Diagnosis]]] = defaultdict(lambda: defaultdict(list))
    for shape, diagnosis in zip(shapes, diagnoses, strict=True):
        crowd = (wider for wider in _with_one_more_value(shape) if crowds[wider] > LISTED)
        by_shape[next(crowd, shape)][diagnosis.subject.task_id].append(diagnosis)
    for by_task in by_shape.values():
        alike = list(by_task.values())
        yield from [list(chain(*alike))] if len(alike) > LISTED else alike


def _shape(lines: list[str]) -> Shape:
    words = " ".join(lines).split()

    def is_value(before: str, word: str) -> bool:
        is_code = _IS_STATUS.fullmatch(word) or (_BEFORE_A_CODE.fullmatch(before) and len(word) < 7)
        return bool(_IS_VALUE.search(word)) and not is_code

    return tuple(VALUE if is_value(*pair) else pair[1] for pair in pairwise(["", *words]))


def _with_one_more_value(shape: Shape) -> Iterator[Shape]:
    return ((*shape[:n], VALUE, *shape[n + 1 :]) for n, word in enumerate(shape) if word != VALUE)


def within_run(diagnoses: Iterable[Diagnosis]) -> Iterator[Diagnosis]:
    """Yield one diagnosis for each fault, with the task instances that have it."""
    for group in by_fault(diagnoses):
        first, instances = group[0], tuple(one.subject for one in group)
        yield replace(first, evidence=[*first.evidence, *_members(group)], instances=instances)


def _members(group: list[Diagnosis]) -> Iterator[Quote]:
    """Yield the group's members, and every line of their errors that the first one lacks."""
    if len(group) == 1:
        return
    tasks = tuple(one.subject for one in group)
    names = abbreviate_list(task.name for task in tasks)
    yield Quote("alike", f"{len(group)} task instances: {names}", tasks[:LISTED])
    shown, by_shape = set(group[0].error_lines()), defaultdict[Shape, list[str]](list)
    for other in group[1:]:
        if new := [line for line in other.error_lines() if line not in shown]:
            shown.update(new)
            by_shape[_shape(new)].append(f"{other.subject.name}: " + "\n".join(new))
    for texts in by_shape.values():
        yield from (Quote("alike", text) for text in texts[:MOST_ALIKE])
        if left := len(texts[MOST_ALIKE:]):
            yield Quote("alike", f"and {left} more that differ only in a number or a path")


def across_runs(diagnoses: Iterable[Diagnosis]) -> list[Diagnosis]:
    """Return one diagnosis for each outside fault, however many runs it fails or holds up."""
    once: dict[Hashable, Diagnosis] = {}
    for position, one in enumerate(diagnoses):
        if one.cause in _ABOVE_RUNS:
            once.setdefault(one.summary, one)
        else:
            fault = (_outside_fault(one) or position, bool(one.repairs))
            once[fault] = _joined(once[fault], one) if fault in once else one
    return list(once.values())


def _joined(first: Diagnosis, other: Diagnosis) -> Diagnosis:
    """Return the first diagnosis with the error and the repairs of another run's."""
    summary, *causes = other.error_lines()
    new = [line for line in causes if line not in first.error_lines()]
    text = "\n".join([f"{other.task_id} in {other.subject}: {summary}", *new])
    # These name what the repairs act on.
    reached = (one for one in other.evidence if one.origin in ("alike", "state", "not read"))
    return replace(
        first,
        evidence=[*first.evidence, Quote("alike", text, (other.subject,)), *reached],
        steps=[*(step for step in first.steps if step.kind != StepKind.SKIP), *other.repairs],
    )
