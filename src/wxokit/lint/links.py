"""Checks that each name which a file uses is defined, once, and is the kind of thing that is meant."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from wxokit.project.ignores import IGNORED
from wxokit.runtime.connections import sanitize

from . import edits
from .files import RUN_LOCALLY, Definition, File, Reference
from .findings import Fix, Severity
from .names import ANY, Names, Tool, home
from .nodes import Node
from .spelling import nearest
from .toolkits import Toolkit

# For each kind of name: the rule, what it is called, and its key in `[lint.external]`.
_KINDS = {
    "tool": ("unknown-tool", "tool", "tools"),
    "toolkit": ("unknown-tool", "toolkit", "toolkits"),
    "agent": ("unknown-collaborator", "agent", "agents"),
    "knowledge_base": ("unknown-knowledge-base", "knowledge base", "knowledge_bases"),
    "connection": ("unknown-connection", "connection", "connections"),
}
# The platform's own.
_BUILT_IN = {"tool": re.compile(r"i__.*|.*_intrinsic_tool__"), "toolkit": re.compile("scheduling_tools")}


class Links:
    """`from_scripts` gives what `orchestrate` commands create, and `ignored` what the files that git ignores define.

    They are read only if a name is otherwise unknown.
    """

    def __init__(
        self,
        names: Names,
        from_scripts: Callable[[], Iterable[Definition]],
        ignored: Callable[[], Iterable[Definition]],
    ) -> None:
        self._names = names
        self._ignored = cache(lambda: Names(ignored()))
        self._in_toolkits = cache(self._full_names)
        self._from_scripts: Callable[[], Iterable[Definition]] | None = from_scripts

    def check(self, reference: Reference) -> None:
        kind, name, subject, expects = reference
        if kind == "tool" and re.search("[:/]", name) and not self._is_outside(kind, name, subject.file):
            self._check_toolkit_tool(reference)
        elif (found := self._find(reference)) and expects and kind != "agent" and found.detail is not None:
            (_check_connection if kind == "connection" else _check_plugin)(reference, found)

    def _is_outside(self, kind: str, name: str, file: File) -> bool:
        return bool(kind in _BUILT_IN and _BUILT_IN[kind].fullmatch(name)) or file.scope.settings.is_external(
            kind, name
        )

    def _find(self, reference: Reference) -> Definition | None:
        kind, name, subject, _ = reference
        file = subject.file
        # A scenario runs its agent here, so one in the tenant is of no use to it.
        is_run = kind == "agent" and reference.expects == RUN_LOCALLY
        if (found := self._names.find(kind, name, file)) or (not is_run and self._is_outside(kind, name, file)):
            return found
        if self._from_scripts:
            self._names.add(self._from_scripts())
            self._from_scripts = None
            return self._find(reference)
        rule, what, key = _KINDS[kind]
        rule = "unknown-agent" if is_run else rule
        outside = f"If it lives only in the tenant, list it in `{key}` under [lint.external] in wxokit.toml."
        if hidden := self._ignored().find(kind, name, file):
            problem = f"The {what} `{name}` is only in {hidden.subject.file.shown}, {IGNORED}."
            subject.report(rule, problem, "Take that file out of .gitignore." + f" {outside}" * (not is_run))
            return None
        if other := self._names.respelled(kind, name, file):
            problem = f"There is no {what} `{name}`, and {other.subject.file.shown} defines `{other.name}`."
            # A tool's name never has a dash. Another kind's may be that of something else in the tenant.
            fix = _replaced(reference, other.name, safe=kind == "tool" and "-" in name)
            subject.report("name-spelling", problem, f"Did you mean `{other.name}`?", fix=fix)
            return None
        meant = (kind == "tool" and self._in_toolkits(home(file)).get(name)) or self._names.closest(kind, name, file)
        remedy = f"Did you mean `{meant}`? " if meant else ""
        remedy += "A scenario can run only an agent whose file is in the project." if is_run else outside
        subject.report(
            rule,
            f"Nothing here defines the {what} `{name[:200]}`.",
            remedy,
            at_most="error" if is_run else self._certainty(kind, file),
        )
        return None

    def _full_names(self, place: str) -> dict[str, str]:
        """Each toolkit's tools, by the short names that people write in their place."""
        toolkits = [each for each in self._names.all_at_home("toolkit", place) if isinstance(each.detail, Toolkit)]
        return {tool: f"{each.name}:{tool}" for each in toolkits for tool in each.detail.tools or ()}

    def _certainty(self, kind: str, file: File) -> Severity:
        """Code may compute the name. Connections and toolkits are often made by hand, and not from files."""
        is_made_by_hand = kind in ("connection", "toolkit") and not self._names.has_any(kind, file)
        is_made_by_hand |= kind == "toolkit" and not file.scope.configured
        return "warning" if is_made_by_hand or self._names.at_home(kind, ANY, file) else "error"

    def _is_path(self, folder: str, rest: str, file: File) -> bool:
        if self._names.find("toolkit", folder, file):
            return False
        return (
            not re.fullmatch(r"[\w-]+/[\w-]+", f"{folder}/{rest}")
            or self._names.at_home("tool", rest, file) is not None
        )

    def _check_toolkit_tool(self, reference: Reference) -> None:
        toolkit, separator, tool = re.split("([:/])", reference.name, maxsplit=1)
        subject = reference.subject
        if separator == "/" and self._is_path(toolkit, tool, subject.file):
            subject.report("unknown-tool", f"`{reference.name}` is a path.", "List the tool by its name.")
            return
        if separator == "/":
            right = f"{toolkit}:{tool}"
            problem = "A toolkit's tool is named with a colon, so the import fails to find this one."
            subject.report(
                "toolkit-separator", problem, f"Write `{right}`.", fix=_replaced(reference, right, safe=True)
            )
            if self._is_outside("tool", right, subject.file):
                return
        found = self._find(Reference("toolkit", toolkit, subject))
        if found is None or not isinstance(found.detail, Toolkit):
            return
        if found.detail.is_python:
            self._find(Reference("tool", tool, subject))
        elif (known := found.detail.tools) is not None and tool not in known:
            problem = f"The toolkit `{toolkit}` has no tool `{tool}`, according to {found.detail.source}."
            meant = nearest(tool, known, 0.7)
            remedy = f"Did you mean `{meant}`?" if meant else f"Its tools are {', '.join(known[:20])}."
            subject.report("unknown-tool", problem, remedy)


def _replaced(reference: Reference, name: str, *, safe: bool) -> Fix | None:
    node = reference.subject
    return edits.replace(node, name, safe=safe) if isinstance(node, Node) and node.text == reference.name else None


def _check_connection(reference: Reference, found: Definition) -> None:
    for environment, types in found.detail.items():
        if types and types.isdisjoint(reference.expects):
            problem = (
                f"This needs a connection of type {' or '.join(reference.expects)}, "
                f"and in {environment} `{found.name}` is {max(types, key=len)}."
            )
            return reference.subject.report(
                "connection-mismatch", problem, f"Change this, or {found.subject.file.shown}."
            )
    return None


def _check_plugin(reference: Reference, found: Definition) -> None:
    if isinstance(found.detail, Tool) and found.detail.phase not in reference.expects:
        what = f"an {found.detail.phase} plug-in" if found.detail.phase else "a tool, and not a plug-in"
        problem = f"`{found.name}` is {what}, so the import refuses it under `{reference.expects[0]}`."
        reference.subject.report("wrong-plugin", problem, "Move it, or change the `kind` in its decorator.")


def check_duplicates(definitions: Iterable[Definition]) -> None:
    first: dict[tuple[str, str, str], Definition] = {}
    for each in definitions:
        if not each.sure:
            continue
        file, is_connection = each.subject.file, each.kind == "connection"
        name = sanitize(each.name) if is_connection else each.name
        other = first.setdefault((each.kind, name, home(file)), each)
        if other is each:
            continue
        # Of two files, only one may have been asked for.
        here, there = (each, other) if file.chosen else (other, each)
        where = "this file" if there.subject.file is here.subject.file else there.subject.file.shown
        if each.name != other.name:
            problem = f"`{here.name}` and `{there.name}`, in {where}, share the same variables inside a tool."
            here.subject.report("connection-clash", problem, "Rename one.")
        else:
            problem = f"The {_KINDS[each.kind][1]} `{each.name}` is defined in {where} too, and the later import wins."
            # With no settings, two files may be alternatives of which only one is imported.
            is_sure = file.scope.configured or other.subject.file is file
            here.subject.report("duplicate-name", problem, "Rename one.", at_most="error" if is_sure else "warning")
