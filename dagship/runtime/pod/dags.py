"""Making a version of the DAGs live. These steps run in the DAG processor's pod."""

import base64
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import select, union

from dagship.backports import chdir
from dagship.client.airflow import AirflowClient
from dagship.client.api import retry_during_outage
from dagship.compat import DagBundlesManager, DagRun, DagVersion, create_session
from dagship.deploy import sources
from dagship.deploy.unbundled import Unbundled
from dagship.errors import CommandError
from dagship.project.dockerignore import DockerIgnore
from dagship.runtime.bundle import PARSE_SECONDS, ProjectBundle
from dagship.runtime.bundle_store import BundleStore
from dagship.runtime.pod import pools, trial
from dagship.terminal import say

# An import error that is reported this soon after a switch may be of the version before.
LATE_PARSE_SECONDS = 30


def ship() -> dict[str, int]:
    """Make the DAGs on stdin live, and return the pools that keep a size given by hand."""
    api, bundle = _api(), _required_bundle()
    with _received() as (header, root):
        try:
            unbundled = Unbundled(**header)
        except TypeError:
            raise CommandError("your dagship is older than the image's: upgrade it") from None
        unbundled.require_in(bundle.store.image_root)
        unbundled.link_outputs(root, bundle.store.image_root, bundle.store.image_files)
        # Before the trial, in which a DAG file could write here.
        archive = sources.pack(root, sources.names(root, sources.BUNDLED, DockerIgnore()))
        bundle.store.link_the_rest(root)
        dag_ids = trial.parse(bundle.store, root, bundle.name, unbundled.callers())
        version = bundle.store.upload(archive)
        kept = pools.load(root)
        bundle.store.history.append(version)
        _await_parse(api, bundle, version, dag_ids)
    say("`dagship rollback` goes back to the version before.")
    return kept


def roll_back() -> None:
    api, bundle = _api(), _required_bundle()
    *earlier, live = bundle.store.history.versions()
    if not earlier:
        raise CommandError(f"the live DAGs ({live}) are the first ones of this image")
    with _scratch() as root:
        bundle.store.download(earlier[-1], root)
        dag_ids = trial.parse(bundle.store, root, bundle.name)
        bundle.store.history.drop_last(expected=[*earlier, live])
        _await_parse(api, bundle, earlier[-1], dag_ids)


def use_image() -> dict[str, int]:
    kept = load_pools()
    if bundle := _bundle():
        store = bundle.store
        if store.history.append(store.image_version):
            say("The image's DAGs replace the shipped ones; `dagship rollback` undoes that.")
        _copy_old_versions(store)
        with _scratch() as root:
            store.download(store.image_version, root)
            try:
                dag_ids = trial.parse(store, root, bundle.name)
            except trial.ImportErrors as error:
                raise trial.ImportErrors(error.report, "the release is upgraded, but") from None
            _await_parse(_api(), bundle, store.image_version, dag_ids)
    return kept


def load_pools() -> dict[str, int]:
    """Load the pools on stdin. The header names those whose size given by hand may be undone."""
    with _received() as (header, root):
        return pools.load(root, reset=header or ())


def export() -> list[str]:
    """Return archives of the live DAGs, and of the project's other files in the image."""
    store = _required_bundle().store
    with _scratch() as root:
        store.download(store.history.versions()[-1], root)
        places = {
            root: sources.BUNDLED,
            store.image_root: {*sources.BUILT_IN} - {"dagship", "vendor"},
        }
        archives = [
            sources.pack(at, sources.names(at, places[at], DockerIgnore())) for at in places
        ]
    return [base64.b64encode(archive).decode() for archive in archives]


def _copy_old_versions(store: BundleStore) -> None:
    """Copy the versions that Airflow's records name out of the lake, where they once lay."""
    with create_session() as session:
        named = union(select(DagRun.bundle_version), select(DagVersion.bundle_version))
        versions = set(filter(None, session.scalars(named)))
    for version in store.only_in_old_bucket(versions):
        try:
            store.upload(store.read(version))
            say(f"Copied version {version} of the DAGs to {store.bucket.url}")
        except CommandError as error:
            say(f"Runs of version {version} can't run again on their own code: {error}")


def _await_parse(
    api: AirflowClient, bundle: ProjectBundle, version: str, dag_ids: set[str]
) -> None:
    say(f"Waiting for Airflow to parse version {version}")
    deadline, waiting = time.monotonic() + PARSE_SECONDS, dag_ids
    while time.monotonic() < deadline:
        if is_current := bundle.get_current_version().version == version:
            waiting = dag_ids - _parsed(api, bundle, version)
        if (live := bundle.store.history.versions()[-1]) != version:
            raise CommandError(f"another deploy has replaced version {version} with {live}")
        if is_current and not waiting:
            say(f"Version {version} is live, with {len(dag_ids)} DAGs.")
            return
        time.sleep(0.5)
    raise CommandError(f"Airflow has not parsed {', '.join(sorted(waiting))}; run `dagship why`")


def _parsed(api: AirflowClient, bundle: ProjectBundle, version: str) -> set[str]:
    """Return the DAGs that Airflow has read from the live version, or raise its import error."""
    switched = bundle.live.lstat().st_mtime
    for error in retry_during_outage(api.import_errors):
        is_ours = error.bundle_name == bundle.name and (bundle.path / error.filename).exists()
        if is_ours and error.timestamp.timestamp() > switched + LATE_PARSE_SECONDS:
            raise CommandError(
                f"Airflow can't import {error.filename}; `dagship rollback` goes back.\n"
                f"{error.stack_trace}"
            )
    found = set()
    for dag in retry_during_outage(api.dags().all):
        if dag.bundle_version != version or not (dag.last_parsed_time and dag.relative_fileloc):
            continue
        if dag.last_parsed_time.timestamp() - (dag.last_parse_duration or 0) > switched:
            found.add(dag.dag_id)
        elif (file := bundle.path / dag.relative_fileloc).exists():
            # Airflow labels a parse with the version at its end, though it read the one before.
            file.touch()
    return found


def _api() -> AirflowClient:
    user, password = os.environ["AIRFLOW_API_USER"], os.environ["AIRFLOW_API_PASSWORD"]
    return AirflowClient.at(os.environ["AIRFLOW_API_URL"], user=user, password=password)


def _bundle() -> ProjectBundle | None:
    bundles = DagBundlesManager().get_all_dag_bundles()
    return next((bundle for bundle in bundles if isinstance(bundle, ProjectBundle)), None)


def _required_bundle() -> ProjectBundle:
    if not (bundle := _bundle()):
        raise CommandError("dagProcessor.dagBundleConfigList in helm/ lists no ProjectBundle")
    return bundle


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, chdir("."):  # A trial moves into the folder.
        yield Path(folder)


@contextmanager
def _received() -> Iterator[tuple[Any, Path]]:
    """Yield what `dagship.deploy.dags.in_pod` has sent: its header, and a folder of its files."""
    header = json.loads(sys.stdin.buffer.readline())
    with _scratch() as root:
        sources.unpack(sys.stdin.buffer, root)
        yield header, root
