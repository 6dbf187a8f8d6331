"""Scenarios, read by the same code that runs them."""

import re
from collections.abc import Iterator

from wxokit.project.errors import ProjectError
from wxokit.project.scenario_parts import HAND_OFF, Scenario
from wxokit.project.scenarios import parse_scenario, read_scenario
from wxokit.project.yaml_files import parse_yaml

from .files import RUN_LOCALLY, File, Reference, Spot
from .findings import Severity
from .nodes import Node


def check_scenario(file: File) -> Iterator[str]:
    """Yields each tool that it expects to succeed."""
    try:
        scenario, errors = parse_scenario(parse_yaml(file.text, file.shown), file.path)
    except ProjectError as error:
        scenario, errors = Scenario(file.path), [error]
    for mistake in errors:
        report_error(file, "invalid-scenario", mistake)
    if errors:
        # It may well cover these, and saying otherwise would only add noise.
        yield from re.findall(r"""\btool["']?: *["']?([\w:-]+)""", file.text)
    if scenario.agent:
        key = re.search(r"""(?m)^["']?agent["']? *:""", file.text)
        _refer(file, "agent", scenario.agent, key.end() if key else 0, RUN_LOCALLY)
    for tool, where in scenario.tools_named():
        start = file.line_span(int(where.rpartition(":")[2]))[0]
        _refer(file, "agent" if tool.startswith(HAND_OFF) else "tool", _name(tool.removeprefix(HAND_OFF)), start)
    yield from (_name(step.tool) for step in scenario.expected() if step.must_complete)


def _name(tool: str) -> str:
    return re.sub(r".*\.(?:py|json|ya?ml):", "", tool)


def _refer(file: File, kind: str, name: str, start: int, expects: tuple[str, ...] = ()) -> None:
    at = file.text.find(name, start)
    spot = Spot(file, (at, at + len(name)) if at >= 0 else (start, start))
    file.references.append(Reference(kind, name, spot, expects))


def check_test_case(file: File) -> None:
    """One of IBM's that `wxokit eval` cannot run may still suit IBM's own evaluator."""
    try:
        read_scenario(file.path)
    except ProjectError as error:
        report_error(file, "invalid-scenario", error, "warning")


def tools_in_test_case(root: Node) -> Iterator[str]:
    """The tools that one of IBM's evaluation cases expects."""
    return (goal["tool_name"].text for goal in root["goal_details"])


def report_error(file: File, rule: str, error: ProjectError, at_most: Severity = "error") -> None:
    """Turn a reader's message, which starts with the file and perhaps the line, into a finding."""
    place, _, said = str(error).partition(": ")
    line = re.search(r":(\d+)$", place) or re.search(r"\(at line (\d+)", said)
    problem, _, remedy = re.sub(r"^(?:the file |(?=(?:is|holds|cannot) ))", "The file ", said).partition(". ")
    start, end = file.line_span(int(line[1]) if line else 1)
    start += len(file.text[start:end]) - len(file.text[start:end].lstrip())
    file.add((start, end), rule, problem.removesuffix(".") + ".", remedy or "Correct it.", at_most=at_most)
