"""The errors that tools raise."""

from collections.abc import Iterable


class ToolError(Exception):
    """A failure whose message is written for the model: what went wrong, and what to do about it."""


class DefinitionError(TypeError):
    """A tool is written in a way that the platform would show or call wrongly."""


def closest(name: str, choices: Iterable[str]) -> str | None:
    """The choice that `name` is probably a misspelling of."""
    from difflib import get_close_matches

    folded = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(name[:100].lower(), folded, n=1, cutoff=0.5)
    return folded[matches[0]] if matches else None
