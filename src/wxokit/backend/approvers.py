"""`Approver`: an operation that takes one is opened by a person's own token, and never by the agent's."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Security
from fastapi.security import APIKeyHeader

from wxokit.timeline.people import APPROVERS_VARIABLE, AccessError, People

HEADER = "X-Approver-Token"
#: Where in a request's scope `expose` leaves the person whom it has let in.
PERSON = "wxokit.person"
_token = APIKeyHeader(name=HEADER, scheme_name="ApproverToken", auto_error=False)


@dataclass(frozen=True)
class Person:
    name: str


def identify(token: str | bytes, agent_tokens: Iterable[bytes] = ()) -> Person:
    """Whose token this is. Raises `HTTPException` if it is nobody's."""
    try:
        people = _people(os.environ.get(APPROVERS_VARIABLE, ""), tuple(agent_tokens))
    except AccessError as error:
        raise HTTPException(503, f"This backend's approvers are set up wrongly. {error}") from None
    if token and people.is_barred(token):
        raise HTTPException(403, "Only a person can decide, with their own approver token. The agent's never can.")
    if name := people.name_of(token):
        return Person(name)
    if not people.tokens():
        raise HTTPException(503, f"This backend has no approvers. Set {APPROVERS_VARIABLE}.")
    raise HTTPException(
        401, f"The approver's token is missing or wrong. It goes in {HEADER}, from their own connection."
    )


@lru_cache(maxsize=8)
def _people(setting: str, barred: tuple[bytes, ...]) -> People:
    return People(barred=barred)


async def _approver(request: Request, token: Annotated[str | None, Security(_token)]) -> Person:
    return request.scope.get(PERSON) or identify(token or "")


Approver = Annotated[Person, Depends(_approver)]


def needs_person(dependant: Any) -> bool:
    return dependant.call is _approver or any(map(needs_person, dependant.dependencies))
