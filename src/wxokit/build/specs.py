"""Builds a project's OpenAPI tools, and proves them with IBM's importer."""

import json
import re
from dataclasses import dataclass
from importlib.metadata import version

from wxokit.adk.client import Failure, Worker
from wxokit.openapi import EXPOSED, Conversion, Json
from wxokit.project.config import SpecSettings, expand
from wxokit.project.errors import ProjectError
from wxokit.project.requirements import ADK
from wxokit.project.specs import convert_source, is_app

from .cache import ProofCache
from .proof import Tool
from .sources import Sources

#: Stands for a server whose variable is not set, where nothing is written for import.
UNSET_SERVER = "http://unset.invalid"


@dataclass(frozen=True)
class BuiltSpec:
    settings: SpecSettings
    conversion: Conversion
    tools: list[Tool]
    cached: bool

    @property
    def label(self) -> str:
        return self.settings.label

    @property
    def connections(self) -> list[str]:
        return [self.settings.connection] if self.settings.connection else []

    @property
    def warnings(self) -> list[str]:
        lines = self.conversion.warnings()
        if not self.connections and any(operation["security"] for _, _, operation in self.conversion.operations()):
            lines.append(f"its operations need credentials. Name a `connection` in [openapi.{self.settings.name}].")
        if is_app(self.settings.source) and EXPOSED not in self.conversion.spec["info"]:
            lines.append("its app does not call `expose`, which checks the agent's token, repairs and traces.")
        return [f"{self.label}: {line}" for line in lines]


def build_spec(sources: Sources, settings: SpecSettings, worker: Worker, *, for_import: bool) -> BuiltSpec:
    project = sources.project
    try:
        server = settings.server and expand(settings.server, f"{settings.label}.server")
    except ProjectError:
        if for_import:
            raise
        server = UNSET_SERVER
    source = expand(settings.source, f"{settings.label}.source")
    conversion = convert_source(
        source, project.root, settings.only or None, server, allow_refs=settings.allow_refs, apps=sources.apps
    )
    cache = ProofCache(project, f"openapi {settings.name}", [conversion.spec, version(ADK)], {})
    proof = cache.get()
    cached = proof is not None
    if proof is None:
        answer = worker.ask(specs=_one_by_one(conversion))
        if isinstance(answer, Failure):
            raise ProjectError(f"{settings.label}: IBM's importer refuses it. {answer.type}: {answer.message}")
        cache.put(proof := answer)
    exposed = EXPOSED in conversion.spec["info"]
    return BuiltSpec(settings, conversion, [Tool(spec, observable=exposed) for spec in proof["tools"]], cached)


def _one_by_one(conversion: Conversion) -> list[Json]:
    """A spec for each operation, with only the schemas that it reaches. The importer's time is then linear."""
    components = conversion.spec.get("components", {})
    schemas = components.get("schemas", {})
    references = {name: _references(schema) for name, schema in schemas.items()}
    specs = []
    for method, path, operation in conversion.operations():
        reached, pending = {}, _references(operation)
        while pending:
            if (name := pending.pop()) not in reached:
                reached[name] = schemas[name]
                pending += references[name]
        own = {"paths": {path: {method.lower(): operation}}, "components": components | {"schemas": reached}}
        specs.append(conversion.spec | own)
    return specs


def _references(value: Json) -> list[str]:
    return re.findall(r'\{"\$ref": "#/components/schemas/([^"]+)"\}', json.dumps(value))
