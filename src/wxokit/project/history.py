"""Where the commands that run in a project keep its events."""

import os

from .config import Project


def trace_setting(project: Project) -> str:
    """`WXOKIT_TRACE`, or else the project's own file."""
    return os.environ.get("WXOKIT_TRACE", "").strip() or str(project.state / "trace.jsonl")
