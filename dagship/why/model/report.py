"""The form in which diagnoses leave `why`, and the one place where they lose their secrets.

The rules decide on a log's own words. Every question returns a `Report`, and the renderers take
nothing else, so no caller can forget the masking.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

from dagship.masking import mask
from dagship.why.model.diagnosis import Diagnosis, Quote
from dagship.why.model.timeline import Timeline

# Names from Airflow, which a command or a link needs whole even if a password is a part of one.
_NAME_FIELDS = {"subject", "subjects", "tasks", "instances", "ids", "pool"}
_NAME_OPTIONS = ("--run", "--task", "--skip")


@dataclass(frozen=True)
class Report:
    """The answer to one question. Every text but a name is masked, in whatever field it stands."""

    diagnoses: Sequence[Diagnosis]
    all_clear: str = ""  # what to say if there is no diagnosis
    timeline: Timeline | None = None  # of the one run that the answer is about, in Airflow's names
    account: Sequence[Quote] = ()  # that timeline in words, unless a diagnosis has those

    def __post_init__(self) -> None:
        object.__setattr__(self, "diagnoses", _masked(tuple(self.diagnoses)))
        object.__setattr__(self, "all_clear", mask(self.all_clear))
        object.__setattr__(self, "account", _masked(tuple(self.account)))


def _masked(value: Any) -> Any:
    if type(value) is str:  # An enum's member must stay one.
        return mask(value)
    if isinstance(value, list | tuple):
        return value if value and value[0] in _NAME_OPTIONS else tuple(map(_masked, value))
    if is_dataclass(value) and not isinstance(value, type):
        texts = {field.name for field in fields(value)} - _NAME_FIELDS
        return replace(value, **{name: _masked(getattr(value, name)) for name in texts})
    return value
