"""A task that segfaults fails at once and leaves its stack. Each task logs its memory and CPU."""

from dagship.runtime.crashes import CrashStacks  # noqa: F401
