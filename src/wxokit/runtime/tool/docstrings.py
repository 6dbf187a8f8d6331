"""Rewrites a docstring into the narrow Google form that the ADK's two parsers read whole (2.19.1)."""

import inspect
import re
from collections.abc import Collection

_SECTIONS = {
    "Args": "args arguments parameters params argumentos parámetros parametros parâmetros",
    "Returns": "returns return devuelve retorna retorno devolve",
    "Raises": "raises exceptions except lanza excepciones levanta lança exceções",
    "Example": "example",
    "Examples": "examples",
    "Yields": "yields",
    "Attributes": "attributes",
}
_HEADINGS = {spelling: heading for heading, spellings in _SECTIONS.items() for spelling in spellings.split()}


def mend_docstring(docstring: str | None, parameters: Collection[str]) -> str | None:
    """Translate the headings, space the sections, and keep the notes that follow them. Other styles pass unchanged."""
    if docstring is None or re.search(r"(?m)^\s*(?:[:@](?:param|return)|-{3,}\s*$)", docstring):
        return docstring
    description: list[str] = []
    notes: list[str] = []
    sections: dict[str, list[str]] = {}
    current, is_flush = description, False
    for line in inspect.cleandoc(docstring).splitlines():
        title, colon, rest = line.partition(":")
        heading = _HEADINGS.get(title.lower()) if colon and title not in parameters else None
        at_margin = bool(line[:1].strip())
        # `Returns: the id` on one line is a section only after another. Before, the ADK keeps it as description.
        if heading and (description or sections) and (not rest.strip() or sections):
            current, is_flush = sections.setdefault(heading, []), False
            current += [f"    {rest.strip()}"] if rest.strip() else []
        elif sections and line.strip() and (is_flush or (at_margin and not current)):
            # A section that is not indented runs to the next blank line.
            is_flush = True
            current.append(f"    {line}")
        elif sections and at_margin and current is not notes:
            current = notes
            notes += ["", line]
        else:
            is_flush = False
            current.append(line)
    if not sections:
        return docstring
    if "Args" in sections:
        arguments = _joined(sections.pop("Args"))
        sections[_arguments_heading(docstring, arguments, parameters)] = arguments
    blocks = ["\n".join(lines).strip() for lines in (description, notes)]
    blocks += [f"{heading}:\n" + "\n".join(lines).strip("\n") for heading, lines in sections.items() if any(lines)]
    # The first line stands apart so that the sections' indentation is not taken for a margin.
    return "\n" + "\n\n".join(filter(None, blocks))


def _named(line: str) -> str | None:
    match = re.match(r"\s*\**(\w+)\s*(?:\(.*?\))?\s*:", line)
    return match[1] if match else None


def _margin(lines: list[str]) -> int:
    return min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)


def _joined(lines: list[str]) -> list[str]:
    """Join each description that wraps without an indent, which makes the whole section unreadable."""
    margin = _margin(lines)
    joined: list[str] = []
    for line in (re.sub(rf"^( {{{margin}}})[-*] +(?=\w+.*:)", r"\1", line) for line in lines):
        if joined and line[margin : margin + 1].strip() and _named(line) is None:
            joined[-1] += " " + line.strip()
        else:
            joined.append(line)
    return joined


def _arguments_heading(docstring: str, lines: list[str], parameters: Collection[str]) -> str:
    """`Args` where the ADK's first parser reads the section, or is right to warn of a name that is no parameter.

    That parser takes any line with a colon for an argument, and then warns of type hints and gives way to the second.
    Under `Arguments`, which only the second knows, the result is the same and there is no warning.
    """
    block = next((block for block in inspect.cleandoc(docstring).split("\n\n") if block.startswith("Args:")), None)
    is_read = block and all(_named(line) in parameters for line in block.splitlines()[1:] if ":" in line)
    margin = _margin(lines)
    is_wrong = any(_named(line) not in parameters for line in lines if line[margin : margin + 1].strip())
    return "Args" if is_read or is_wrong else "Arguments"
