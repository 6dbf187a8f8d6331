"""How a tool is declared: what IBM's CLI refuses, hides or mangles, and what the checklist asks."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property

from wxokit.project.imports import STANDARD_LIBRARY
from wxokit.project.python_files import Declaration, dotted

from ..files import Definition
from ..findings import Severity
from ..names import Tool
from ..wording import is_vague, snake_case
from .module import Function, Module

_HIDDEN = {
    "callbacks": "hides it from the model",
    "run_manager": "hides it from the model",
    "args": "shows it to the model as `v__args`",
    "kwargs": "shows it to the model as `v__kwargs`",
}
_PHASES = {"AGENTPREINVOKE": "agent_pre_invoke", "AGENTPOSTINVOKE": "agent_post_invoke"}
_FIRST_SECTION = re.compile(r"\s*(?:(?:Args|Arguments|Parameters|Returns|Raises):\s*\n|:(?:param|returns?)\b)")
_FOREIGN_SECTION = re.compile(r"(?mi)^\s*(argumentos|par[aáâ]metros):\s*$")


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
    module.file.definitions.append(Definition("tool", tool.name or "*", spot, tool.name is not None, detail))
    if not module.file.chosen:
        return
    if tool.name and not re.fullmatch(r"\w+", tool.name):
        remedy = "Use only letters, digits and underscores. `display_name` takes anything."
        spot.report("invalid-name", f"IBM's CLI refuses the tool name `{tool.name}`.", remedy, refuses=True)
    outer = function.decorator_list[0] if tool.use in function.decorator_list[1:] else None
    if outer is not None:
        problem = "A decorator above the tool's own usually hides it: IBM's CLI then imports nothing, and exits 0."
        module.at(outer).report("hidden-tool", problem, "Put the tool's decorator first.")
    _check_description(tool)
    if "input_schema" not in tool.options and None not in tool.options:
        _check_signature(tool)
        for parameter in _undescribed(tool):
            problem = f"The model is told nothing about `{parameter.arg}` but its name and type."
            module.at(parameter).report("undescribed-parameter", problem, "Describe it under `Args:` in the docstring.")
    if tool.is_plain:
        _check_docstring(tool)
        _check_return(tool)


def _check_description(tool: Declared) -> None:
    spot, given = tool.module.at(tool.function), tool.options.get("description")
    own = "" if _FIRST_SECTION.match(tool.docstring) else tool.docstring
    text = own if given is None else tool.module.text(given)
    if text is None or None in tool.options:
        return
    if not text.strip():
        problem = f"`{tool.name or tool.function.name}` has no description, and the model chooses tools by it."
        refuses = given is None and (tool.is_plain or not tool.docstring)
        spot.report("missing-description", problem, "Start its docstring with what it does.", refuses=refuses)
    elif tool.is_for_model and is_vague(re.split(r"\n\s*(?:Args:|Returns:|:param)", text)[0], tool.name or ""):
        spot.report(
            "vague-description", "Its description says no more than its name.", "Say what it does, and when to use it."
        )


def _check_signature(tool: Declared) -> None:
    for node, rule, problem, remedy in signature_faults(tool):
        # `observable_tool` refuses at import what IBM's decorator lets through.
        refuses = not tool.is_plain or rule == "unsupported-signature"
        at_most: Severity = "warning" if rule == "untyped-parameter" and not refuses else "error"
        tool.module.at(node).report(rule, problem, remedy, refuses=refuses, at_most=at_most)
    for each, annotation in tool.inputs.items() if tool.is_plain else ():
        if tool.parameters[each] is None and re.match(r"(?:\w+\.)?Optional\[|None \||.*\| None$", annotation):
            problem = f"With no default, the model is told that `{each.arg}` is required and cannot be null."
            tool.module.at(each).report("optional-without-default", problem, "Add `= None`.")


def signature_faults(tool: Declared) -> Iterator[tuple[ast.arg, str, str, str]]:
    """Each parameter that cannot reach the model as it is written, with the rule, the problem and the remedy."""
    given = tool.function.args
    for each in filter(None, (given.vararg, None if "enable_dynamic_input_schema" in tool.options else given.kwarg)):
        yield each, "hidden-parameter", f"The ADK shows `{each.arg}` to the model as one argument.", "Name each one."
    runs = {each: text for each, text in tool.annotations.items() if "AgentRun" in text}
    exact = [each for each, text in runs.items() if not tool.is_plain or text.endswith("AgentRun")]
    for each in exact[1:]:
        yield each, "unsupported-signature", "A tool takes one `AgentRun`.", "Remove this one."
    for each, text in runs.items():
        if each not in exact and re.search(r"Optional\[|None", text):
            problem = "The ADK does not see an optional `AgentRun` as the run, and asks the model for it."
            yield each, "hidden-parameter", problem, "Annotate it as plain `AgentRun`."
    for each, annotation in tool.inputs.items():
        name, default = each.arg, tool.parameters[each]
        if name == "model_config":
            yield each, "unsupported-signature", "pydantic takes `model_config` for its own settings.", "Rename it."
        elif name in _HIDDEN or name.startswith("_"):
            problem = f"Given the name `{name}`, the ADK {_HIDDEN.get(name, 'hides it from the model')}."
            yield each, "hidden-parameter", problem, "Rename it."
        elif not annotation:
            problem = f"`{name}` has no type, so the model cannot know what to send."
            yield each, "untyped-parameter", problem, f"Annotate it, as in `{name}: str`."
        elif re.search(r"Field\(.*\b(?:validation_)?alias=", annotation + (ast.unparse(default) if default else "")):
            yield (
                each,
                "hidden-parameter",
                f"The ADK drops the alias of `{name}`.",
                "Name it as the model should see it.",
            )


def _undescribed(tool: Declared) -> Iterator[ast.arg]:
    for each, annotation in tool.inputs.items():
        name, default = re.escape(each.arg), tool.parameters[each]
        google = rf"^\s*(?:[-*] +)?{name}\s*(?:\(.*\))?\s*:\s*\S"
        is_listed = re.search(rf"(?m){google}|^\s*[:@]param\s+(?:.*\s)?{name}\s*:\s*\S|^{name}\n\s+\S", tool.docstring)
        is_marked = "description=" in annotation + (ast.unparse(default) if type(default) is ast.Call else "")
        # A model or an alias may carry its own descriptions.
        is_simple = re.fullmatch(
            r"(?:str|int|float|bool|[lL]ist|[dD]ict|Any|None|Optional|date(?:time)?|\W)*", annotation
        )
        if not is_listed and not is_marked and (is_simple or "Literal[" in annotation):
            yield each


def _check_docstring(tool: Declared) -> None:
    spot = tool.module.at(tool.function)
    if heading := _FOREIGN_SECTION.search(tool.docstring):
        problem = f"IBM's CLI does not read `{heading[1]}:`, so the parameters get no descriptions."
        spot.report("docstring-format", problem, "Write `Args:`, or use `@observable_tool`.")
    after = re.split(r"(?m)^Args:\s*$", tool.docstring, maxsplit=1)[1:]
    if (
        after
        and "description" not in tool.options
        and (note := re.search(r"(?m)^(Notes?|Warning|Important):", after[0]))
    ):
        problem = f"IBM's CLI drops a `{note[1]}:` that follows `Args:`, so the model never reads it."
        spot.report("docstring-format", problem, "Move it above `Args:`.")


def _check_return(tool: Declared) -> None:
    returns = tool.function.returns
    if returns is None or tool.module.origins.get("annotations") != "__future__.annotations":
        return
    if "output_schema" not in tool.options and any(dotted(each) in tool.module.classes for each in ast.walk(returns)):
        problem = "Under `from __future__ import annotations`, IBM's CLI cannot resolve this return type."
        tool.module.at(returns).report("unsupported-signature", problem, "Remove that import.", refuses=True)
