"""The scripted model: it makes the calls that it is given, and has no opinions."""

import json
import re
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from wxokit.project.scenario_parts import HAND_OFF

from .conversation import Reply, Request, Stopped
from .team import Member

Json = dict[str, Any]

LABEL = "script"
#: In `say`, a field of a result.
FIELD = re.compile(r"\$\{([^{}]+)\}")


class Script:
    """One turn. It hands off wherever a call needs that. Its answer is `say`, or else the results as it got them."""

    label = LABEL

    def __init__(self, leader: Member, calls: Iterable[tuple[str, Json]], say: str | None = None) -> None:
        self._leader = leader
        self._pending = deque(calls)
        self._say = say
        self._results: list[str] = []
        self._awaits_result = False
        self._count = 0

    def reply(self, messages: list[Json], member: Member | None) -> Reply:
        member = member or self._leader
        if self._awaits_result:
            self._results.append(messages[-1]["content"])
            self._awaits_result = False
        route = member.route(self._pending[0][0]) if self._pending else None
        if member is not self._leader and route is None:
            return Reply("\n".join(self._results))
        if not self._pending:
            return Reply("\n".join(self._results) if self._say is None else FIELD.sub(self._field, self._say))
        tool, arguments = self._pending[0]
        if helper := member.collaborators.get(route or ""):
            task = {"message": next(each["content"] for each in reversed(messages) if each["role"] == "user")}
            arguments = task | self._pending.popleft()[1] if tool == HAND_OFF + helper.agent.name else task
        else:
            self._pending.popleft()
            self._awaits_result = True
            arguments = member.tools[route].as_sent(arguments) if route else arguments
        self._count += 1
        return Reply(requests=(Request(f"call_{self._count}", route or tool, json.dumps(arguments)),))

    def _field(self, match: re.Match[str]) -> str:
        """From the latest result that has it."""
        for result in reversed(self._results):
            with suppress(ValueError, LookupError, TypeError):
                value = json.loads(result)
                for part in match[1].split("."):
                    value = value[int(part) if isinstance(value, list) else part]
                return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        raise Stopped(f"say: no result of this turn has the field {match[1]}.")
