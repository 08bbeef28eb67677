"""What a project's Dockerfile and Compose file say of the container that its Airflow runs in."""

import os
import posixpath
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from dagship.project import airflow_version, compose, dockerfile, pip_commands
from dagship.project.compose import Build, Service
from dagship.project.dockerignore import DockerIgnore
from dagship.project.pyproject import Found
from dagship.project.requirements import REQUIREMENTS, text

ASTRO_HOME, OFFICIAL_HOME = "/usr/local/airflow", "/opt/airflow"
_OTHER_DOCKERFILES = ("Dockerfile.*", "*.Dockerfile", "docker/Dockerfile*", "docker/*/Dockerfile")
_FROM_A_LOCK = ("uv sync", "uv export", "poetry install", "poetry export", "poetry build")


@dataclass
class Container:
    root: Path
    build: Build | None = None
    images: list[Found[str]] = field(default_factory=list)
    variables: dict[str, Found[str]] = field(default_factory=dict)
    mounts: list[tuple[PurePosixPath, Found[Path]]] = field(default_factory=list)  # and copies
    volumes: list[Path] = field(default_factory=list)  # which .dockerignore doesn't limit
    requirements: list[Found[Path]] = field(default_factory=list)  # the files that it installs
    packages: list[str] = field(default_factory=list)  # what else pip is given
    uses_pyproject: bool = False  # for the dependencies
    lacks_sources: bool = False  # whether a COPY finds nothing in the build's context
    builds_project: bool = False  # as a package
    selection: list[str] = field(default_factory=list)  # its extras and groups, as uv's options

    @property
    def is_astro(self) -> bool:
        versions = (airflow_version.of_image(image.value) for image in self.images)
        return any(version and version.is_astro_runtime for version in versions)

    @property
    def official_images(self) -> list[str]:
        names = (image.value for image in self.images if not self.is_astro)
        return [it for it in names if airflow_version.of_image(it) or "apache/airflow" in it]

    @property
    def home(self) -> str:
        usual = ASTRO_HOME if self.is_astro else OFFICIAL_HOME
        return self.variables.get("AIRFLOW_HOME", Found(usual)).value

    def local(self, path: str, or_above: bool = False) -> Found[Path] | None:
        """Return the project's file or folder that the container has at a path.

        With `or_above`, /opt/airflow stands for the root if the root's lib/ is in there.
        """
        wanted, found = PurePosixPath(posixpath.normpath(path)), []
        for target, mount in self.mounts:
            if wanted.is_relative_to(target):
                found.append(Found(mount.value / wanted.relative_to(target), mount.source))
            elif or_above and target.is_relative_to(wanted) and mount.value.is_dir():
                below = target.relative_to(wanted).parts
                if mount.value.parts[-len(below) :] == below:
                    found.append(Found(mount.value.parents[len(below) - 1], mount.source))
        present = [each for each in reversed(found) if each.value.exists()]
        # Of several folders that are copied to one place, that of the same name is the main one.
        return min(present, key=lambda each: each.value.name != wanted.name, default=None)

    def has(self, path: Path) -> bool:
        """Return whether the container gets a file of the project, or anything in a folder."""

        def meets(source: Path) -> bool:
            return path.is_relative_to(source) or source.is_relative_to(path)

        if any(map(meets, self.volumes)):
            return True
        if not (self.build and any(meets(mount.value) for _, mount in self.mounts)):
            return False
        name = Path(os.path.relpath(path, self.build.context)).as_posix()
        if path.is_dir():
            return not self._ignored.excludes_all_of(name)
        return not self._ignored.excluding_line(name)

    @cached_property
    def _ignored(self) -> DockerIgnore:
        return DockerIgnore.of(self.build.context) if self.build else DockerIgnore()

    def read_dockerfile(self, build: Build) -> None:
        self.build, source = build, os.path.relpath(build.dockerfile, self.root)
        for stage in dockerfile.stages(text(build.dockerfile), build.arguments, build.target):
            self.images = [Found(words[1], source) for words in stage if words[0] == "FROM"]
            self.variables = {}
            folder, known = self.home, {"AIRFLOW_HOME": self.home}
            for image in self.official_images:
                known["AIRFLOW_VERSION"] = str(airflow_version.of_image(image) or "")
            if self.is_astro:  # Its ONBUILD steps do this.
                self.mounts.append((PurePosixPath(ASTRO_HOME), Found(build.context, source)))
                self.requirements.append(Found(build.context / REQUIREMENTS, source))
            for name, *words in stage:
                words = [dockerfile.substitute(word, known) for word in words]
                paths = [word for word in words if not word.startswith("--")]
                if name.upper() == "ENV":
                    pairs = words if "=" in words[0] else [f"{words[0]}={' '.join(words[1:])}"]
                    for key, _, value in (pair.partition("=") for pair in pairs):
                        known[key] = value or known.get(key, "")
                        self.variables[key] = Found(known[key], source)
                elif name.upper() == "WORKDIR":
                    folder = posixpath.join(folder, words[0])
                elif name.upper() not in ("COPY", "ADD"):  # RUN, or a line of its heredoc
                    words = words if name.upper() == "RUN" else [name, *words]
                    for command in pip_commands.parse(words, folder):
                        self._install(command, build.context, source)
                elif paths and not any(word.startswith("--from") for word in words):
                    for pattern in paths[:-1]:
                        self._copy(pattern, posixpath.join(folder, paths[-1]), build, source)

    def read_services(self, services: list[Service]) -> None:
        images = {}  # A later file's image takes the place of an earlier one's.
        for service in services:
            source = os.path.relpath(service.file, self.root)
            if service.image and not self.images:
                images[service.name] = Found(service.image, source)
            self.variables |= {key: Found(it, source) for key, it in service.variables.items()}
            self.packages += service.variables.get("_PIP_ADDITIONAL_REQUIREMENTS", "").split()
            self.mounts += [(PurePosixPath(to), Found(at, source)) for at, to in service.volumes]
            self.volumes += [at for at, _ in service.volumes]
        self.images += images.values()

    def _copy(self, pattern: str, to: str, build: Build, source: str) -> None:
        name = PurePosixPath(posixpath.normpath(pattern.lstrip("/")).replace("**", "*"))
        name = name.parent if "*" in name.name and name.parent.name else name
        paths = list(build.context.glob(str(name))) if name.name else [build.context]
        self.lacks_sources |= not paths and "*" not in pattern and "://" not in pattern
        for path in paths:
            # A file goes into a folder, or else gets that name.
            target = PurePosixPath(posixpath.normpath(to))
            for place in [target, target / path.name] if path.is_file() else [target]:
                self.mounts.append((place, Found(path, source)))

    def _install(self, command: pip_commands.Command, context: Path, source: str) -> None:
        verb, names = " ".join(command.words[:2]), command.words[2:]
        if verb == "pip config" and names[2:]:
            key = names[1].rpartition(".")[2].upper().replace("-", "_")
            self.variables[f"PIP_{key}"] = Found(names[2], source)
        self.builds_project |= verb in ("uv build", "poetry build") or command.words[0] == "build"
        self.uses_pyproject |= verb in _FROM_A_LOCK or self.builds_project
        for option, value in command.options if verb in _FROM_A_LOCK else ():
            if option in ("--extra", "--group"):
                self.selection += [f"{option}={each}" for each in value.replace(",", " ").split()]
            self.selection += [option] if option in ("--all-extras", "--all-groups") else []
        if verb != "pip install":
            return
        for option in ("index-url", "extra-index-url"):
            if urls := " ".join(command.values(f"--{option}")):
                self.variables[f"PIP_{option.upper().replace('-', '_')}"] = Found(urls, source)

        def local(name: str) -> Path:  # A bind mount, too, usually keeps the name.
            found = self.local(posixpath.join(command.folder, name))
            return found.value if found else context / name

        lists = map(local, command.values("--requirement"))
        self.requirements += [Found(it, source) for it in lists if it.is_relative_to(self.root)]
        for word in names:
            name, _, extras = word.rstrip("]").partition("[")
            if (path := local(name)) == self.root and (path / "pyproject.toml").exists():
                self.uses_pyproject = self.builds_project = True
                self.selection += [f"--extra={each}" for each in extras.split(",") if each]
            elif any((path / file).exists() for file in ("pyproject.toml", "setup.py")):
                self.packages.append(f"-e {path.as_uri()}")
            elif not command.values("--no-index"):  # No index may be asked for such a name.
                self.packages.append(word)


def of_project(root: Path) -> Container:
    """Return the container, which is empty if the project describes none."""
    (found := Container(root)).read_dockerfile(own := Build(root / "Dockerfile", root))
    if found.is_astro:
        return found
    # A monorepo may build from its top, which shows in what the Dockerfile copies.
    for context in root.parents[:3] if found.lacks_sources else ():
        (other := Container(root)).read_dockerfile(build := Build(own.dockerfile, context))
        if not other.lacks_sources:
            own = build
            break
    services = compose.services(root)
    # Compose knows the build's context and arguments, but may build another image for tests.
    builds = [service.build for service in services if service.build]
    builds = [*(it for it in builds if it.dockerfile == own.dockerfile), own, *builds]
    builds = [it for it in builds if "airflow" in text(it.dockerfile).lower()]
    others = {file for pattern in _OTHER_DOCKERFILES for file in root.glob(pattern)}
    if not (builds or services) and len(others := {*filter(_is_airflows, others)}) == 1:
        builds = [Build(others.pop(), root)]
    found = Container(root)
    if builds:
        found.read_dockerfile(builds[0])
    found.read_services(services)
    return found


def copied_by_dockerfile(root: Path) -> set[str]:
    """Return the names at the root of which the build takes anything, or "." for all."""
    (held := Container(root)).read_dockerfile(Build(root / "Dockerfile", root))
    return {os.path.relpath(mount.value, root).partition("/")[0] for _, mount in held.mounts}


def _is_airflows(file: Path) -> bool:
    return any(map(airflow_version.of_image, dockerfile.base_images(text(file))))
