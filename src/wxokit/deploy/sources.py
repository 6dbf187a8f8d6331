"""All that a project wants on a tenant, by kind and name."""

import os
import re
from pathlib import Path
from typing import Any

from wxokit.adk.payloads import Payload
from wxokit.adk.tenant import Json
from wxokit.build.toolkits import BuiltToolkit
from wxokit.project.config import Project
from wxokit.project.deploy_credentials import ENVIRONMENTS, Credentials
from wxokit.project.deploy_owner import find_owner
from wxokit.project.errors import ProjectError
from wxokit.project.resources import Resource
from wxokit.runtime.secrets import is_secret_name

from . import reading
from .preparing import Prepared
from .reading import ConnectionSource, KnowledgeSource, ToolkitSource, ToolSource
from .state import Ref, leaves, refs_in

#: The connection through which tools get their trace settings.
TRACE = Ref("connection", "wxokit")


class Sources:
    """`labels` says where each thing is defined, and `workspaces` which one a file asks for.

    `flows` are Python files, which compile only with a tenant's tools. `packages` are the custom agents' uploads.
    """

    def __init__(self, prepared: Prepared) -> None:
        self.project: Project = prepared.project
        self.credentials: Credentials = prepared.credentials
        self.owner = find_owner(self.project)
        self.unsupported = prepared.unsupported
        self.labels: dict[Ref, str] = {}
        self.tools: dict[str, ToolSource] = {}
        self.toolkits: dict[str, ToolkitSource] = {}
        self.connections: dict[str, ConnectionSource] = {}
        self.knowledge_bases: dict[str, KnowledgeSource] = {}
        self.agents: dict[str, Payload] = {}
        self.packages: dict[str, bytes] = {}
        self._uploads = prepared.packages
        self.flows: list[Path] = []
        self.workspaces: dict[str, str] = {}
        for toolkit in prepared.python_toolkits:
            self._add_toolkit(reading.python_toolkit(toolkit), toolkit.resource.document, toolkit.resource.label)
        for built in prepared.built:
            if isinstance(built, BuiltToolkit):
                self._add_toolkit(reading.mcp_toolkit(self.project, built), built.toolkit.document, built.label)
            else:
                self.tools |= {
                    self._define("tool", each.spec["name"], built.label): each for each in reading.tools(built)
                }
        for resource in prepared.resources:
            self._add(resource)
        self._trace()

    def _define(self, kind: str, name: str, label: str, document: Json | None = None) -> str:
        if other := self.labels.get(ref := Ref(kind, name)):
            raise ProjectError(
                f"{label}: {ref} is also defined in {other}. "
                "Rename one, or list it in `exclude` under [deploy] in wxokit.toml."
            )
        self.labels[ref] = label
        if document and document.get("workspace"):
            self.workspaces[label] = str(document["workspace"])
        return name

    def uses(self) -> dict[Ref, list[Ref]]:
        """What each thing refers to."""
        parts: dict[str, dict[str, Any]] = {
            "tool": {name: each.connections for name, each in self.tools.items()},
            "toolkit": {name: each.body for name, each in self.toolkits.items()},
            "knowledge_base": {name: each.payload.full for name, each in self.knowledge_bases.items()},
            "agent": {name: each.full for name, each in self.agents.items()},
        }
        return {Ref(kind, name): refs_in(part) for kind, named in parts.items() for name, part in named.items()}

    def has_in_a_toolkit(self, ref: Ref) -> bool:
        """Whether one of the project's toolkits takes a tool of this name, should its server have it."""
        name, _, tool = ref.name.partition(":")
        toolkit = self.toolkits.get(name) if ref.kind == "tool" and tool else None
        return toolkit is not None and not {"*", tool}.isdisjoint(toolkit.tools)

    def is_dropped(self, ref: Ref) -> bool:
        """Whether this is named as a tool of one of the project's toolkits, which does not take it."""
        name, colon, _ = ref.name.partition(":")
        return ref.kind == "tool" and bool(colon) and name in self.toolkits and not self.has_in_a_toolkit(ref)

    def secrets(self) -> set[str]:
        inline = [
            [agent.full.get("auth_config"), agent.full.get("config", {}).get("api_key")]
            for agent in self.agents.values()
        ]
        # A flow may have read one of these.
        variables = {value for name, value in os.environ.items() if is_secret_name(name)}
        variables.update(*(toolkit.secrets for toolkit in self.toolkits.values()))
        return self.credentials.values() | variables | {leaf for leaf in leaves(inline) if isinstance(leaf, str)}

    def _add_toolkit(self, toolkit: ToolkitSource, document: Json, label: str) -> None:
        self.toolkits[self._define("toolkit", toolkit.body["name"], label, document)] = toolkit

    def _add(self, resource: Resource) -> None:
        def define(kind: str, name: str) -> str:
            return self._define(kind, name, resource.label, resource.document)

        match resource.kind:
            case "connection":
                connection = reading.connection(resource)
                self.connections[define("connection", connection.body["app_id"])] = connection
            case "agent":
                agent = reading.agent(resource)
                self.agents[define("agent", agent.full["name"])] = agent
            case "custom_agent":
                agent = reading.custom_agent(self.project, resource)
                name = define("agent", agent.full["name"])
                self.agents[name], self.packages[name] = agent, self._uploads[resource.path]
            case "knowledge_base":
                knowledge = reading.knowledge_base(resource)
                self.knowledge_bases[define("knowledge_base", knowledge.payload.full["name"])] = knowledge
            case "flow" if resource.document:
                tool = reading.flow(self.project, resource)
                self.tools[define("tool", tool.spec["name"])] = tool
            case "flow":
                self.flows.append(resource.path)

    def _trace(self) -> None:
        given = {each: self.credentials.entries(TRACE.name, each) for each in ENVIRONMENTS}
        for environment, entries in given.items():
            destination, where = entries.get("WXOKIT_TRACE", ""), f"[{TRACE.name}.{environment}]"
            if entries and not re.fullmatch(r"log|off|https?://\S+", destination):
                raise ProjectError(f"{where}: on the platform, WXOKIT_TRACE must be `log`, `off` or a collector's URL.")
            if "://" in destination and not entries.get("WXOKIT_TRACE_TOKEN"):
                raise ProjectError(f"{where}: a collector takes a token. Add WXOKIT_TRACE_TOKEN.")
        if any(given.values()) and TRACE not in self.labels:
            environments = {each: {"kind": "key_value", "type": "team"} for each in ENVIRONMENTS}
            self._add(Resource("connection", self.project.root, {"app_id": TRACE.name, "environments": environments}))
