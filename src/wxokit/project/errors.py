"""Mistakes in a project or a command. They reach the user as a message, never as a traceback."""

from collections.abc import Iterable

from wxokit.runtime.errors import closest


class ProjectError(Exception):
    """Says what is wrong, where, and what to do."""


class UsageError(ProjectError):
    """The command was called wrongly."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that leads from an unknown name to the right one."""
    known = sorted(choices)
    if meant := closest(name, known):
        return f"Did you mean {meant}?"
    return f"The choices are {', '.join(known[:30])}." if known else "There are none."
