"""`dagship info`: what dagship has found out about the project, and from which file."""

import argparse
import json
import os
from pathlib import Path

from dagship.masking import mask
from dagship.project import Project, pyproject, versions
from dagship.project.pyproject import OVERRIDE, Found
from dagship.terminal import plain, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def main(args: argparse.Namespace) -> int:
    project = Project.find().with_dags()
    root, layout, python = project.root, project.layout, project.python
    listed = project.dependencies
    facts: dict[str, Found[object]] = {
        "dags": layout.dags,
        "plugins": layout.plugins,
        "airflow": versions.airflow(listed),
        "python": Found(python.value.stated or python.value.allowed[0], python.source),
    }
    lists = {"pythonpath": layout.pythonpath, "requirements": listed.lists}
    in_image = (*listed.packages, *listed.from_image(layout))
    packages = [mask(line) for line in in_image]
    if args.json:
        values = {key: str(fact.value) for key, fact in facts.items()}
        paths = {key: [str(each.value) for each in found] for key, found in lists.items()}
        rest = {"packages": packages, "sources": {key: it.source for key, it in facts.items()}}
        print(json.dumps({"root": str(root), **values, **paths, **rest}, indent=2))
        return 0
    rows = [*facts.items(), *((key, each) for key, found in lists.items() for each in found)]
    rows += [("package", Found(line, "the image")) for line in packages]
    print(plain(f"{'root':<13} {root}"))
    for key, fact in rows:
        shown = os.path.relpath(fact.value, root) if isinstance(fact.value, Path) else fact.value
        origin = f"from {fact.source}" if fact.source else "by default"
        print(plain(f"{key:<13} {shown!s:<40} {origin}"))
    say(f"To change one of these, set its key under {OVERRIDE} in {root / pyproject.FILE}.")
    return 0
