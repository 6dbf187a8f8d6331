"""How a tool is declared: what IBM's CLI refuses, hides or mangles, and what the checklist asks."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property

from wxokit.project.errors import suggest
from wxokit.project.imports import STANDARD_LIBRARY
from wxokit.project.python_files import Declaration, dotted

from ..files import Definition
from ..findings import Severity
from ..names import ANY, Tool
from ..shapes import facts
from ..wording import is_vague, snake_case
from .module import Function, Module

_PHASES = {"AGENTPREINVOKE": "agent_pre_invoke", "AGENTPOSTINVOKE": "agent_post_invoke"}
_FIRST_SECTION = re.compile(r"\s*(?:(?:Args|Arguments|Parameters|Returns|Raises):\s*\n|:(?:param|returns?)\b)")
_FOREIGN_SECTION = re.compile(r"(?mi)^ *(argumentos|par[aáâ]metros): *$")
_is_simple = re.compile(r"(?:str|int|float|bool|[lL]ist|[dD]ict|Any|None|Optional|date(?:time)?|\W)*+").fullmatch


class Declared:
    """A function that `@tool` or `@observable_tool` decorates."""

    def __init__(self, module: Module, declaration: Declaration, function: Function) -> None:
        self.module, self.function, self.use = module, function, declaration.use
        self.is_plain = declaration.maker == "tool"
        self.options = {each.arg: each.value for each in getattr(self.use, "keywords", ())}
        self.name = module.text(self.options["name"]) if "name" in self.options else function.name
        self.docstring = ast.get_docstring(function) or ""

    def option(self, name: str) -> str:
        """An option's text, or the name of the enum's member that it is."""
        node = self.options.get(name)
        return "" if node is None else self.module.text(node) or dotted(node).rpartition(".")[2]

    @property
    def is_for_model(self) -> bool:
        """The platform calls plug-ins and join tools itself, with arguments of its own."""
        return self.option("kind").lower() in ("", "tool")

    @property
    def shows_signature(self) -> bool:
        return "input_schema" not in self.options and None not in self.options

    @cached_property
    def parameters(self) -> dict[ast.arg, ast.expr | None]:
        """Each named parameter, with its default."""
        given = self.function.args
        named = [*given.posonlyargs, *given.args]
        defaults = [*[None] * (len(named) - len(given.defaults)), *given.defaults]
        return dict(zip([*named, *given.kwonlyargs], [*defaults, *given.kw_defaults], strict=True))

    @cached_property
    def annotations(self) -> dict[ast.arg, str]:
        written = {each: each.annotation for each in self.parameters}
        return {each: (dotted(node) or ast.unparse(node).strip("'")) if node else "" for each, node in written.items()}

    @cached_property
    def inputs(self) -> dict[ast.arg, str]:
        """The parameters that the model fills, with their annotations."""
        return {each: text for each, text in self.annotations.items() if self.is_for_model and "AgentRun" not in text}


def check_file_name(module: Module, tools: list[Declared]) -> None:
    stem, spot = module.file.path.stem, module.at(tools[0].use)
    if not re.fullmatch(r"\w+", stem):
        remedy = "Rename the file, with only letters, digits and underscores."
        spot.report("invalid-name", f"IBM's CLI refuses a tool file named {stem}.py.", remedy, refuses=True)
    elif stem in STANDARD_LIBRARY or stem in ("requests", "yaml", "httpx", "pydantic", "click", "rich", "redis", "jwt"):
        problem = f"IBM's CLI imports the installed `{stem}` in place of this file, finds no tool, and exits 0."
        # A package root gives the module a longer name.
        at_most: Severity = "warning" if module.file.path.with_name("__init__.py").exists() else "error"
        spot.report("hidden-tool", problem, f"Rename the file, say to {stem}_tools.py.", at_most=at_most)


def check_tool(tool: Declared) -> None:
    module, function = tool.module, tool.function
    spot = module.at(tool.options.get("name", function))
    kind = tool.option("kind")
    display = tool.module.text(tool.options.get("display_name"))
    detail = Tool(
        _PHASES.get(kind, kind if kind in _PHASES.values() else ""), snake_case(display or ""), tool.is_for_model
    )
    module.file.definitions.append(Definition("tool", tool.name or ANY, spot, tool.name is not None, detail))
    if not module.file.chosen:
        return
    if tool.name and not re.fullmatch(r"\w+", tool.name):
        remedy = "Use only letters, digits and underscores. `display_name` takes anything."
        spot.report("invalid-name", f"IBM's CLI refuses the tool name `{tool.name}`.", remedy, refuses=True)
    outer = function.decorator_list[0] if tool.use in function.decorator_list[1:] else None
    if outer is not None:
        problem = "A decorator above the tool's own usually hides it: IBM's CLI then imports nothing, and exits 0."
        module.at(outer).report("hidden-tool", problem, "Put the tool's decorator first.")
    _check_options(tool)
    _check_description(tool)
    if tool.shows_signature:
        for parameter in _undescribed(tool):
            problem = f"The model is told nothing about `{parameter.arg}` but its name and type."
            module.at(parameter).report("undescribed-parameter", problem, "Describe it under `Args:` in the docstring.")
    if tool.is_plain:
        _check_docstring(tool)


def _check_description(tool: Declared) -> None:
    spot, given = tool.module.at(tool.function), tool.options.get("description")
    own = "" if _FIRST_SECTION.match(tool.docstring) else tool.docstring
    text = own if given is None else tool.module.text(given)
    if text is None or None in tool.options:
        return
    if not text.strip():
        problem = f"`{tool.name or tool.function.name}` has no description, and the model chooses tools by it."
        # Another decorator may supply the docstring.
        is_sure = len(tool.function.decorator_list) < 2
        refuses = is_sure and given is None and (tool.is_plain or not tool.docstring)
        remedy = "Start its docstring with what it does."
        spot.report("missing-description", problem, remedy, refuses=refuses, at_most="error" if is_sure else "warning")
    elif tool.is_for_model and is_vague(re.split(r"\n *(?:Args:|Returns:|:param)", text)[0], tool.name or ""):
        spot.report(
            "vague-description", "Its description says no more than its name.", "Say what it does, and when to use it."
        )


def _undescribed(tool: Declared) -> Iterator[ast.arg]:
    described = set(_described(tool))
    for each, annotation in tool.inputs.items():
        default = tool.parameters[each]
        is_marked = "description=" in annotation + (ast.unparse(default) if type(default) is ast.Call else "")
        # A model or an alias may carry its own descriptions.
        is_simple = _is_simple(annotation) or "Literal[" in annotation
        if each.arg not in described and not is_marked and is_simple:
            yield each


def _described(tool: Declared) -> Iterator[str]:
    """The names that the docstring says something of, in Google's, Sphinx's or NumPy's style."""
    lines = [line for line in tool.docstring.splitlines() if line.strip()]
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        entry = re.match(r"( *)(?:[:@]param +(?:.* )?|([-*]) +)?(\w+) *(?:\(.*?\) *)??(?::(.*)|$)", line)
        # Only `observable_tool` takes the bullets off.
        if entry and not (entry[2] and tool.is_plain):
            is_continued = len(following) - len(following.lstrip()) > len(entry[1])
            yield from [entry[3]] if (entry[4] or "").strip() or is_continued else []


def _check_docstring(tool: Declared) -> None:
    spot = tool.module.at(tool.function)
    if heading := _FOREIGN_SECTION.search(tool.docstring):
        problem = f"IBM's CLI does not read `{heading[1]}:`, so the parameters get no descriptions."
        spot.report("docstring-format", problem, "Write `Args:`, or use `@observable_tool`.")
    after = re.split(r"(?m)^Args: *$", tool.docstring, maxsplit=1)[1:]
    if (
        after
        and "description" not in tool.options
        and (note := re.search(r"(?m)^(Notes?|Warning|Important):", after[0]))
    ):
        problem = f"IBM's CLI drops a `{note[1]}:` that follows `Args:`, so the model never reads it."
        spot.report("docstring-format", problem, "Move it above `Args:`.")


def _check_options(tool: Declared) -> None:
    known = [*facts()["tool_options"], *(() if tool.is_plain else ("domain", "connections", "redact"))]
    for option in getattr(tool.use, "keywords", ()):
        spot = tool.module.at(option)
        if option.arg and option.arg not in known:
            remedy = suggest(option.arg, known)
            spot.report("unsupported-signature", f"The decorator has no option `{option.arg}`.", remedy, refuses=True)
        elif option.arg == "permission":
            choices, text = facts()["permissions"], tool.module.text(option.value)
            owner, _, member = dotted(option.value).rpartition(".")
            is_member = owner.endswith("ToolPermission")
            choices = [each.upper() for each in choices] if is_member else choices
            if (given := member if is_member else text) is not None and given not in choices:
                spot.report("wrong-value", f"There is no permission `{given}`.", suggest(given, choices), refuses=True)
