"""Keeps a Python process from importing the project's modules that its container lacks.

Python runs this file at its start, even in a task's own venv, so it imports nothing of dagship.
"""

import os
from importlib.machinery import FileFinder
from pathlib import Path
from typing import Any

_ABSENT = [Path(it) for it in os.environ.get("DAGSHIP_ABSENT", "").split("\n") if it]
_NAMES = {path.stem for path in _ABSENT}
_find_spec = FileFinder.find_spec


def find_spec(finder: FileFinder, module: str, target: Any = None) -> Any:
    spec = _find_spec(finder, module, target)
    if spec and module.rpartition(".")[2] in _NAMES:
        [place, *_] = spec.submodule_search_locations or [str(spec.origin)]
        if Path(place).resolve() in _ABSENT:
            return None
    return spec


FileFinder.find_spec = find_spec  # type: ignore[method-assign, assignment]
