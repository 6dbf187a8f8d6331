"""The agent's token: it opens the public operations, and nothing else."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from urllib.parse import unquote_to_bytes

from starlette.types import Scope

from wxokit.runtime.connections import Environment, environment
from wxokit.runtime.incoming import is_token
from wxokit.runtime.secrets import spellings
from wxokit.timeline.people import AGENT_VARIABLE, MAKE_A_TOKEN, SHORTEST_TOKEN, listed_tokens


class Access:
    def __init__(self, token: str | Iterable[str | None] | None) -> None:
        given = [token] if isinstance(token, str | bytes) else list(filter(None, token or ()))
        if not all(isinstance(each, str) for each in given):
            raise TypeError("The agent's token must be text, or a list of texts.")
        self._given = None if token is None else _encoded(map(str, given))

    def tokens(self) -> tuple[bytes, ...]:
        return _from_environment(environment()) if self._given is None else self._given

    def warnings(self) -> list[str]:
        if self._given is None and any(b"," in token for token in self.tokens()):
            return [
                f"{AGENT_VARIABLE} has a part of under {SHORTEST_TOKEN} characters, so it is read as one token, commas "
                "and all. To take a short token beside its successor, give `expose` both in `token=`."
            ]
        is_short = any(len(token) < SHORTEST_TOKEN for token in self.tokens())
        return [f"An agent's token of under {SHORTEST_TOKEN} characters can be guessed. {MAKE_A_TOKEN}"] * is_short


def presented(
    tokens: tuple[bytes, ...], headers: Iterable[tuple[bytes, bytes]], names: Collection[bytes] | None
) -> bool:
    """Whether one of these headers, or with None any, holds one of the tokens. The comparison takes constant time."""
    return sum(is_token(value, tokens) for name, value in headers if names is None or name in names) > 0


def presented_anywhere(tokens: tuple[bytes, ...], scope: Scope) -> bool:
    """A private route may read its credential from any header, or from the query."""
    values = [unquote_to_bytes(pair.partition(b"=")[2]) for pair in scope["query_string"].split(b"&")]
    return presented(tokens, [*scope["headers"], *((b"", value) for value in values)], None)


@lru_cache(maxsize=8)
def spellings_of(tokens: tuple[bytes, ...]) -> frozenset[str]:
    """The tokens as a redactor looks for them."""
    return frozenset(spelling for token in tokens for spelling in spellings(token.decode()))


def _encoded(tokens: Iterable[str]) -> tuple[bytes, ...]:
    # A token that is read from a file often ends in a new line, which no header can.
    return tuple(token.strip().encode() for token in tokens if token.strip())


@lru_cache(maxsize=1)
def _from_environment(now: Environment) -> tuple[bytes, ...]:
    return _encoded(listed_tokens(now.variables.get(AGENT_VARIABLE, "")))
