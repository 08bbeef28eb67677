"""A run's params, from the text that a person has typed."""

import json
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from dagship.client.records import Param
from dagship.errors import CommandError

Typed = Mapping[str, str]  # each param's text, by name


def conf(dag_id: str, typed: Typed, declared: Mapping[str, Param] | None) -> dict[str, Any]:
    """Return a run's conf, in which each value has the type that its param declares."""
    return {name: _value(dag_id, declared or {}, name, text) for name, text in typed.items()}


def checked_conf(dag: Any, typed: Typed, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return the conf for an imported DAG, checked as Airflow checks it on a trigger.

    `given` has further values, which need no reading.
    """
    # Copies, since resolving a param overwrites its default.
    declared = {name: deepcopy(dag.params.get_param(name)) for name in dag.params}
    dumped = {name: Param(each.dump()["value"], each.schema) for name, each in declared.items()}
    values = {**(given or {}), **conf(dag.dag_id, typed, dumped)}
    for name, param in declared.items():
        try:
            param.resolve(values[name]) if name in values else param.resolve()
        except Exception as error:  # Its class has moved between Airflow's versions.
            raise CommandError(f"param {name}: {str(error).splitlines()[0]}") from error
    return values


def _value(dag_id: str, params: Mapping[str, Param], name: str, text: str) -> Any:
    if not params:
        return text
    if name not in params:
        # Airflow would ignore it, and run with the default of the param that was meant.
        raise CommandError(f"{dag_id} has no param {name}; it has {', '.join(params)}")
    param = params[name]
    types = param.schema.get("type")
    if "string" in types if types else isinstance(param.value, str | None):
        return text
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        raise CommandError(f"param {name} takes JSON, such as 3, true or [1, 2]") from None
