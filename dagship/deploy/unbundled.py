"""The files of the image that a ship can't change: other folders, and what the build made."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from os.path import lexists
from pathlib import Path

from dagship.backports import Self
from dagship.deploy import git, sources
from dagship.deploy.sources import BUILT_IN, BUNDLED
from dagship.errors import CommandError
from dagship.project import container
from dagship.project.dockerignore import DockerIgnore
from dagship.terminal import say

# These may be in an image, but they hold nothing of the project's that a task would read there.
_NEVER_RUN = (
    *("tests", "docs", "helm", "deploy", "*.md", "LICENSE*", "Makefile", "pyproject.toml"),
    *("airflow_settings.yaml", "docker-compose*", ".dockerignore", ".git*", ".astro", ".ci"),
    *(".pre-commit*", ".vscode", ".idea", "dagship", "vendor"),
)
_ADVICE = ". If the Dockerfile makes such a file, or no task needs it, add it to .dockerignore."


@dataclass
class Unbundled:
    """The sender's files outside dags/ and include/, and the sender's rules of what to ignore."""

    files: sources.Hashes
    dockerignore: str
    gitignore: git.IgnoreFiles

    @classmethod
    def of(cls, root: Path) -> Self:
        tops = set(sources.everything(root)) - set(BUNDLED)
        # What no COPY takes is not in the image, and so can't differ from it.
        if copies := container.copied_by_dockerfile(root):
            tops = {top for top in tops if top in BUILT_IN or copies & {".", top}}
        files = sources.hashes(root, tops)
        gitignore = git.ignore_files(root, [*files, *sources.names(root, BUNDLED)])
        return cls(files, DockerIgnore.of(root).text, gitignore)

    def require_in(self, image_root: Path) -> None:
        """Refuse a difference from the image that may matter to a task, and name any other."""
        # Only the project's own folders, since Airflow writes logs and settings beside them.
        tops = {*BUILT_IN, *map(sources.top, self.files)}
        in_image = sources.hashes(image_root, tops, DockerIgnore(self.dockerignore))
        changed = sources.differences(self.files, in_image)
        outputs = git.ignored(self.gitignore, changed)
        needed = [
            name
            for name in changed
            if sources.top(name) in BUILT_IN or (name not in outputs and may_run(name))
        ]
        all_built_in = all(sources.top(name) in BUILT_IN for name in needed)
        require_same_image(needed, advice="" if all_built_in else _ADVICE)
        if waiting := [name for name in changed if name in self.files or name not in outputs]:
            say(f"These changes wait for the next image: {sources.listed(waiting)}")

    def link_outputs(self, root: Path, image_root: Path, in_image: sources.Hashes) -> None:
        """Give a ship the image's files that are no sources, such as those of `dbt deps`."""
        ignore = DockerIgnore(self.dockerignore)
        # No Python, so that a DAG file which is ignored from now on does go away.
        absent = [name for name in in_image if not (name.endswith(".py") or lexists(root / name))]
        outputs = git.ignored(self.gitignore, absent).union(filter(ignore.excluding_line, absent))
        for name in outputs:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).symlink_to(image_root / name)
        if outputs:
            say(f"Tasks keep the image's copy of these ignored files: {sources.listed(outputs)}")

    def callers(self) -> list[str]:
        """Return the plugins, and the files in the project's own other folders, such as dbt/."""
        names = [name for name in self.files if "/" in name or name.endswith((".py", ".sh"))]
        return sorted(set(filter(may_run, names)) - git.ignored(self.gitignore, names))


def may_run(name: str) -> bool:
    return not any(fnmatchcase(sources.top(name), pattern) for pattern in _NEVER_RUN)


def require_same_image(changed: list[str], why: str = "", advice: str = "") -> None:
    if changed:
        problem = f"a change to {sources.listed(changed)} needs a new image{why}"
        raise CommandError(f"{problem}: run `dagship deploy`{advice}")
