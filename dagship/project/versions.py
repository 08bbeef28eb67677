"""Which Airflow and which Python a project runs."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from dagship.errors import CommandError
from dagship.project import airflow_version, dependencies, pyproject
from dagship.project.airflow_version import SUPPORTED, TESTED, AirflowVersion
from dagship.project.dependencies import Dependencies
from dagship.project.pyproject import OVERRIDE, Found
from dagship.project.requirements import text

PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
OWN_PYTHON = "{}.{}".format(*sys.version_info)
_NEWEST_PYTHON = {"3.0": "3.12", "3.1": "3.13"}  # by Airflow, where it is not the last of those
_PYTHON_TAG = re.compile(r"python[-:]?(3\.\d+)")


@dataclass(frozen=True)
class Python:
    allowed: tuple[str, ...]  # by its Airflow and its range, with the command's own first
    stated: str = ""  # the one that production runs, if a file says so


def airflow(listed: Dependencies) -> Found[AirflowVersion]:
    """Return the version that the project's files agree on, or else the tested one."""
    number = pyproject.overrides(listed.root).airflow
    stated = [Found(AirflowVersion(number), OVERRIDE)] if number else [*_stated_airflows(listed)]
    if len({each.value.minor for each in stated}) > 1:
        claims = dict.fromkeys(f"{each.value} in {each.source}" for each in stated)
        pyproject.ambiguous(f"the project has Airflow {' and '.join(claims)}", "airflow")
    # A pin is installed over the image's Airflow, so the last one counts.
    same = (each for each in stated if each.value.number == stated[-1].value.number)
    found = next(same, None) or _newest_in_range(listed)
    if found.value.minor not in SUPPORTED:
        raise CommandError(
            f"{found.source} names Airflow {found.value}, and "
            f"dagship runs Airflow {SUPPORTED[0]} to {SUPPORTED[-1]}. `dagship check` and "
            "`dagship why --log` work without running Airflow."
        )
    return Found(replace(found.value, is_astro_runtime=listed.held.is_astro), found.source)


def python(listed: Dependencies) -> Found[Python]:
    version = airflow(listed).value
    possible = PYTHONS[: PYTHONS.index(_NEWEST_PYTHON.get(version.minor, PYTHONS[-1])) + 1]
    override = pyproject.overrides(listed.root).python
    stated = [Found(override, OVERRIDE)] if override else [*_stated_pythons(listed, version)]
    allowed = possible
    # Any release of a minor version will do, so `>=3.12.1` allows 3.12.
    for claim in (each for each in stated if not each.value[0].isdigit()):
        wanted = _range(claim, "python")
        allowed = tuple(it for it in allowed if _has_minor(wanted, it))
    exact = next((each for each in stated if each.value[0].isdigit()), Found(""))
    minor = ".".join(exact.value.split(".")[:2])
    if not allowed or (minor and minor not in allowed):
        claims = " and ".join(f"{each.value} in {each.source}" for each in stated)
        limit = f"Airflow {version} runs on {possible[0]} to {possible[-1]}"
        pyproject.ambiguous(f"the project asks for Python {claims}, and {limit}", "python")
    allowed = tuple(sorted(allowed, key=lambda it: it != OWN_PYTHON))
    return Found(Python(allowed, minor), exact.source or (stated[0].source if stated else ""))


def _stated_airflows(listed: Dependencies) -> Iterator[Found[AirflowVersion]]:
    for image in listed.held.images:
        if version := airflow_version.of_image(image.value):
            yield Found(version, image.source)
    for wanted in _airflow_ranges(listed):
        for pin in (each for each in wanted.value if each.operator in ("==", "===")):
            yield Found(AirflowVersion(pin.version.removesuffix(".*")), wanted.source)


def _airflow_ranges(listed: Dependencies) -> Iterator[Found[SpecifierSet]]:
    for named in listed.named():
        if named.value.name in ("apache-airflow", "apache-airflow-core"):
            yield Found(named.value.specifier, named.source)


def _newest_in_range(listed: Dependencies) -> Found[AirflowVersion]:
    ranges = list(_airflow_ranges(listed))
    minors = (TESTED, *reversed(SUPPORTED))
    fitting = (it for it in minors if all(_has_minor(each.value, it) for each in ranges))
    return Found(AirflowVersion(next(fitting, "2")), ranges[0].source if ranges else "")


def _stated_pythons(listed: Dependencies, version: AirflowVersion) -> Iterator[Found[str]]:
    """Yield the versions and ranges that the files give, the nearest to production first."""
    held, root = listed.held, listed.root
    for image in reversed(held.images):
        if tag := _PYTHON_TAG.search(image.value):
            yield Found(tag[1], image.source)
    if held.is_astro and version.minor == "3.3":
        yield Found("3.14", "Astro Runtime 3.3, as reported")
    if (pinned := text(root / ".python-version").strip()).startswith("3."):
        yield Found(pinned.split()[0], ".python-version")
    if root / pyproject.FILE in listed.files:
        poetry = pyproject.table(root, "tool", "poetry", "dependencies").get("python", "")
        wanted = pyproject.table(root, "project").get("requires-python")
        if wanted := wanted or dependencies.poetry_range(poetry):
            yield Found(wanted.strip(), pyproject.FILE)


def _range(claim: Found[str], key: str) -> SpecifierSet:
    try:
        return SpecifierSet(claim.value)
    except InvalidSpecifier:
        pyproject.ambiguous(f"{claim.value} in {claim.source} is no range that pip reads", key)


def _has_minor(wanted: SpecifierSet, minor: str) -> bool:
    return any(f"{minor}.{patch}" in wanted for patch in range(30))
