"""The names that `orchestrate` commands create, in a project's scripts and instructions."""

import re
from collections.abc import Iterator

from .files import Definition, File, Spot
from .names import ANY

_COMMAND = re.compile(
    r"orchestrate\b.{0,40}?\b(connections +add|toolkits +(?:add|import)|agents +create)\b((?:[\\`^] *\r?\n|.)*)"
)
_KINDS = {
    "connections": ("connection", "-a|--app-id"),
    "toolkits": ("toolkit", "-n|--name"),
    "agents": ("agent", "-n|--name"),
}


def created_in(file: File) -> Iterator[Definition]:
    for command in _COMMAND.finditer(file.text):
        kind, flags = _KINDS[command[1].split()[0]]
        if given := re.search(rf"""(?<!\S)(?:{flags})[ =]+["']?([^\s"'`]+)""", command[2]):
            name = given[1]
            if variable := re.fullmatch(r"\$[{(]?(\w+)[})]?", name):
                value = re.search(rf"""\b{variable[1]} *= *["']?([\w.-]+)["']?\s""", file.text)
                name = value[1] if value else ANY
            yield Definition(kind, ANY if "$" in name else name, Spot(file, command.span()), sure=False)
