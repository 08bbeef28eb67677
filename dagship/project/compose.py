"""Reading the services of a project's Compose files that run Airflow."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from dagship.errors import CommandError
from dagship.project import dockerfile
from dagship.project.pyproject import inside
from dagship.project.requirements import text

FILES = [
    f"{folder}{name}{kind}.{suffix}"
    for folder in ("", "docker/")
    for kind in ("", ".airflow", ".override")
    for name in ("compose", "docker-compose")
    for suffix in ("yaml", "yml")
]


@dataclass
class Build:
    dockerfile: Path
    context: Path
    arguments: dict[str, str] = field(default_factory=dict)
    target: str = ""


@dataclass
class Service:
    name: str
    file: Path
    image: str
    build: Build | None
    variables: dict[str, str]
    volumes: list[tuple[Path, str]]  # a path on this machine, and its place in the container

    @property
    def runs_airflow(self) -> bool:
        made_from = text(self.build.dockerfile) if self.build else self.image
        is_set_up = any(name.startswith("AIRFLOW__") for name in self.variables)
        # One with neither an image nor a build amends a service of another file.
        return is_set_up or "airflow" in made_from.lower() or not made_from

    def uses(self, root: Path) -> bool:
        paths = [local for local, _ in self.volumes]
        paths += [self.build.dockerfile] if self.build else []
        return any(path.is_relative_to(root) for path in paths)


def services(root: Path) -> list[Service]:
    """Return the project's services, or else those of the monorepo's file that use the project."""
    found = list(_services_in(root))
    if not found and not (root / ".git").exists():
        found = [service for service in _services_in(root.parent) if service.uses(root)]
    return found


def read_dotenv(file: Path) -> dict[str, str]:
    saved = dotenv_values(file, encoding="utf-8-sig", interpolate=False)
    return {name: value for name, value in saved.items() if value}


def _services_in(folder: Path) -> Iterator[Service]:
    for file in filter(Path.is_file, map(folder.joinpath, FILES)):
        import yaml  # Most commands start faster without it.

        variables = read_dotenv(file.with_name(".env")) | os.environ | {"PWD": str(file.parent)}

        class Loader(yaml.CSafeLoader):
            def construct_scalar(self, node: Any, variables: Any = variables) -> str:
                return dockerfile.substitute(str(super().construct_scalar(node)), variables)

        Loader.add_multi_constructor("!", lambda *_: None)  # Compose's !reset and !override
        try:
            listed = (yaml.load(file.read_bytes(), Loader) or {}).get("services") or {}
            found = [_service(name, file, fields or {}) for name, fields in listed.items()]
        except (yaml.YAMLError, AttributeError, TypeError) as error:
            raise CommandError(f"{file} is not a valid Compose file: {error}") from None
        yield from (service for service in found if service.runs_airflow)


def _service(name: str, file: Path, fields: dict[str, Any]) -> Service:
    build, variables, volumes = None, dict[str, str](), []
    if given := fields.get("build"):
        given = {"context": given} if isinstance(given, str) else given
        context = inside(file.parent, given.get("context", "."))
        source = inside(context, given.get("dockerfile", "Dockerfile"))
        build = Build(source, context, _variables(given.get("args")), given.get("target", ""))
    files = fields.get("env_file") or []
    for entry in [files] if isinstance(files, str) else files:
        variables |= read_dotenv(file.parent / (entry if isinstance(entry, str) else entry["path"]))
    for volume in fields.get("volumes") or []:
        if isinstance(volume, dict):
            volume = f"{volume.get('source')}:{volume.get('target')}"
        local, target, *_ = f"{volume}:".split(":")
        if target and (local.startswith(".") or Path(local).is_relative_to(file.parent)):
            volumes.append((inside(file.parent, local), target))
    variables |= _variables(fields.get("environment"))
    return Service(name, file, str(fields.get("image") or ""), build, variables, volumes)


def _variables(entries: Any) -> dict[str, str]:
    """Return variables that are given as a mapping, or as a list of NAME=VALUE."""
    if isinstance(entries, list):
        entries = dict(entry.partition("=")[::2] for entry in entries)
    return {name: str(value) for name, value in (entries or {}).items() if value}
