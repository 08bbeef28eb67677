"""What `init` gives a project that has DAGs of its own: little, and nothing that harms it."""

import os
from collections.abc import Iterator
from pathlib import Path

from dagship.errors import CommandError
from dagship.init import template, wheel
from dagship.init.template import Files
from dagship.project import Project, astro_settings, layout, pyproject
from dagship.project.airflow_version import TESTED
from dagship.project.container import OFFICIAL_HOME
from dagship.project.requirements import CONSTRAINTS, REQUIREMENTS, TEST_REQUIREMENTS, text

CONFTEST = "tests/conftest.py"
PLUGIN = "dagship.testing.plugin"
POLICY = "plugins/airflow_local_settings.py"
_INTEGRITY = "tests/dags/test_integrity.py"
_TO_DEVELOP = (
    *("Makefile", _INTEGRITY, ".gitignore", ".github/workflows/plan.yml"),
    *("AGENTS.md", ".vscode/launch.json"),
)
# These would change how the team's DAGs or tests behave, or describe another project.
_NEVER = ("dags/hello.py", POLICY, "pyproject.toml", "README.md", ".github/workflows/ci.yml")
_WITHOUT_DAGSHIP = f"""
# ruff: noqa: E402
import pytest

pytest.importorskip("dagship", reason="`dagship exec pytest` runs these")
pytest_plugins = ["{PLUGIN}"]
"""


def adapt(files: Files, project: Project, *, deploy: bool, examples: bool) -> Files:
    """Return those of a new project's files that this one gets, changed to fit it."""
    _require_buildable(project)
    offered = template.offered(template.package(), examples)
    kept = {name: files[name] for name in (files if deploy else _TO_DEVELOP) if name not in _NEVER}
    if "DAGSHIP" not in text(project.root / ".github/workflows/ci.yml"):  # Else it began as ours.
        kept |= {name: offered[name] for name in template.FOR_EXISTING}
    if not deploy:
        kept |= {TEST_REQUIREMENTS: b"pytest\n", ".gitignore": b""}
    if examples:  # Their tests need the fixtures in conftest.py.
        return kept
    kept.pop(CONFTEST, None)
    # pytest refuses two test files of one name.
    folder = project.root / "tests/dags"
    taken = {file.name for file in layout.python_files(project.root) if file.parent != folder}
    tests = [name for name in kept if name.startswith("tests/dags/")]
    for name in tests:
        kept[name] = _standing_alone(kept[name], project)
    kept = {name: kept[name] for name in kept if name not in tests or Path(name).name not in taken}
    if not kept.keys() & tests:  # With no file named, pytest would run the team's own tests.
        del kept["Makefile"]
        return kept
    # The team's own settings for pytest may need packages that only its laptops have.
    ours = f"\\\n\t\t$$(grep -l {PLUGIN} tests/dags/test_*.py)"
    command = f"$(PYTEST) --noconftest -c {os.devnull} --rootdir=. $(ARGS) {ours}"
    kept["Makefile"] = kept["Makefile"].replace(template.TEST_COMMAND, command.encode())
    return kept


def obstacle_to_deploy(project: Project) -> str:
    """Return what the deploy's files need and this project lacks, or nothing."""
    root, listed = project.root, project.dependencies
    if project.airflow.minor != TESTED:
        return f"need Airflow {TESTED}, and the project runs {project.airflow}"
    if project.dags != root / "dags":
        return f"need the DAGs in dags/ at the root, and they are in {project.dags}"
    build = listed.held.build
    if build and (build.dockerfile, build.context) != (root / "Dockerfile", root):
        return f"need an image that is built in {root}, from the Dockerfile there"
    if (root / REQUIREMENTS).exists() and root / REQUIREMENTS not in listed.files:
        return f"add packages to {REQUIREMENTS}, and the image doesn't install that file"
    if any("--hash" in text(file) for file in listed.files):
        return f"add ranges to {REQUIREMENTS}, which pip refuses beside hashes"
    return ""


def dockerfile_lines(project: Project) -> Iterator[str]:
    """Yield the lines that fit the team's own build of the official image for a deploy."""
    yield "USER airflow"
    for name in copied(project):
        yield f"COPY --chown=airflow:0 {name} {OFFICIAL_HOME}/{name}"
    listed = f'"apache-airflow==${{AIRFLOW_VERSION}}" -r {OFFICIAL_HOME}/{REQUIREMENTS}'
    yield f"RUN pip install --no-cache-dir {listed} {OFFICIAL_HOME}/{wheel.VENDORED}"
    yield f'ENV PYTHONPATH="${{PYTHONPATH:+${{PYTHONPATH}}:}}{OFFICIAL_HOME}"'
    yield "ENV AIRFLOW__LOGGING__SECRET_MASK_ADAPTER=dagship.masking.encodings"


def copied(project: Project) -> list[str]:
    """Return the paths that those lines copy. `COPY . .` would take the team's secrets too."""
    lists = [project.root / REQUIREMENTS, *project.dependencies.files]
    lists += filter(Path.exists, [project.root / CONSTRAINTS, project.root / "packages.txt"])
    names = (os.path.relpath(file, project.root) for file in lists)
    return [*dict.fromkeys(names), "Dockerfile", "vendor", "plugins", "include", "dags"]


def _standing_alone(test: bytes, project: Project) -> bytes:
    """Return a test file that needs no conftest.py, and holds the DAGs to no rule of taste."""
    docstring, _, code = test.decode().replace("import pytest\n\n", "").partition("\n")
    before, choice, after = code.partition("    # The rest are the team's choice.")
    code = before + after[after.find("\n]") + 1 :] if choice else code
    dropped = ["visibility-timeout", "grace-period"]  # These want a timeout on every task.
    if not (project.root / astro_settings.FILE).exists():  # Its pools are declared elsewhere.
        dropped.append("undeclared-pool")
    for rule in dropped:
        code = code.replace(f'    "{rule}",\n', "")
    return f"{docstring}\n{_WITHOUT_DAGSHIP}{code}".encode()


def _require_buildable(project: Project) -> None:
    """Refuse where setuptools would take vendor/ for a second package, and so build nothing."""
    root, usual = project.root, "setuptools" if project.dependencies.own_package else ""
    backend = pyproject.table(root, "build-system").get("build-backend", usual)
    is_told = pyproject.table(root, "tool", "setuptools").keys() & {"packages", "py-modules"}
    is_told = is_told or {
        name for name in ("src", "setup.py", "setup.cfg") if (root / name).exists()
    }
    if backend.startswith("setuptools") and not is_told and not (root / "vendor").exists():
        raise CommandError(
            "setuptools guesses this project's packages, and would fail once vendor/ lies beside "
            f"them. Name them under [tool.setuptools] in {pyproject.FILE} first."
        )
