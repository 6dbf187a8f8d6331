"""Why arguments were refused, in words that a model can act on."""

import json
from collections.abc import Sequence
from typing import Any

from ..errors import ToolError
from ..redaction import Redactor

ABSENT: Any = object()
MAX_PROBLEMS = 10


def join(path: str, key: object) -> str:
    """The path of a field or an item, such as `order.lines[0]`."""
    if key is None:
        return path
    if type(key) is int:
        return f"{path}[{key}]"
    name = str(key)[:100]
    return f"{path}.{name}" if path else name


class Problem:
    """What is wrong at one path. `meant` is the field that an unknown name is closest to."""

    def __init__(self, path: str, message: str, value: Any = ABSENT, meant: str | None = None) -> None:
        self.path = path
        self.message = message
        self.value = value
        self.meant = meant

    def describe(self, redactor: Redactor) -> str:
        subject = redactor.scrub(self.path) or "The input"
        if self.value is ABSENT:
            return f"{subject} {self.message}."
        shown = redactor.clean_at(self.path, self.value, text_limit=80, value_limit=300)
        return f"{subject} cannot be {json.dumps(shown, ensure_ascii=False)}. {self.message}."


class Refusal(ToolError, ValueError):
    """Arguments that have no reading, or more than one. Nothing was run."""

    # Out of `vars()`, which FastAPI would try to put into its answer when a field's validator raises this.
    __slots__ = ("problems",)

    def __init__(self, problems: Sequence[Problem], redactor: Redactor | None = None) -> None:
        self.problems = list(problems[:MAX_PROBLEMS])
        redactor = redactor or Redactor()
        super().__init__("\n".join(problem.describe(redactor) for problem in self.problems))
