"""A project's .dockerignore, read as Docker reads it."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dagship.backports import Self
from dagship.errors import CommandError

FILE = ".dockerignore"
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class _Rule(NamedTuple):
    line: str
    glob: str
    ignores: bool
    pattern: re.Pattern[str]

    def may_match_below(self, folder: str) -> bool:
        for glob, name in zip(self.glob.split("/"), folder.split("/"), strict=False):
            if "**" in glob:
                return True
            if not re.fullmatch(_regex(glob), name):
                return False
        return True


class DockerIgnore:
    """The rules of the file. The last rule that matches a path, or a folder of it, decides."""

    def __init__(self, text: str = "") -> None:
        self.text = text
        self._rules = []
        for number, line in enumerate(map(str.strip, text.splitlines()), 1):
            if "\0" in line:  # Docker would ignore nothing that such a line names.
                raise CommandError(f"line {number} of {FILE} is UTF-16; save the file as UTF-8")
            if line and not line.startswith("#"):
                glob = os.path.normpath(line.removeprefix("!").strip()).lstrip("/")
                try:
                    pattern = re.compile(f"{_regex(glob)}(?:/.*)?", re.DOTALL)
                except re.error as error:
                    raise CommandError(f"line {number} of {FILE}: {error.msg}") from None
                self._rules.append(_Rule(line, glob, not line.startswith("!"), pattern))

    @classmethod
    def of(cls, root: Path) -> Self:
        file = root / FILE
        return cls(file.read_text("utf-8-sig", "replace") if file.exists() else "")

    def excluding_line(self, name: str) -> str | None:
        """Return the line that keeps a path out of the image, if one does."""
        rule = next((each for each in reversed(self._rules) if each.pattern.fullmatch(name)), None)
        return rule.line if rule and rule.ignores else None

    def excludes_all_of(self, folder: str) -> bool:
        exceptions = (rule for rule in self._rules if not rule.ignores)
        is_excluded = bool(self.excluding_line(folder))
        return is_excluded and not any(rule.may_match_below(folder) for rule in exceptions)

    def asks_for(self, name: str) -> bool:
        """Return whether a `!` line gives a file's own path, or a subfolder's with `/**`."""
        globs = {name, *(f"{folder}/**" for folder in PurePosixPath(name).parents[:-2])}
        return any(rule.glob in globs and not rule.ignores for rule in self._rules)


def _regex(glob: str) -> str:
    return "".join(
        _WILDCARDS.get(part) or (part if part[1:] and part[0] == "[" else re.escape(part[-1]))
        for part in re.findall(r"\*\*/?|\[[^]]+\]|\\.|.", glob)
    )
