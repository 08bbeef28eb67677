"""Where a project's root is, and its DAGs, its plugins and the folders that it imports from."""

import configparser
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from dagship.errors import CommandError
from dagship.project import compose, container, pyproject
from dagship.project.container import Container
from dagship.project.pyproject import Found
from dagship.project.requirements import REQUIREMENTS, text

_CONFIGS = ("airflow.cfg", "config/airflow.cfg")
DESCRIPTIONS = ("Dockerfile", pyproject.FILE, REQUIREMENTS, *_CONFIGS, *compose.FILES)
_SIGNS_OF_AIRFLOW = ("airflow", "astrocr", "astronomer", "[tool.dagship]")
_ONLY_AT_A_ROOT = (".git", ".dagship", ".astro", "airflow_settings.yaml", "helm/environments")
_NOT_SEARCHED = ("tests", "test", "docs", "logs", "node_modules", "site-packages", "__pycache__")
_SEARCHED_LEVELS = 4


@dataclass(frozen=True)
class Layout:
    dags: Found[Path]
    plugins: Found[Path]
    pythonpath: list[Found[Path]]  # besides those two, which Airflow adds


def find_root(start: Path | None = None, *, upward: bool = True) -> Path | None:
    """Return the folder of the project that is at, above or just below `start`."""
    here = start or Path.cwd()
    # tests/dags/ holds the tests of the DAGs.
    folders = [up for up in (here, *(here.parents if upward else ())) if up.name != "tests"]
    for folder in folders:
        if (folder / "dags").is_dir() or (folder / "helm/environments").is_dir():
            return _owner(folder) if upward else folder
    top = next((up for up in folders if _names_airflow(up) or (up / ".git").exists()), here)
    try:
        dags = of_project(top).dags.value
    except CommandError:
        return top  # The commands that need the DAGs say what is wrong.
    if not dags.is_dir():
        return top if _names_airflow(top) else None
    # A repository may hold a whole project in one of its folders.
    if dags.name != "dags" or top not in (lower := _owner(dags.parent)).parents:
        return top
    if pyproject.table(top, "tool", "dagship").keys() - {"dags", "check"} and _names_airflow(lower):
        raise CommandError(
            f"the project is in {lower}, so move [tool.dagship] to the {pyproject.FILE} there"
        )
    return lower


def of_project(root: Path) -> Layout:
    overrides, held = pyproject.overrides(root), container.of_project(root)
    dags = _stated(held, "dags", overrides.dags) or _search(root)
    plugins = _stated(held, "plugins", overrides.plugins) or Found(root / "plugins")
    if overrides.pythonpath is None:
        return Layout(dags, plugins, list(_pythonpath(held, dags.value)))
    listed = [pyproject.overriding_path(root, "pythonpath", it) for it in overrides.pythonpath]
    return Layout(dags, plugins, listed)


def dags_folder(root: Path) -> Path:
    """Return the DAGs' folder for a command that can do without it, and so must not refuse."""
    with suppress(CommandError):
        return of_project(root).dags.value
    return root / "dags"


def absent_modules(root: Path) -> list[Path]:
    """Return the modules and packages on the project's Python path that its container lacks."""
    held, layout = container.of_project(root), of_project(root)
    # Code that comes as a package, or beside DAGs that git-sync brings, may be anywhere.
    if held.builds_project or not held.has(layout.dags.value):
        return []

    def below(folder: Path) -> Iterator[Path]:
        for path in sorted(folder.glob("[!.]*")):
            is_package = path.is_dir() and path.name.isidentifier()
            is_package &= path.name not in ("__pycache__", "logs", "node_modules")
            if path.suffix == ".py" or (is_package and any(python_files(path))):
                if not held.has(path):
                    yield path.resolve()
                elif is_package and not path.is_symlink():
                    yield from below(path)

    found = (it.value for it in layout.pythonpath if it.source not in ("", pyproject.OVERRIDE))
    return [path for folder in found for path in below(folder)]


def python_files(top: Path) -> Iterator[Path]:
    """Yield the Python files below a folder, but for those of venvs and hidden folders."""
    for folder, folders, files in os.walk(top):
        folders[:] = [] if "pyvenv.cfg" in files else [it for it in folders if it[0] != "."]
        yield from (Path(folder, name) for name in files if name.endswith(".py"))


def _owner(folder: Path) -> Path:
    """Return the nearest folder at or above whose files describe an Airflow, or else this one."""
    for up in (folder, *folder.parents)[: _SEARCHED_LEVELS + 1]:
        if _names_airflow(up):
            with suppress(CommandError):
                if up == folder or of_project(up).dags.value in (folder / "dags", *folder.parents):
                    return up
            break
        if any((up / name).exists() for name in _ONLY_AT_A_ROOT):
            break
    return folder


def _names_airflow(folder: Path) -> bool:
    texts = (text(folder / name).lower() for name in DESCRIPTIONS)
    return any(word in each for each in texts for word in _SIGNS_OF_AIRFLOW)


def _stated(held: Container, name: str, override: str | None) -> Found[Path] | None:
    """Return the folder of the DAGs or of the plugins, if a file says which one Airflow gets."""
    if override:
        return pyproject.overriding_path(held.root, name, override)
    setting = held.variables.get(f"AIRFLOW__CORE__{name.upper()}_FOLDER")
    stated = list(filter(None, (setting, *_configured(held.root, f"{name}_folder"))))
    for place in (*stated, Found(f"{held.home}/{name}")):
        if (mounted := held.local(place.value)) and _is_within(mounted.value, held.root):
            return Found(mounted.value, place.source or mounted.source)
    for place in stated:  # airflow.cfg may name the folder as it is on somebody's laptop.
        parts = PurePosixPath(place.value).parts
        endings = (held.root.joinpath(*parts[n:]) for n in range(len(parts)) if parts[n] != "/")
        if folder := next(filter(Path.is_dir, endings), None):
            return Found(folder, place.source)
    return None


def _configured(root: Path, key: str) -> Iterator[Found[str]]:
    for name in _CONFIGS:
        config = configparser.RawConfigParser(strict=False)
        try:
            config.read_string(text(root / name), str(root / name))
        except configparser.Error as error:
            raise CommandError(str(error)) from None
        if value := config.get("core", key, fallback=""):
            yield Found(value, name)


def _search(root: Path) -> Found[Path]:
    """Return the one folder named dags, or where a new project would have it."""
    if (root / "dags").is_dir():
        return Found(root / "dags", "its name")
    # Outside a repository, as in somebody's home, a folder deep down is another project's.
    levels = _SEARCHED_LEVELS if _names_airflow(root) or (root / ".git").exists() else 2
    found = sorted(_dag_folders(root, levels))
    if len(found) > 1:
        names = " and ".join(folder.relative_to(root).as_posix() for folder in found)
        pyproject.ambiguous(f"{root} has several folders of DAGs: {names}", "dags")
    return Found(found[0], "its name") if found else Found(root / "dags")


def _dag_folders(top: Path, levels: int) -> Iterator[Path]:
    with suppress(OSError):
        for folder in top.iterdir() if levels else ():
            if folder.name.startswith(".") or folder.name in _NOT_SEARCHED or not folder.is_dir():
                continue
            if folder.name == "dags":
                yield from [folder] if any(python_files(folder)) else []
            elif not any((folder / mark).exists() for mark in (".git", "pyvenv.cfg")):
                yield from _dag_folders(folder, levels - 1)


def _pythonpath(held: Container, dags: Path) -> Iterator[Found[Path]]:
    if held.is_astro:
        yield Found(held.root, "Astro Runtime")
    elif not any(dags.is_relative_to(mount.value) for _, mount in held.mounts):
        # No file says how the code reaches Airflow, so it may import from any usual place.
        package = next(up for up in dags.parents if not (up / "__init__.py").exists())
        usual = (held.root, held.root / "src", package)
        yield from (Found(it) for it in dict.fromkeys(usual) if _is_within(it, held.root))
    setting = held.variables.get("PYTHONPATH", Found(""))
    for entry in filter(None, setting.value.split(":")):
        if folder := held.local(entry, or_above=True):
            yield Found(folder.value, setting.source)
    yield from filter(None, [held.local(f"{held.home}/config")])


def _is_within(folder: Path, root: Path) -> bool:
    return folder.is_dir() and folder.is_relative_to(root)
