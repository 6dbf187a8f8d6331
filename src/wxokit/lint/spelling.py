"""What a wrong key or name was probably meant to be."""

import re
from collections.abc import Iterable
from functools import lru_cache

# Other frameworks' words for IBM's keys, which no measure of spelling would find.
_SYNONYMS = {
    "llm": "model model_id model_name llm_model",
    "instructions": "prompt system_prompt system_message system",
    "collaborators": "agents sub_agents subagents collaborator_agents child_agents delegates handoffs",
    "knowledge_base": "knowledge knowledge_sources kb",
    "agent_pre_invoke": "pre_invoke pre",
    "agent_post_invoke": "post_invoke post",
    "plugin_name": "name",
    "plugin_id": "id",
    "url": "server_url endpoint",
    "server_url": "url base_url",
    "api_url": "url endpoint",
    "connections": "app_id app_ids",
    "environment": "env",
    "documents": "files docs",
    "condition": "when if",
    "action": "then",
}
_ADVICE = {
    "title": "Did you mean `display_name`? If not, remove it.",
    "credentials": "Remove it. Credentials are set apart, with `orchestrate connections set-credentials`.",
    "env": "Put these variables in a key_value connection, and list that under `connections`.",
    "headers": "Put the credentials in a connection, and list that under `connections`.",
}


def folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def nearest(name: str, choices: Iterable[str], cutoff: float = 0.8) -> str | None:
    from difflib import get_close_matches

    known = {folded(choice): choice for choice in choices}
    return next((known[each] for each in get_close_matches(folded(name[:200]), known, 1, cutoff) if each), None)


@lru_cache(maxsize=1024)
def meant_key(key: str, fields: tuple[str, ...], given: frozenset[str]) -> tuple[str | None, str]:
    """The field that a key stands for, if one is plain, and otherwise what to do. `given` are the fields in use."""
    synonym = next((field for field, words in _SYNONYMS.items() if field in fields and key in words.split()), None)
    guess = nearest(key, fields, 0.65)
    # `config` is not a slip for `llm_config`.
    is_slip = guess and abs(len(folded(guess)) - len(folded(key))) < 3 and nearest(key, [guess], 0.75)
    meant = synonym or (guess if is_slip else None)
    advice = f"Did you mean `{guess}`? If not, remove it." if guess and guess not in given else "Remove it."
    return meant, _ADVICE.get(key, advice)
