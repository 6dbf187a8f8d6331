"""The node for a reference that may be met many times over."""

from typing import Any

from .node import Node
from .objects import Object
from .outcomes import Failed, Outcome, Run


class Recursive(Node):
    """A reference that mends each value once, however many ways lead to it.

    From inside the schema itself, `target` is set when that has been compiled.
    """

    exact: frozenset[type] = frozenset()
    wanted = "the same shape as the value that holds it"
    takes_text = False
    target = Node()

    @classmethod
    def to(cls, target: Node) -> "Recursive":
        made = cls()
        made.target, made.exact, made.wanted, made.takes_text = target, target.exact, target.wanted, target.takes_text
        return made

    def tags(self) -> dict[str, str]:
        return self.target.tags() if type(self.target) is Object else {}

    def lacks(self, value: dict[Any, Any]) -> bool:
        return type(self.target) is Object and self.target.lacks(value)

    def mend(self, value: Any, run: Run) -> Outcome:
        key = id(self), id(value)
        if key not in run.mended:
            # Meeting the same value again before it is settled would never end. Holding it keeps its id taken.
            run.mended[key] = value, Failed(f"Send {self.target.wanted}", value)
            run.mended[key] = value, self.target.mend(value, run)
        return run.mended[key][1]
