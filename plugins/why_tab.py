"""A Why tab on DAGs, runs and tasks, with the diagnoses of `dagship why`."""

from dagship.runtime.why_plugin import WhyTab  # noqa: F401
