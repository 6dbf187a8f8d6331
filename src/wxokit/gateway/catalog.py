"""The tools that the gateway offers of one upstream: chosen, renamed, described and mended."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from wxokit.openapi.document import Json
from wxokit.project.errors import suggest
from wxokit.project.gateway_settings import GatewaySettings
from wxokit.runtime.events import Call
from wxokit.runtime.redaction import field_names
from wxokit.runtime.schemas import secret_fields

from .arguments import Arguments
from .schemas import mended_input, mended_output


class Offer:
    """A tool as its server lists it, whose arguments go on as they came."""

    def __init__(self, listed: Json) -> None:
        self.upstream_name: str = listed["name"]
        self.listed = listed

    @cached_property
    def told(self) -> Json:
        """The tool as a caller gets it."""
        return self.listed

    @cached_property
    def secret_names(self) -> frozenset[str]:
        """The fields that its schemas mark as passwords."""
        schemas = [mended_input(self.listed.get(key, {})) for key in ("inputSchema", "outputSchema")]
        return field_names(secret_fields(schemas, {}))

    def admit(self, sent: Json, call: Call) -> Json:
        call.start(sent)
        return sent


class MendedOffer(Offer):
    def __init__(self, listed: Json, settings: GatewaySettings) -> None:
        super().__init__(listed)
        self._settings = settings

    @cached_property
    def told(self) -> Json:
        listed, name, describe = self.listed, self.upstream_name, self._settings.describe
        schema = mended_input(listed["inputSchema"])
        schema["properties"] = {
            key: field | {"description": describe[f"{name}.{key}"]} if f"{name}.{key}" in describe else field
            for key, field in schema["properties"].items()
        }
        told = {
            "name": self._settings.rename.get(name, name),
            # IBM's import refuses a tool with none.
            "description": describe.get(name) or listed.get("description", "").strip() or listed.get("title") or name,
            "inputSchema": schema,
        }
        if "outputSchema" in listed and (output := mended_output(listed["outputSchema"])):
            told["outputSchema"] = output
        return told | {key: listed[key] for key in ("title", "annotations") if key in listed}

    @cached_property
    def _arguments(self) -> Arguments:
        return Arguments(self.listed["inputSchema"], self.told["inputSchema"])

    def admit(self, sent: Json, call: Call) -> Json:
        return self._arguments.admit(sent, call)


Catalog = dict[str, Offer]


def catalog(tools: Sequence[Json], settings: GatewaySettings) -> Catalog:
    """By the names that callers use. A tool that was given another's name takes its place."""
    # For a REST API, `only` has chosen the operations already.
    patterns = () if settings.openapi else settings.only
    taken = set(settings.rename.values())
    return {
        settings.rename.get(name, name): MendedOffer(tool, settings)
        for tool in tools
        if (name := tool["name"]) in settings.rename or name not in taken
        if not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def idle_settings(tools: Sequence[Json], settings: GatewaySettings) -> Iterator[str]:
    """A line for each setting that names no tool of the upstream's, or that hides one."""
    names = [tool["name"] for tool in tools]
    for pattern in () if settings.openapi else settings.only:
        if not any(fnmatchcase(name, pattern) for name in names):
            yield f"{settings.label}.only: {pattern} matches no tool. {suggest(pattern, names)}"
    for old, new in settings.rename.items():
        if old not in names:
            yield f"{settings.label}.rename: there is no tool {old}. {suggest(old, names)}"
        if new in names and new not in settings.rename:
            yield f"{settings.label}.rename: the upstream's own {new} is hidden by the new name of {old}."
    if settings.allow_slash:
        arguments = {key for tool in tools for key in tool["inputSchema"]["properties"]}
        for key in settings.allow_slash:
            if key not in arguments:
                yield f"{settings.label}.allow_slash: there is no argument {key}. {suggest(key, arguments)}"
    if settings.describe:
        known = {
            *names,
            *(f"{tool['name']}.{key}" for tool in tools for key in mended_input(tool["inputSchema"])["properties"]),
        }
        for key in settings.describe:
            if key not in known:
                yield f"{settings.label}.describe: there is no tool or argument {key}. {suggest(key, known)}"
