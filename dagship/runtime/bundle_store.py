"""Versions of dags/ and include/ in the bucket. A version is named by the hash of its files."""

import io
import os
import posixpath
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import psutil

from dagship.deploy import sources
from dagship.errors import CommandError
from dagship.project.dockerignore import DockerIgnore
from dagship.runtime.bundle_history import History
from dagship.runtime.object_store import SCHEMES, ObjectStore

CONNECTION_ID = "lake"
URL_VARIABLE = "DAG_BUNDLES_URL"
LARGE_ARCHIVE_BYTES = 50_000_000  # sets the deadline of a download, and is no limit


def bucket() -> ObjectStore:
    """Return the bundles' place. It is outside the lake, so that data's writers can't add code."""
    lake = os.environ["LAKE_URL"].rstrip("/")
    beside = posixpath.dirname(lake) if urlsplit(lake).path else lake
    url = os.environ.get(URL_VARIABLE, "").strip() or f"{beside}/dag-bundles"
    if not url.startswith(SCHEMES):
        raise CommandError(f"{URL_VARIABLE} is {url}; it must start with {' or '.join(SCHEMES)}")
    if _location(url).is_relative_to(_location(lake)):
        raise CommandError(
            f"the DAG bundles would lie in {url}, inside the lake. Set {URL_VARIABLE} in the "
            f"secret airflow-env to a place outside {lake} (`dagship docs deploy`)."
        )
    return ObjectStore(url, CONNECTION_ID)


class BundleStore:
    """The bucket as one image sees it."""

    def __init__(self, image_root: Path) -> None:
        self.image_root = image_root

    @cached_property
    def bucket(self) -> ObjectStore:
        return bucket()

    @cached_property
    def old_bucket(self) -> ObjectStore:
        """Where dagship once kept the versions. A run may still name one that lies only there."""
        return ObjectStore(f"{os.environ['LAKE_URL'].rstrip('/')}/_dag_bundles", CONNECTION_ID)

    @cached_property
    def volumes(self) -> list[str]:
        """The places such as include/data at which a volume or a secret is mounted."""
        inside = tuple(f"{self.image_root / top}/" for top in sources.BUNDLED)
        mounts = sorted(each.mountpoint for each in psutil.disk_partitions(all=True))
        return [os.path.relpath(one, self.image_root) for one in mounts if one.startswith(inside)]

    @cached_property
    def image_files(self) -> sources.Hashes:
        """The image's .dockerignore has no say here, since it may name what the Dockerfile made."""
        no_volumes = DockerIgnore("\n".join(self.volumes))
        return sources.hashes(self.image_root, sources.BUNDLED, no_volumes)

    @property
    def image_version(self) -> str:
        return sources.version(self.image_files)

    @cached_property
    def history(self) -> History:
        built_in = sources.hashes(self.image_root, sources.BUILT_IN)
        return History(sources.version(self.image_files | built_in), self.image_version)

    def upload(self, archive: bytes) -> str:
        """Store an archive of dags/ and include/, and return its version."""
        version = sources.version(sources.archived(archive))
        with _reaching(self.bucket):
            self.bucket.write(_key(version), archive)
        return version

    def upload_image(self) -> None:
        if self.image_version not in _versions(self.bucket, self.image_version):
            self.upload(sources.pack(self.image_root, self.image_files))

    def download(self, version: str, folder: Path) -> None:
        """Fill a folder with a version. The image's own version needs no bucket."""
        if version == self.image_version:
            archive = sources.pack(self.image_root, self.image_files)
            _image_mark(version).touch()
        else:
            archive = self.read(version)
        sources.unpack(io.BytesIO(archive), folder)
        self.link_the_rest(folder)

    def came_from_image(self, version: str) -> bool:
        """Return whether a download found this to be the image's version. It hashes no file."""
        return _image_mark(version).exists()

    def link_the_rest(self, folder: Path) -> None:
        """Let a path such as `dags/../dbt`, or a volume's, lead where it does in the image."""
        for path in self.image_root.iterdir():
            if path.name not in sources.BUNDLED and not (folder / path.name).exists():
                (folder / path.name).symlink_to(path)
        for name in self.volumes:
            if (link := folder / name).resolve().is_relative_to(folder.resolve()):
                link.parent.mkdir(parents=True, exist_ok=True)
                shutil.rmtree(link, ignore_errors=True)
                link.unlink(missing_ok=True)
                link.symlink_to(self.image_root / name)

    def only_in_old_bucket(self, versions: Iterable[str]) -> list[str]:
        return sorted((_versions(self.old_bucket) - _versions(self.bucket)).intersection(versions))

    def read(self, version: str) -> bytes:
        for place in (self.bucket, self.old_bucket):
            with _reaching(place), suppress(FileNotFoundError):
                archive = place.read(_key(version), LARGE_ARCHIVE_BYTES)
                if not _holds(archive, version):
                    raise CommandError(
                        f"{place.url}/{_key(version)} does not match its hash, and is not used. "
                        "It was damaged or changed after it was shipped."
                    )
                return archive
        raise CommandError(f"version {version} of the DAGs is not in {self.bucket.url}")


def _key(version: str) -> str:
    return f"{version}.tar.gz"


def _image_mark(version: str) -> Path:
    """This lies apart from the bundles, whose folder may be a volume that outlives the image."""
    return Path(tempfile.gettempdir(), f"dagship-image-{version}")


def _versions(place: ObjectStore, prefix: str = "") -> set[str]:
    with _reaching(place):
        return {key.removesuffix(_key("")) for key in place.find(prefix=prefix)}


def _holds(archive: bytes, version: str) -> bool:
    try:
        return sources.version(sources.archived(archive)) == version
    except (tarfile.TarError, EOFError, OSError, zlib.error):
        return False


def _location(url: str) -> PurePosixPath:
    """Return a URL's bucket and path. Azure's container may be followed by `@` and an account."""
    parts = urlsplit(url)
    return PurePosixPath(posixpath.normpath(f"{parts.netloc.partition('@')[0]}/{parts.path}"))


@contextmanager
def _reaching(place: ObjectStore) -> Iterator[None]:
    try:
        yield
    except CommandError:
        raise
    except Exception as error:  # The stores' libraries have no common error class.
        raise CommandError(f"can't use {place.url}: {type(error).__name__}: {error}") from error
