"""Scenarios, read by the same code that runs them."""

import re
from collections.abc import Iterator

from wxokit.project.errors import ProjectError
from wxokit.project.scenarios import calls_of, read_step
from wxokit.project.yaml_files import parse_yaml

from .files import File, Reference, Spot
from .nodes import Node


def check_scenario(file: File) -> Iterator[str]:
    """Yields each tool that it expects to succeed."""
    try:
        calls = calls_of(parse_yaml(file.text, file.shown), file.path)
    except ProjectError as error:
        report_error(file, "invalid-scenario", error)
        # It may well cover these, and saying otherwise would only add noise.
        yield from re.findall(r"""\btool["']?: *["']?([\w:-]+)""", file.text)
        return
    for index, call in enumerate(calls):
        try:
            step = read_step(call, file.path, index)
        except ProjectError as error:
            report_error(file, "invalid-scenario", error)
            yield from [str(call["tool"])] if isinstance(call, dict) and "tool" in call else []
            continue
        name = re.sub(r".*\.(?:py|json|ya?ml):", "", step.tool)
        start, end = file.line_span(call.lines.get("tool", call.line))
        at = file.text.find(name, start, end)
        file.references.append(Reference("tool", name, Spot(file, (at, at + len(name)) if at >= 0 else (start, end))))
        if step.expect.get("status", "completed") == "completed" and "error" not in step.expect:
            yield name


def tools_in_test_case(root: Node) -> Iterator[str]:
    """The tools that one of IBM's evaluation cases expects."""
    return (goal["tool_name"].text for goal in root["goal_details"])


def report_error(file: File, rule: str, error: ProjectError) -> None:
    """Turn a reader's message, which starts with the file and perhaps the line, into a finding."""
    place, _, said = str(error).partition(": ")
    line = re.search(r":(\d+)$", place) or re.search(r"\(at line (\d+)", said)
    problem, _, remedy = (
        re.sub(r"^(?=(?:is|holds|cannot) )", "The file ", said).replace("the file", "The file", 1).partition(". ")
    )
    start, end = file.line_span(int(line[1]) if line else 1)
    start += len(file.text[start:end]) - len(file.text[start:end].lstrip())
    file.add((start, end), rule, problem.removesuffix(".") + ".", remedy or "Correct it.")
