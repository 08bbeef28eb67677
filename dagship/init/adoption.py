"""`dagship init`: the files that a folder lacks, the lines to append, and the steps by hand."""

import ast
import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from io import StringIO
from pathlib import Path

import yaml
from dotenv import dotenv_values

from dagship.errors import CommandError
from dagship.init import existing, template, wheel
from dagship.init.changes import Change
from dagship.init.existing import CONFTEST, PLUGIN, POLICY
from dagship.init.template import Files
from dagship.project import Project, astro_settings, container, layout, requirements
from dagship.project.dockerignore import DockerIgnore
from dagship.project.environments import OVERLAY, packaged_overlay
from dagship.project.requirements import CONSTRAINTS, REQUIREMENTS, TEST_REQUIREMENTS, text

MARK = "# Added by `dagship init`."


@dataclass
class Adoption:
    """What `init` does to one folder. No line of the team's is changed or removed."""

    project: Project
    repository: Path  # where GitHub reads workflows
    examples: bool = False
    deploy: bool = False
    image: str | None = None

    def __post_init__(self) -> None:
        self.root = self.project.root
        code = (text(file) for file in layout.python_files(self.root))
        if not self.project.dags.is_dir() and any("from airflow" in each for each in code):
            self.project.with_dags()  # It has DAGs somewhere, and so is no empty folder.
        self.container = container.of_project(self.root)
        has_image = self.container.is_astro or self.container.official_images
        own_image = template.image_of(self.root) if has_image else None
        if own_image and self.image not in (None, own_image):
            raise CommandError(f"the project builds on the {own_image} image, so leave out --image")
        self.image = own_image or self.image
        # Judged without our own DAGs, so that --examples or a second run finds the project as new.
        ours = {self.root / name for name in template.offered(template.package(), self.examples)}
        has_own_dags = not set(layout.python_files(self.project.dags)) <= ours
        self.obstacle = obstacle = existing.obstacle_to_deploy(self.project)
        self.is_new = not (has_own_dags or obstacle)
        if obstacle and (self.deploy or self.examples):
            raise CommandError(f"the deploy and the examples {obstacle}")
        has_deploy = (self.root / "dags/dagship_canary.py").exists() and not obstacle
        self.deploy = bool(self.deploy or self.examples or self.is_new or has_deploy)
        # With other lists than requirements files, our Dockerfile would lack the team's packages.
        self.can_build = all(file.suffix == ".txt" for file in self.project.dependencies.files)

    def changes(self) -> Iterator[Change]:
        starter, lacking = template.starter(template.package()), self._lacking_lines()
        for name in sorted({*self.files, *lacking}):
            file, ours = self.root / name, self.files.get(name)
            saved = file.read_bytes() if file.is_file() else None
            # An empty file holds no line of the team's, and may be what a crash has left.
            if ours is not None and (not os.path.lexists(file) or (ours and saved == b"")):
                lines = "".join(f"{line}\n" for line in lacking.get(name, ()))
                yield Change(name, "created", ours or lines.encode())
            elif saved is None or saved == ours:
                continue
            elif ours and saved == starter.get(name):  # untouched since an `init` without examples
                yield Change(name, "renewed", ours)
            elif lacking.get(name):
                yield Change(name, "extended", _extended(saved, lacking[name]))
        if not any(map(zipfile.is_zipfile, self.root.glob(wheel.VENDORED))):
            yield Change(wheel.PATH, "created", wheel.build())

    def steps_by_hand(self) -> Iterator[str]:
        """Yield what is left to do, judged by the files as they stand."""
        root, has_policy = self.root, (self.root / POLICY).exists()
        if "dagship" not in text(root / "Makefile"):
            yield "Makefile: run the new tests with `dagship exec pytest tests/dags`."
        if "vendor" in text(root / ".gitignore").replace("/", " ").split():
            yield f"git ignores vendor/, so add the wheel with `git add --force {wheel.PATH}`."
        if not self.deploy:
            return
        if "vendor/dagship" not in text(root / "Dockerfile") and not (root / "dagship").is_dir():
            yield (
                f"Dockerfile: install {REQUIREMENTS} and {wheel.VENDORED}, copy dags/, include/ "
                "and plugins/ into Airflow's home, and put that folder on PYTHONPATH."
            )
        if (root / "dagship/cli.py").exists():
            yield "dagship/: delete this copy of the package, which hides the one in vendor/."
        if "deploy/targets.mk" not in text(root / "Makefile"):
            yield "Makefile: add `include deploy/targets.mk`."
        if CONFTEST in self.files:
            words, ours = _words(text(root / CONFTEST)), ast.parse(self.files[CONFTEST]).body
            if PLUGIN not in words:
                yield f'{CONFTEST}: add "{PLUGIN}" to pytest_plugins.'
            fixtures = (it.name for it in ours if isinstance(it, ast.FunctionDef))
            if absent := [name for name in fixtures if name not in words]:
                yield f"{CONFTEST}: add {', '.join(absent)}; see `dagship init --examples --diff`."
        theirs = {pool.name for pool in astro_settings.pools(root)}
        for pool in yaml.safe_load(self.files[astro_settings.FILE])["airflow"]["pools"]:
            if (name := pool["pool_name"]) not in theirs and (has_policy or name != "backfill"):
                yield f"{astro_settings.FILE}: add the pool {name}, or its tasks will wait forever."
        if not has_policy:
            yield "To keep backfills from starving other DAGs, see `dagship docs operations`."
        if astro_settings.FILE in text(root / ".gitignore"):
            yield f"{astro_settings.FILE}: git ignores it, so a deploy from CI would load no pools."

    @cached_property
    def files(self) -> Files:
        """The files that the project should have. An empty one consists of the lacking lines."""
        files = template.named(template.files(self.examples, self.image), self.root)
        saved = text(self.root / "Dockerfile")
        has_own_dockerfile = saved not in ("", files["Dockerfile"].decode())
        if not self.is_new:
            files = existing.adapt(files, self.project, deploy=self.deploy, examples=self.examples)
        if has_own_dockerfile or not self.can_build:
            files.pop("Dockerfile", None)
            # Our list of what may enter the image would shut out what theirs copies.
            files |= {".dockerignore": b""} if has_own_dockerfile else {}
            if self.image == "apache":
                files.pop(CONSTRAINTS, None)  # No step of that build would apply the pins.
        if self.deploy and not self.is_new and self.project.dependencies.files:
            files[REQUIREMENTS] = b""
        return template.with_workflows_in(self.repository, self.root, files)

    def _lacking_lines(self) -> dict[str, list[str]]:
        # The state folder holds keys, which must reach neither git nor the image.
        ignores = {".gitignore": [".dagship/", ".cache/"]}
        if text(self.root / ".dockerignore").split() != self._ours(".dockerignore").split():
            needed = existing.copied(self.project) if self.image == "apache" else ["vendor"]
            shut_out = filter(DockerIgnore.of(self.root).excluding_line, needed)
            ignores[".dockerignore"] = [".dagship", ".cache"]
            ignores[".dockerignore"] += [f"!{name}" for name in shut_out if self.deploy]
        lacking = {
            name: [line for line in lines if line not in text(self.root / name).split()]
            for name, lines in ignores.items()
        }
        named = {each.value.name for each in self.project.dependencies.named()}
        named |= set() if self.is_new else {"pytest"}  # Only `astro dev pytest` needs it there.
        for name in self.files.keys() & {REQUIREMENTS, TEST_REQUIREMENTS, "tests/loopback.env"}:
            names_in = _variables if name.endswith(".env") else requirements.names
            listed = names_in(text(self.root / name)) | (named if name == REQUIREMENTS else set())
            lines = (self.files[name].decode() or self._ours(name)).splitlines()
            lacking[name] = [line for line in lines if names_in(line) - listed]
        if self.deploy and self.can_build and "dagship" not in text(self.root / "Dockerfile"):
            if self.container.is_astro:
                lacking["Dockerfile"] = self._ours("Dockerfile").split("\n\n", 2)[2].splitlines()
            elif self.container.build and self.container.official_images:
                lacking["Dockerfile"] = list(existing.dockerfile_lines(self.project))
        if CONFTEST in self.files and "pytest_plugins" not in _words(text(self.root / CONFTEST)):
            lacking[CONFTEST] = [f'pytest_plugins = ["{PLUGIN}"]']
        return lacking

    def _ours(self, name: str) -> str:
        return template.files(self.examples, self.image)[name].decode()


def overlay(root: Path, name: str) -> Change:
    """Return the change that gives a project its own copy of one of the package's overlays."""
    content = packaged_overlay(name).read_bytes()
    if os.path.lexists(root / (file := OVERLAY.format(name))):
        raise CommandError(f"the project has its own {file} already")
    return Change(file, "created", content)


def _variables(dotenv: str) -> set[str]:
    return set(dotenv_values(stream=StringIO(dotenv), interpolate=False))


def _words(source: str) -> set[object]:
    """Return the names and constants in a conftest.py, without those of its comments."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError) as error:
        raise CommandError(f"{CONFTEST} is not valid Python: {error}") from None
    return {getattr(node, field, None) for node in nodes for field in ("id", "name", "value")}


def _extended(data: bytes, lines: list[str]) -> bytes:
    """Return a file with more lines, in its own encoding and with its own line breaks."""
    # PowerShell's `pip freeze > requirements.txt` writes UTF-16, which pip and uv accept.
    encoding = "utf-16-le" if data.startswith(b"\xff\xfe") else "utf-8"
    saved = data.decode(encoding, errors="replace")
    gap = [""] if saved.endswith("\n") else ["", ""]
    newline = "\r\n" if "\r\n" in saved else "\n"
    return data + newline.join([*gap, MARK, *lines, ""]).encode(encoding)
