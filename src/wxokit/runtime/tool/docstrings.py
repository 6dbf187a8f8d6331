"""Rewrites a docstring into the narrow Google form that both of the ADK's parsers read whole (2.19.1)."""

import inspect
import re
from collections.abc import Collection

_SECTIONS = {
    "Args": "args arguments parameters params argumentos parámetros parametros parâmetros",
    "Returns": "returns return devuelve retorna retorno devolve",
    "Raises": "raises exceptions except lanza excepciones levanta lança exceções",
    "Example": "example ejemplo exemplo",
    "Examples": "examples ejemplos exemplos",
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
    current = description
    for line in inspect.cleandoc(docstring).splitlines():
        title, colon, rest = line.partition(":")
        heading = _HEADINGS.get(title.lower()) if colon else None
        # `Returns: the id` on one line is a section only after another. Before, the ADK keeps it as description.
        if heading and (description or sections) and (not rest.strip() or sections):
            current = sections.setdefault(heading, [])
            current += [f"    {rest.strip()}"] if rest.strip() else []
        elif (
            line[:1].strip()
            and sections
            and (not current or (current is sections.get("Args") and _named(line) in parameters))
        ):
            current.append(f"    {line}")
        elif sections and line[:1].strip() and current is not notes:
            current = notes
            notes += ["", line]
        else:
            current.append(line)
    if not sections:
        return docstring
    if "Args" in sections:
        sections["Args"] = _joined(sections["Args"])
    blocks = ["\n".join(lines).strip() for lines in (description, notes)]
    blocks += [f"{heading}:\n" + "\n".join(lines).strip("\n") for heading, lines in sections.items() if any(lines)]
    # The first line stands apart so that the sections' indentation is not taken for a margin.
    return "\n" + "\n\n".join(filter(None, blocks))


def _named(line: str) -> str | None:
    match = re.match(r"\s*\**(\w+)\s*(?:\(.*?\))?\s*:", line)
    return match[1] if match else None


def _joined(lines: list[str]) -> list[str]:
    """Join each continuation line that holds a colon, which the ADK would take for another argument."""
    margin = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    joined: list[str] = []
    for line in lines:
        deeper = len(line) - len(line.lstrip()) > margin
        if joined and line.strip() and ((deeper and ":" in line) or (not deeper and _named(line) is None)):
            joined[-1] += " " + line.strip()
        elif line.strip():
            joined.append(line)
    return joined
