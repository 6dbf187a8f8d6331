"""Fixes for YAML and JSON, as edits of the text, so that comments, layout and line ends stay.

Each gives None where the edit could not be made cleanly, such as in text that an alias repeats.
"""

import json
import re

from .findings import Edit, Fix
from .nodes import Node

_is_plain = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z_](?:[\w./:-]*\w)?").fullmatch


def spelled(node: Node, text: str, like: str = "") -> str:
    """Text as this file would write it, in the quotes that `like` has."""
    if not node.file.is_json and not like.startswith('"') and _is_plain(text):
        return f"'{text}'" if like.startswith("'") else text
    return json.dumps(text, ensure_ascii=False)


def _is_editable(node: Node, written: str) -> bool:
    return not node.place.shared and not written.startswith(("&", "!", "*", "|", ">")) and "\n" not in written


def rewrite(node: Node, written: str, title: str, *, safe: bool) -> Fix | None:
    return Fix(title, (Edit(*node.place.value, written),), safe) if _is_editable(node, node.written) else None


def replace(node: Node, text: str, *, safe: bool) -> Fix | None:
    return rewrite(node, spelled(node, text, node.written), f"write {text}", safe=safe)


def quote(node: Node) -> Fix | None:
    return rewrite(node, json.dumps(node.written), "put it in quotes", safe=True) if node.written else None


def enlist(node: Node) -> Fix | None:
    """One text as a list of one. With a comma, it may have been meant as several."""
    if not node.text.strip() or "," in node.text or node.text.startswith(("-", "[")):
        return None
    return rewrite(node, f"[{spelled(node, node.text, node.written)}]", "make it a list", safe=True)


def rename(node: Node, key: str, *, safe: bool) -> Fix | None:
    span = node.place.key
    if span is None or not _is_editable(node, written := node.file.text[slice(*span)]):
        return None
    return Fix(f"write {key}", (Edit(*span, spelled(node, key, written)),), safe)


def insert_before(node: Node, key: str, text: str, title: str) -> Fix | None:
    """A new key, ahead of one that exists."""
    file, place = node.file, node.place
    if place.key is None or place.shared:
        return None
    start = place.key[0]
    margin = file.text[file.line_starts[file.line_of(start) - 1] : start][-500:]
    if place.flow:
        gap = "," + (" " if margin.strip() else file.newline + margin)
    elif margin.strip(" -"):
        return None
    else:
        gap = file.newline + " " * len(margin)
    return Fix(title, (Edit(start, start, f"{spelled(node, key)}: {spelled(node, text)}{gap}"),), True)


def remove_item(node: Node, previous: Node) -> Fix | None:
    """An item that is not its list's first. One with a comment beside it is left to its author."""
    text, (start, end), before = node.file.text, node.place.value, previous.place.value[1]
    if not _is_editable(node, node.written) or before > start:
        return None
    if node.place.flow:
        edit = Edit(before, end, "") if text[before:start].strip() == "," else None
    else:
        line = node.file.line_of(start)
        first, last = node.file.line_span(line)
        is_alone = text[first:start].strip() == "-" and not text[end:last].strip()
        edit = Edit(node.file.line_span(line - 1)[1], last, "") if is_alone else None
    return Fix("remove it", (edit,), True) if edit else None
