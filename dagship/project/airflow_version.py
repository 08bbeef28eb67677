"""Which Airflow an image holds."""

import re
from dataclasses import dataclass

TESTED = "3.3"
SUPPORTED = ("3.0", "3.1", "3.2", TESTED, "3.4")
# Astro Runtime 3.1-5 holds Airflow 3.1. The older tags, 4.0.0 to 13.x.y, hold Airflow 2.
_RUNTIME = re.compile(r"runtime:(\d+\.\d+)-\d")
_ASTRONOMER = re.compile(r"(?:astro\S*|azurecr\.io)[/-]runtime:\d+\.\d+[.-]\d")
_OFFICIAL = re.compile(
    r"(?:(?:apache/|bitnami\w*/|puckel/docker-)airflow:(?:slim-)?|composer-[\d.]+-airflow-)"
    r"(\d(?:\.\d+){0,2}(?:(?:a|b|rc)\d+\b)?)(?!\d)"
)
# Elsewhere a tag may be the team's own number. One below 2.2 usually is.
_MIRRORED = re.compile(r"/airflow:(?:slim-)?(?!2\.[01]\b)([23]\.\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class AirflowVersion:
    """A minor version such as 3.3, or one release such as 3.3.2 or 3.4.0b2."""

    number: str
    is_astro_runtime: bool = False

    def __str__(self) -> str:
        return self.number

    @property
    def minor(self) -> str:
        return ".".join(self.number.split(".")[:2])

    @property
    def requirement(self) -> str:
        patches = ".*" if self.number.replace(".", "").isdecimal() else ""  # not of a pre-release
        return f"apache-airflow=={self.number}{patches}"


def of_image(image: str) -> AirflowVersion | None:
    """Return the Airflow that an image's name shows, or None if it shows none."""
    if match := _RUNTIME.search(image):
        return AirflowVersion(match[1], is_astro_runtime=True)
    if _ASTRONOMER.search(image):
        return AirflowVersion("2", is_astro_runtime=True)
    match = _OFFICIAL.search(image) or _MIRRORED.search(image)
    return AirflowVersion(match[1]) if match else None


def is_mirrored(image: str) -> bool:
    """Whether an image of Airflow lies outside the repositories of its known publishers."""
    return not (_OFFICIAL.search(image) or _ASTRONOMER.search(image))
