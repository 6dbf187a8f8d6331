"""Checks on each key and text of an agent, connection, toolkit or knowledge base, whatever it stands for."""

import re
from typing import Any

from wxokit.project.adk_documents import Route
from wxokit.project.syntax import CURLY, UNSEEN

from . import edits, secrets
from .nodes import Node

# Prose may be a quotation. A name, a URL or a path has no space.
_is_in_curly_quotes = re.compile(rf"[{CURLY}][^\s{CURLY}]*[{CURLY}]").fullmatch


def check_texts(root: Node) -> None:
    pending: list[tuple[Any, Route]] = [(root.value, ())]
    seen = set()
    while pending:
        holder, route = pending.pop()
        for step, value in holder.items() if type(holder) is dict else enumerate(holder):
            if type(step) is str and not step.isascii():
                _check_pasted(Node(root.file, (*route, step), value), step, is_key=True)
            if type(value) in (dict, list) and id(value) not in seen:
                seen.add(id(value))
                pending.append((value, (*route, step)))
            elif type(value) is str:
                check_secret(node := Node(root.file, (*route, step), value), step if type(step) is str else "")
                if not value.isascii():
                    _check_pasted(node, value, is_key=False)


def check_secret(node: Node, name: str) -> None:
    if severity := node.file.secrets.judge(name, node.text):
        problem = f"{node.label} holds what looks like a secret."
        node.report("hard-coded-secret", problem, secrets.REMEDY, at_most=severity, on_key=True)


def _check_pasted(node: Node, text: str, *, is_key: bool) -> None:
    clean = text.strip(UNSEEN)
    if _is_in_curly_quotes(clean):
        clean, problem = clean[1:-1], "Curly quotes do not quote: they are sent as part of this text."
    elif clean != text and clean.split() == [clean]:
        stray = text[0] if text[0] in UNSEEN else text[-1]
        problem = f"This has the invisible character U+{ord(stray):04X} at its edge, which is sent as part of it."
    else:
        return
    # The title of a fix would show a value, which may be a secret.
    fix = edits.rename(node, clean, safe=False) if is_key else edits.replace(node, clean, safe=False)
    fix = fix and fix._replace(title="remove them")
    node.report("pasted-character", problem, "Type it again.", fix=fix, on_key=is_key)
