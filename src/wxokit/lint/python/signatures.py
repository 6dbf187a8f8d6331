"""Parameters and types that do not reach the model as they are written."""

import ast
import builtins
import re
from collections.abc import Iterator

from wxokit.project.python_files import dotted

from ..findings import Severity
from .tools import Declared

_HIDDEN = {
    "callbacks": "hides it from the model",
    "run_manager": "hides it from the model",
    "args": "shows it to the model as `v__args`",
    "kwargs": "shows it to the model as `v__kwargs`",
}
_NO_SCHEMA = re.compile(
    r"(?:requests|httpx)\.(?:models\.)?Response|pandas\.(?:DataFrame|Series)|numpy\.ndarray|io\.\w+IO"
)
# A postponed return type is evaluated in the ADK's own module, which has these names.
_IN_ADK = frozenset(
    {"Annotated", "Any", "BaseModel", "Callable", "Dict", "List", "Optional", "WXOFile", *dir(builtins)}
)


def check_signature(tool: Declared) -> None:
    _check_types(tool)
    if not tool.shows_signature:
        return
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


def _check_types(tool: Declared) -> None:
    module = tool.module
    returns = None if "output_schema" in tool.options or None in tool.options else tool.function.returns
    for annotation in filter(None, [*(each.annotation for each in tool.inputs if tool.shows_signature), returns]):
        for node in ast.walk(annotation):
            if not isinstance(node, ast.Name | ast.Attribute):
                continue
            own = module.classes.get(name := dotted(node))
            if _NO_SCHEMA.fullmatch(module.name_of(node)) or (own and not own.bases and not own.decorator_list):
                problem, remedy = f"`{name}` has no JSON schema.", "Use a pydantic model, a dataclass or a plain type."
                module.at(node).report("unsupported-signature", problem, remedy, refuses=True)
            elif own and tool.is_plain and _holds_itself(own):
                problem = f"`{name}` holds itself, and the ADK shows the model an empty schema in that place."
                module.at(node).report("dropped-schema", problem, "Use a flat list, with a parent's id in each item.")
    is_postponed = tool.is_plain and module.origins.get("annotations") == "__future__.annotations"
    if (
        returns
        and is_postponed
        and any(type(each) is ast.Name and each.id not in _IN_ADK for each in ast.walk(returns))
    ):
        problem = "Under `from __future__ import annotations`, the ADK cannot resolve this return type."
        module.at(returns).report("unsupported-signature", problem, "Remove that import.", refuses=True)


def _holds_itself(model: ast.ClassDef) -> bool:
    fields = (ast.unparse(each.annotation) for each in model.body if isinstance(each, ast.AnnAssign))
    return any(model.name in re.findall(r"\w+", each) for each in fields)
