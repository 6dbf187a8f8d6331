"""Checks that agents, connections, toolkits and knowledge bases have in common."""

import os
import re
from collections.abc import Collection, Iterable

from . import edits
from .nodes import Node
from .shapes import non_text_key

MAX_NAME = 255


def check_version(root: Node) -> None:
    if root["spec_version"]:
        return
    fix = None
    if "spec_version" not in root and not any("version" in str(key) and "spec" in str(key) for key in root.value):
        first = next((node for _, node in root.items()), None)
        fix = None if first is None else edits.insert_before(first, "spec_version", "v1", "add spec_version")
    root["spec_version"].refuse("missing-key", "The file has no `spec_version`.", "Add `spec_version: v1`.", fix=fix)


def refuse_blanks(node: Node, keys: Iterable[str]) -> None:
    for key in keys:
        if key in node and node[key].text.isspace():
            node[key].refuse("empty-value", f"`{key}` holds only spaces.", "Give it a value.")


def refuse_odd_keys(node: Node) -> Collection[object]:
    """For a model that IBM builds with `**`, which takes no key that is not text, nor one named `self`."""
    odd = [key for key in node.value if type(key) is not str or key == "self"]
    for key in odd:
        if key == "self":
            node[key].refuse("wrong-value", "IBM's CLI fails on a key named `self`.", "Remove it.", on_key=True)
        else:
            non_text_key(node[key])
    return odd


def check_identity(root: Node, what: str) -> None:
    name, description = root["name"], root["description"]
    if name.value == "":
        name.report("empty-value", f"The {what} has an empty name.", "Name it.")
    elif len(name.text) > MAX_NAME:
        name.report("name-style", f"This name is longer than {MAX_NAME} characters.", "Shorten it.")
    elif what == "agent" and name.text.strip() and not re.fullmatch(r"[\w-]+", name.text, re.ASCII):
        remedy = "Use letters, digits and underscores, and put the readable name in `display_name`."
        name.report("name-style", "IBM's docs allow no spaces or special characters in an agent's name.", remedy)
    if description.value == "" or (what == "knowledge base" and description.value is None):
        problem = f"The {what} has no description, and agents choose it by that."
        description.report("missing-description", problem, "Say what it is for.", at_most="warning")


def check_path(node: Node, what: str) -> None:
    """IBM's CLI reads paths from the file's own folder."""
    if node.text and not os.path.exists(os.path.join(node.file.path.parent, node.text.replace("\\", "/"))):
        remedy = "Write its path from the folder of this file."
        node.report("missing-file", f"There is no {what} `{node.text[:200]}`.", remedy)
