"""Checks on each key and text of an agent, connection, toolkit or knowledge base, whatever it stands for."""

from wxokit.project.syntax import pasted

from . import edits, secrets
from .nodes import Node


def check_texts(root: Node) -> None:
    for route, text, is_key in root.file.document.texts():
        node = Node(root.file, route, text)
        if not is_key:
            check_secret(node, route[-1] if type(route[-1]) is str else "")
        if found := pasted(text, route[-1]):
            _report_pasted(node, *found, is_key=is_key)


def check_secret(node: Node, name: str) -> None:
    if severity := node.file.secrets.judge(name, node.text):
        problem = f"{node.label} holds what looks like a secret."
        node.report("hard-coded-secret", problem, secrets.REMEDY, at_most=severity, on_key=True)


def _report_pasted(node: Node, clean: str, problem: str, *, is_key: bool) -> None:
    # The title of a fix would show a value, which may be a secret.
    fix = edits.rename(node, clean, safe=False) if is_key else edits.replace(node, clean, safe=False)
    fix = fix and fix._replace(title="remove them")
    node.report("pasted-character", problem, "Type it again.", fix=fix, on_key=is_key)
