"""The project that a command works on."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dagship.backports import Self
from dagship.paths import BUNDLED
from dagship.project import compose, dependencies, layout
from dagship.project.airflow_version import AirflowVersion
from dagship.project.layout import Layout, find_root
from dagship.project.pyproject import Found, ambiguous
from dagship.project.requirements import CONSTRAINTS

if TYPE_CHECKING:
    from dagship.project.astro_settings import Settings
    from dagship.project.environments import Environment
    from dagship.project.versions import Python


@dataclass(frozen=True)
class Project:
    """A project's files. But for the layout, each read is afresh, since `up` watches them."""

    root: Path
    state: Path  # .dagship/, with the embedded Airflow and the virtual environment
    variables: dict[str, str] = field(repr=False)  # those of .env, with the shell's over them

    @classmethod
    def find(cls, start: Path | None = None) -> Self:
        """Return the project around `start`, or else that folder, which then has no DAGs."""
        return cls.at(find_root(start) or start or Path.cwd())

    @classmethod
    def at(cls, root: Path) -> Self:
        variables = compose.read_dotenv(root / ".env") | dict(os.environ)
        state = Path(os.environ.get("DAGSHIP_HOME") or root / ".dagship").expanduser().resolve()
        return cls(root, state, variables | {"DAGSHIP_PROJECT": str(root)})

    def or_samples(self) -> Self:
        """Return the project, or the package's own DAGs in a folder that is no project."""
        return self.with_dags() if find_root(self.root) else replace(self, root=BUNDLED)

    def with_dags(self) -> Self:
        """Return the project, or refuse if it has no folder of DAGs."""
        if not self.dags.is_dir():
            ambiguous(f"no folder of DAGs was found in or above {self.root}", "dags")
        return self

    @cached_property
    def layout(self) -> Layout:
        return layout.of_project(self.root)

    @property
    def dags(self) -> Path:
        return self.layout.dags.value

    @property
    def plugins(self) -> Path:
        return self.layout.plugins.value

    @property
    def pythonpath(self) -> list[Path]:
        return list(dict.fromkeys(folder.value for folder in self.layout.pythonpath))

    @property
    def dotenv(self) -> Path:
        return Path(self.variables.get("DAGSHIP_PROJECT", self.root), ".env")

    @property
    def airflow(self) -> AirflowVersion:
        from dagship.project import versions  # `check` and `why --log` start faster without it.

        return versions.airflow(self.dependencies).value

    @property
    def python(self) -> "Found[Python]":
        from dagship.project import versions

        return versions.python(self.dependencies)

    @property
    def dependencies(self) -> dependencies.Dependencies:
        return dependencies.of_project(self.root)

    @property
    def requirement_files(self) -> list[Path]:
        """The files that decide the packages, on this machine and in the image."""
        return [*self.dependencies.files, self.root / CONSTRAINTS]

    @property
    def settings(self) -> "Settings":
        """The pools, connections and variables of airflow_settings.yaml."""
        from dagship.project import astro_settings  # `why --log` starts faster without YAML.

        return astro_settings.read(self.root)

    @property
    def environment_names(self) -> list[str]:
        return sorted(file.stem for file in self.root.glob("helm/environments/[!.]*.yaml"))

    def environment(self, name: str) -> "Environment":
        """Return the deployed Airflow that helm/environments/NAME.yaml describes."""
        from dagship.project import environments

        return environments.load(self.root, name, self.environment_names)

    def helm_values(self, name: str = "values.yaml") -> Any:
        """Return what one file in helm/ holds."""
        import yaml

        return yaml.safe_load((self.root / "helm" / name).read_bytes())

    def create_state(self) -> None:
        if not self.state.exists():
            # Private, and out of any repository: it holds the keys and the connections.
            self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.state / ".gitignore").write_text("*\n")
        if self.state.is_relative_to(self.dags):
            (self.state / ".airflowignore").write_text("*\n")
