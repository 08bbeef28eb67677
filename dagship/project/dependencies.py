"""The packages that a project's Airflow has, and the files that list them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dagship.errors import CommandError
from dagship.project import container, pyproject, requirements
from dagship.project.container import Container
from dagship.project.layout import Layout, python_files
from dagship.project.pyproject import Found
from dagship.project.requirements import REQUIREMENTS

if TYPE_CHECKING:
    from packaging.requirements import Requirement

UV_LOCK, POETRY_LOCK = "uv.lock", "poetry.lock"
_TOOLS = {"dagship", "pip", "uv", "poetry"}
_OFFICIAL_PROVIDERS = (
    "amazon celery cncf.kubernetes common.messaging docker elasticsearch fab ftp git google grpc "
    "hashicorp http microsoft.azure mysql odbc openlineage postgres redis sendgrid sftp slack "
    "snowflake ssh"
)
# What apache/airflow brings, by the module that a project would import.
_IN_OFFICIAL_IMAGE = {"pandas": "pandas"} | {
    f"airflow.providers.{name}": f"apache-airflow-providers-{name.replace('.', '-')}"
    for name in _OFFICIAL_PROVIDERS.split()
}


@dataclass(frozen=True)
class Dependencies:
    root: Path
    lists: list[Found[Path]]  # requirements files, pyproject.toml and lock files
    packages: list[str]  # lines for pip, from the Dockerfile or the Compose file
    held: Container

    @property
    def files(self) -> list[Path]:
        """The lists, and the files that they include."""
        return [file for each in self.lists for file in requirements.with_included(each.value)]

    @property
    def locks(self) -> list[Path]:
        return [each.value for each in self.lists if each.value.name in (UV_LOCK, POETRY_LOCK)]

    @property
    def own_package(self) -> bool:
        """Whether the project is itself a package to install."""
        if self.root / pyproject.FILE not in self.files:
            return False
        if self.held.builds_project:
            return True
        tools = pyproject.table(self.root, "tool")
        stated = tools.get("uv", {}).get("package", tools.get("poetry", {}).get("package-mode"))
        return bool(pyproject.table(self.root, "build-system") if stated is None else stated)

    def from_image(self, layout: Layout) -> list[str]:
        """Return the official image's own packages that the code names. All take gigabytes."""
        if all(":slim" in image for image in self.held.official_images):
            return []
        found = set()
        own = (layout.dags.value, layout.plugins.value, self.root / "include")
        for file in (file for folder in own for file in python_files(folder)):
            with suppress(OSError):
                source = file.read_text("utf-8", errors="replace")
                found |= {name for module, name in _IN_OFFICIAL_IMAGE.items() if module in source}
        return sorted(found)

    def named(self) -> Iterator[Found[Requirement]]:
        """Yield each package that a file names, with the versions that the file allows."""
        for file in self.files:
            for requirement in _named_in(file):
                yield Found(requirement, os.path.relpath(file, self.root))
        for requirement in requirements.parse("\n".join(self.packages)):
            yield Found(requirement, "the container's pip command")


def of_project(root: Path) -> Dependencies:
    held = container.of_project(root)
    if (listed := pyproject.overrides(root).requirements) is not None:
        lists = [pyproject.overriding_path(root, "requirements", name) for name in listed]
        return Dependencies(root, lists, [], held)
    # What the image installs decides, since a package that only the laptop has hides a fault.
    lists, packages = list(held.requirements), list(_packages(held))
    if held.uses_pyproject:
        lists += [Found(root / name, "the Dockerfile") for name in _project_files(root)]
    elif not (lists or packages):
        lists += [Found(root / name) for name in (REQUIREMENTS, *_project_files(root))]
    present = {each.value: each for each in lists if each.value.is_file()}
    return Dependencies(root, list(present.values()), packages, held)


def poetry_range(constraint: Any) -> str:
    """Return Poetry's way to write a range of Airflow or Python in pip's words."""
    text = str(constraint.get("version", "") if isinstance(constraint, dict) else constraint)
    if text[:1] == "~" and text[:2] != "~=":
        return f"~={text[1:]}{'.0' if text.count('.') == 1 else ''}"
    if text[:1] == "^":
        return f">={text[1:]},=={text[1:].partition('.')[0]}.*"
    return f"=={text}" if text[:1].isdigit() else re.sub(r"(?<=\d) +", ",", text).lstrip("*")


def _project_files(root: Path) -> list[str]:
    poetry = pyproject.table(root, "tool", "poetry")
    if not (poetry or pyproject.table(root, "project")):
        return []  # The file holds only the settings of tools.
    locks = [name for name in (UV_LOCK, POETRY_LOCK) if (root / name).exists()]
    if poetry.get("source") and not locks:  # Only Poetry knows which index has which package.
        raise CommandError(f"{pyproject.FILE} names sources for Poetry, so run `poetry lock` first")
    if len(locks) > 1:
        pyproject.ambiguous(f"{root} has both {UV_LOCK} and {POETRY_LOCK}", "requirements")
    return [pyproject.FILE, *locks]


def _packages(held: Container) -> Iterator[str]:
    for line in dict.fromkeys(held.packages):
        # A local file is the image's own, and no index may be asked for our name.
        is_package = requirements.names(line) - _TOOLS and not line.endswith(".whl")
        if is_package or line.startswith(("-e ", "git+")):
            yield line


def _named_in(file: Path) -> list[Requirement]:
    if file.suffix not in (".toml", ".lock"):
        return requirements.read(file)
    data = pyproject.read(file)
    lines = [f"{each['name']}=={each.get('version')}" for each in data.get("package", [])]
    lines += data.get("project", {}).get("dependencies", [])
    poetry = data.get("tool", {}).get("poetry", {}).get("dependencies", {})
    lines += [f"{name}{poetry_range(constraint)}" for name, constraint in poetry.items()]
    return list(requirements.parse("\n".join(lines)))
