"""Reads a file, and hands each YAML or JSON document to the checks for its kind."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import PurePosixPath

from wxokit.project.adk_documents import Unreadable
from wxokit.project.adk_json import parse_adk_json
from wxokit.project.adk_yaml import parse_adk_yaml
from wxokit.project.documents import MAX_FILE_BYTES, MAX_SPEC_BYTES
from wxokit.project.kinds import Kind, classify, may_be_adk_file, outline
from wxokit.project.tool_specs import BUILT_KEY, SPEC_VERSION

from .agents import check_agent
from .connections import check_connection
from .files import Definition, File, Spot
from .findings import Edit, Fix
from .knowledge_bases import check_knowledge_base
from .names import ANY
from .nodes import Node
from .scenarios import tools_in_test_case
from .texts import check_texts
from .toolkits import check_toolkit

SUFFIXES = (".yaml", ".yml", ".json")
BOM = "\ufeff"

_CHECKS = {
    "agent": check_agent,
    "connection": check_connection,
    "toolkit": check_toolkit,
    "knowledge_base": check_knowledge_base,
}
_FOLDERS = ("agents", "connections", "toolkits", "knowledge_base", "knowledge_bases", "openapi")


def read(file: File, limit: int = MAX_SPEC_BYTES) -> bytes | None:
    """Its bytes, up to one past the limit. Nothing for what is not a file, such as a pipe, which would block."""
    try:
        status = os.stat(file.location)
        if not stat.S_ISREG(status.st_mode) and not file.local.endswith("/"):
            return None
        with open(file.location, "rb") as opened:
            return opened.read(min(limit, status.st_size) + 1)
    except OSError as error:
        file.add((0, 0), "unreadable-file", f"This cannot be read: {error.strerror}.", "Mend it, or exclude it.")
        return None


def decode(file: File, data: bytes) -> int | None:
    """Give the file its text, and return where the first byte that is not UTF-8 stands, if there is one."""
    file.text = data.decode("utf-8-sig", "replace")
    is_exact = "\ufffd" not in file.text or file.text.encode() == data.removeprefix(BOM.encode())
    file.data = data if is_exact else None
    return None if is_exact else file.text.index("\ufffd")


def report_encoding(file: File, offset: int, *, refuses: bool = False) -> None:
    problem = "This is not UTF-8 text, so its accents are read by guesswork."
    file.add((offset, offset + 1), "not-utf8", problem, "Save the file again with the UTF-8 encoding.", refuses=refuses)


def report_size(file: File, limit: int) -> None:
    file.text = ""
    file.add((0, 0), "unreadable-file", f"This is larger than {limit // 10**6} MB.", "Split it, or exclude it.")


class Documents:
    """`covered` collects the tools that IBM's evaluation cases call."""

    def __init__(self) -> None:
        self.covered: set[str] = set()

    def check(self, file: File, data: bytes) -> Kind | None:
        folder = file.folder_name
        # In UTF-16, every other byte of a key is zero.
        plain = data[:MAX_FILE_BYTES].replace(b"\0", b"")
        limit = MAX_SPEC_BYTES if len(data) > MAX_FILE_BYTES and re.search(SPEC_VERSION, data) else MAX_FILE_BYTES
        if len(data) > limit:
            kind = classify(outline(plain[:100_000].decode(errors="replace"), is_json=file.is_json), folder)
            if kind in _CHECKS or limit == MAX_SPEC_BYTES or (folder in _FOLDERS and not file.is_json):
                report_size(file, limit)
            return kind
        if folder in _FOLDERS and not file.is_json and not plain.removeprefix(BOM.encode()).strip():
            file.add((0, 0), "empty-value", "The file is empty.", "Fill it in, or delete it.", refuses=True)
        if (len(data) <= MAX_FILE_BYTES and not may_be_adk_file(plain)) or BUILT_KEY.encode() in plain[:100]:
            return None
        bad_byte = decode(file, data)
        if bad_byte is not None and b"\0" in data:
            file.text = ""
            return self._salvage(file, plain.decode(errors="ignore"), None)
        keys = outline(file.text, is_json=False) if len(data) > 20_000 and not file.is_json else {}
        if keys and not classify(keys, folder):
            return None
        file.parse = parse_adk_json if file.is_json else parse_adk_yaml
        try:
            document = file.document
        except Unreadable as error:
            return self._salvage(file, file.text, error)
        kind = (
            classify(document.data, folder)
            or (document.surplus and classify(outline(file.text, is_json=False)))
            or None
        )
        root = Node(file, (), document.data)
        if kind == "flow":
            file.definitions += _flow(root)
        elif kind == "custom_agent":
            root["name"].define("agent")
        elif kind == "test_case":
            self.covered.update(tools_in_test_case(root))
        elif kind:
            _check_form(file, bad_byte)
            _check_content(root, kind)
        del file.document
        return kind

    def _salvage(self, file: File, text: str, error: Unreadable | None) -> Kind | None:
        """Report a file that cannot be parsed, and still define its name, so that what uses it is not blamed."""
        keys = outline(text, is_json=file.is_json)
        kind = classify(keys, file.folder_name)
        if kind not in (*_CHECKS, "openapi"):
            return None
        if error is None:
            report_encoding(file, 0)
        else:
            start = min(error.offset, max(len(text.rstrip()) - 1, 0))
            rule = "unreadable-file" if error.by_limit else "syntax-error"
            file.add((start, start + 1), rule, f"{error.problem}.", error.remedy, refuses=not error.by_limit)
        name = ANY if kind == "openapi" else keys.get("app_id" if kind == "connection" else "name") or ANY
        file.definitions.append(Definition("tool" if kind == "openapi" else str(kind), name, Spot(file, (0, 0)), False))
        return kind


def _flow(root: Node) -> Iterator[Definition]:
    """A flow's JSON, or Langflow's, whose name IBM's CLI mends."""
    name = root["spec"]["name"].text or root["name"].text
    return (Definition("tool", each, root, False) for each in {name, re.sub(r"\W", "_", name)} if each)


def _check_form(file: File, bad_byte: int | None) -> None:
    document = file.document
    if bad_byte is not None:
        report_encoding(file, bad_byte)
    if not file.local.endswith(SUFFIXES):
        suffix = PurePosixPath(file.local).suffix
        file.add(
            (0, 0),
            "invalid-name",
            f"IBM's CLI does not know the suffix {suffix}.",
            f"Use {suffix.lower()}.",
            refuses=True,
        )
    if file.is_json and file.data and file.data.startswith(BOM.encode()):
        problem = "The file starts with a byte order mark (BOM), which IBM's CLI refuses in JSON."
        fix: Fix | None = Fix("remove the byte order mark", (Edit(-1, 0, ""),), True)
        file.add((0, 0), "syntax-error", problem, "Save it as UTF-8 without one.", refuses=True, fix=fix)
    if (start := document.surplus) is not None:
        end = file.line_span(file.line_of(start))[1]
        is_empty = re.fullmatch(r"---(?:\s|#.*+)*+", file.text[start:]) is not None
        line_before = file.line_span(file.line_of(start) - 1)[1]
        is_bare = is_empty and not file.text[start + 3 : end].strip()
        fix = Fix("remove the separator", (Edit(line_before, end, ""),), True) if is_bare else None
        remedy = "Remove it." if is_empty else "Give each document a file of its own."
        problem = "This `---` starts a second YAML document, and IBM's CLI reads only files that hold one."
        file.add((start, min(start + 3, end)), "syntax-error", problem, remedy, refuses=True, fix=fix)
    for key, span, differs in document.repeats:
        problem = f"`{key}` is given twice" + (", and the first is dropped." if differs else ".")
        file.add(span, "duplicate-key", problem, "Keep one.", at_most="error" if differs else "warning")


def _check_content(root: Node, kind: Kind) -> None:
    if type(root.value) is list:
        root.refuse(
            "wrong-type", "The file holds a list, and IBM's CLI reads one item.", "Give each a file of its own."
        )
    if type(root.value) is not dict:
        return
    if kind == "openapi":
        from .openapi import check_spec

        check_spec(root)
    else:
        _CHECKS[kind](root)
        if root.file.chosen:
            check_texts(root)
