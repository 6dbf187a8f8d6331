"""What a scenario says, whichever kind of file it was read from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]

#: How the platform names the tool that hands a task to a collaborator.
HAND_OFF = "chat_with_collaborator_"
STEP_LIMIT = 30
#: As an argument's expected value, it matches anything.
ANYTHING = "<IGNORE>"


@dataclass(frozen=True)
class Step:
    """One call. `expect` holds only the checks that the file makes. `where` is its file and line.

    In a turn, it is also what a model's call is compared with. `rules` maps an argument's path to `ignore`,
    `optional` or `fuzzy`, and `after` holds the places in the turn of the calls that must come first.
    """

    where: str
    tool: str
    arguments: Json = field(default_factory=dict)
    context: Json = field(default_factory=dict)
    expect: Json = field(default_factory=dict)
    is_partial: bool = False
    rules: dict[str, str] = field(default_factory=dict)
    after: frozenset[int] = frozenset()

    @property
    def must_complete(self) -> bool:
        return self.expect.get("status", "completed") == "completed" and "error" not in self.expect


@dataclass(frozen=True)
class Turn:
    """A user's message and what must come of it. `script` and `say` are what the scripted model does and answers.

    With a `story`, a model that plays the user may add up to `replies` messages.
    """

    where: str
    user: str
    calls: tuple[Step, ...] = ()
    script: tuple[Step, ...] = ()
    say: str | None = None
    answer: dict[str, list[str]] = field(default_factory=dict)
    events: tuple[Json, ...] = ()
    forbid_events: tuple[Json, ...] = ()
    story: str = ""
    replies: int = 0


@dataclass(frozen=True)
class Stub:
    """An answer to a `connection`'s requests, or a `fault` in a `tool`'s. `request` is a pattern of `METHOD /path`."""

    where: str
    connection: str | None = None
    tool: str | None = None
    request: str = "*"
    times: int | None = None
    fault: str | None = None
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    """It has `calls`, which go straight to the tools, or else an `agent` and `turns`."""

    path: Path
    calls: tuple[Step, ...] = ()
    agent: str = ""
    turns: tuple[Turn, ...] = ()
    context: Json = field(default_factory=dict)
    allow: tuple[Step, ...] = ()
    forbid: tuple[Step, ...] = ()
    max_calls: int | None = None
    max_steps: int = STEP_LIMIT
    stubs: tuple[Stub, ...] = ()
    network: bool = False
    #: What the file asks for that is not checked.
    notes: tuple[str, ...] = ()

    def expected(self) -> Iterator[Step]:
        yield from self.calls
        for turn in self.turns:
            yield from turn.calls

    def tools_named(self) -> list[tuple[str, str]]:
        """Each tool that it names, and where."""
        scripted = [step for turn in self.turns for step in turn.script]
        named = [(step.tool, step.where) for step in (*self.expected(), *scripted, *self.allow, *self.forbid)]
        return list(dict.fromkeys([*named, *((stub.tool, stub.where) for stub in self.stubs if stub.tool)]))
