"""A trial parse of new DAGs, so that broken ones never replace those that are live."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from airflow.sdk import DAG, AsyncCallback  # type: ignore[attr-defined]
from airflow.triggers.base import BaseTrigger

from dagship.compat import BundleDagBag, get_plugin_info, serialize_dag
from dagship.deploy import sources, triggerer_files
from dagship.deploy.unbundled import require_same_image
from dagship.errors import CommandError
from dagship.project.dockerignore import DockerIgnore
from dagship.project.image_paths import ImagePaths
from dagship.runtime import bundle_process
from dagship.runtime.bundle_store import BundleStore


class ImportErrors(CommandError):
    def __init__(self, report: str, outcome: str = "nothing was shipped, because") -> None:
        super().__init__(f"{outcome} these files do not import:{report}")
        self.report = report


def parse(
    store: BundleStore, root: Path, bundle_name: str, callers: Iterable[str] = ()
) -> set[str]:
    """Return the ids of the DAGs in a project, if tasks on this image would run just its files.

    `callers` are files of the image that may hold a path into dags/ or include/.
    """
    files = sources.hashes(root, sources.BUNDLED, DockerIgnore())
    kept = {name for name in files if (root / name).resolve() == store.image_root / name}
    changed = [name for name in sources.differences(store.image_files, files) if name not in kept]
    get_plugin_info()  # loads them
    used = _imported_files(store.image_root)
    require_same_image([name for name in changed if name in used], ", since a plugin imports it")
    paths = ImagePaths(store.image_root, changed)
    shipped = files.keys() - kept
    _refuse(paths, paths.in_files(root, shipped) + paths.in_files(store.image_root, callers))

    bundle_process.enter(store, root)
    bag = BundleDagBag(dag_folder=root / "dags", bundle_path=root / "dags", bundle_name=bundle_name)
    errors = dict(bag.import_errors)
    for dag in bag.dags.values():
        try:
            serialize_dag(dag)
        except Exception as error:
            errors[dag.relative_fileloc or dag.fileloc] = f"{error}: {error.__cause__}"
    if errors:
        report = "".join(f"\n\n{name}:\n{error.strip()}" for name, error in sorted(errors.items()))
        raise ImportErrors(report.replace(f"{root}/", ""))
    _refuse(paths, [place for place, text in _arguments(bag.dags.values()) if paths.in_text(text)])

    deadlines = (dag.deadline for dag in bag.dags.values() if isinstance(dag.deadline, list))
    callbacks = (alert.callback for alerts in deadlines for alert in alerts)
    in_triggerer = {each.path for each in callbacks if isinstance(each, AsyncCallback)}
    used = triggerer_files.find(root, in_triggerer | _subclass_modules(BaseTrigger))
    require_same_image([name for name in changed if name in used], ", since the triggerer runs it")
    return set(bag.dags)


def _imported_files(image_root: Path) -> set[str]:
    """Return the files of the imported modules, and the files that could take their place."""
    modules = bundle_process.imported_from(image_root)
    stems = (name.replace(".", "/") for name in modules)
    rivals = {f"{stem}{ending}" for stem in stems for ending in (".py", "/__init__.py")}
    return rivals.union(filter(None, modules.values()))


def _arguments(dags: Iterable[DAG]) -> Iterator[tuple[str, str]]:
    """Yield the values that may hold a path which the code works out, each with its place."""
    for dag in dags:
        file = f"dags/{dag.relative_fileloc}"
        yield f"{file} (template_searchpath of {dag.dag_id})", str(dag.template_searchpath)
        for task in dag.tasks:
            for field in task.template_fields:
                yield f"{file} ({field} of {task.task_id})", str(getattr(task, field, ""))


def _subclass_modules(base: type) -> set[str]:
    return {base.__module__}.union(*map(_subclass_modules, base.__subclasses__()))


def _refuse(paths: ImagePaths, places: list[str]) -> None:
    if places:
        raise CommandError(
            f"nothing was shipped, because a path below {paths.image_root} leads to the "
            f"image's files and not to the changed ones, in {sources.listed(places)}. Start "
            "the path at $AIRFLOW_HOME or at __file__, or build an image with `dagship deploy`."
        )
