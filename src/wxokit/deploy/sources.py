"""All that a project wants on a tenant, as IBM's CLI would send it, with a `Ref` wherever an id belongs."""

import json
import os
import re
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wxokit.adk import payloads
from wxokit.adk.payloads import Payload
from wxokit.adk.tenant import Json
from wxokit.build.archives import zipped
from wxokit.build.packages import package_files, packed
from wxokit.build.proof import Built
from wxokit.build.python_toolkits import PythonToolkit
from wxokit.build.specs import BuiltSpec
from wxokit.build.toolkits import BuiltToolkit, address, package_archive
from wxokit.project.config import Project, variables_in
from wxokit.project.deploy_credentials import ENVIRONMENTS, Credentials
from wxokit.project.deploy_owner import find_owner
from wxokit.project.documents import read_bytes, read_text
from wxokit.project.errors import ProjectError
from wxokit.project.requirements import logical_lines
from wxokit.project.resources import Resource
from wxokit.project.specs import as_json
from wxokit.project.targets import BUILT_KEY
from wxokit.runtime.connections import sanitize
from wxokit.runtime.secrets import is_secret_name

from .preparing import Prepared
from .state import Ref, leaves, refs_in

#: The connection through which tools get their trace settings.
TRACE = Ref("connection", "wxokit")
#: The fields of an agent that list names, and the kind that each names.
AGENT_LINKS = {
    "tools": "tool",
    "collaborators": "agent",
    "knowledge_base": "knowledge_base",
    "toolkits": "toolkit",
    "skills": "skill",
}
_ID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_FORMAT = {"bundle-format": b"2.0.0\n"}


@dataclass(frozen=True)
class ToolSource:
    """`files` is its upload, and `connections` those that the project declares for it."""

    spec: Json
    files: dict[str, bytes] = field(default_factory=dict)
    connections: dict[str, Ref] = field(default_factory=dict)
    observable: bool = False


@dataclass(frozen=True)
class ToolkitSource:
    """`tools` are the names that it takes, or `*`. `secrets` are those in its URL or its variables."""

    body: Json
    tools: list[str]
    archive: bytes | None
    secrets: frozenset[str]
    observable: bool = False


@dataclass(frozen=True)
class ConnectionSource:
    body: Json
    configurations: dict[str, Json]


@dataclass(frozen=True)
class KnowledgeSource:
    payload: Payload
    documents: dict[str, bytes]
    urls: dict[str, str]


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
        self.flows: list[Path] = []
        self.workspaces: dict[str, str] = {}
        for toolkit in prepared.python_toolkits:
            self._python_toolkit(toolkit)
        for built in prepared.built:
            if isinstance(built, BuiltToolkit):
                self._toolkit(built)
            else:
                self._tools(built)
        readers = {
            "connection": self._connection,
            "agent": self._agent,
            "custom_agent": self._custom_agent,
            "knowledge_base": self._knowledge,
            "flow": self._flow,
        }
        for resource in prepared.resources:
            readers[resource.kind](resource)
            self._workspace(resource.document, resource.label)
        self._trace()

    def define(self, kind: str, name: str, label: str) -> str:
        if other := self.labels.get(ref := Ref(kind, name)):
            raise ProjectError(
                f"{label}: {ref} is also defined in {other}. "
                "Rename one, or list it in `exclude` under [deploy] in wxokit.toml."
            )
        self.labels[ref] = label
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

    def _workspace(self, document: Json, label: str) -> None:
        if document.get("workspace"):
            self.workspaces[label] = str(document["workspace"])

    def _tools(self, built: Built | BuiltSpec) -> None:
        for tool in built.tools:
            spec = deepcopy(tool.spec)
            if isinstance(built, BuiltSpec):
                files = {
                    f"{built.settings.name}.openapi.json": as_json({BUILT_KEY: True} | built.conversion.spec).encode()
                }
            else:
                spec["binding"]["python"]["requirements"] = lines = built.bundle.requirements.lines
                files = built.bundle.files | _requirements(*lines, payloads.ADK_REQUIREMENT)
                files |= {"tool-spec.json": json.dumps(spec, indent=2).encode()} if built.bundle.has_data else {}
            source = ToolSource(
                spec, files | _FORMAT, _bindings(built.connections), tool.observable and isinstance(built, Built)
            )
            self.tools[self.define("tool", tool.name, built.label)] = source

    def _toolkit(self, built: BuiltToolkit) -> None:
        toolkit, root = built.toolkit, self.project.root
        document = toolkit.document | ({"url": address(toolkit)} if toolkit.url else {})
        body = payloads.toolkit(document, built.label)
        tools = list(toolkit.tools) or ["*"]
        body["mcp"] |= {"tools": tools, "connections": _bindings(body["mcp"]["connections"])}
        archive = package_archive(toolkit, root / "dist", root)
        secrets = frozenset(os.environ[name] for name in variables_in(toolkit.url or ""))
        self.toolkits[self.define("toolkit", toolkit.name, built.label)] = ToolkitSource(body, tools, archive, secrets)
        self._workspace(document, built.label)

    def _python_toolkit(self, built: PythonToolkit) -> None:
        document, label, lines = built.resource.document, built.resource.label, built.requirements.lines
        body = payloads.toolkit(document, label)
        python = body["python"]
        python["connections"] = _bindings([*python["connections"], *built.connections])
        # As with IBM's CLI, a file that lists its tools' specs has the last word.
        python.setdefault(
            "tools", [each | {"binding": each["binding"] | {"requirements": lines}} for each in built.tools]
        )
        archive = zipped(built.files | _requirements(*lines, payloads.ADK_REQUIREMENT) | _FORMAT)
        secrets = frozenset(str(value) for key, value in python.get("env", {}).items() if is_secret_name(key))
        source = ToolkitSource(body, [each["name"] for each in python["tools"]], archive, secrets, built.observable)
        self.toolkits[self.define("toolkit", body["name"], label)] = source
        self._workspace(document, label)

    def _connection(self, resource: Resource) -> None:
        body, where = payloads.connection(resource.document, resource.label), resource.label
        environments = resource.document.get("environments")
        if not isinstance(environments, dict):
            raise ProjectError(f"{where}: needs `environments`, with `draft` and `live` under it.")
        name = self.define("connection", body["app_id"], where)
        configurations = {
            each: payloads.configuration(name, each, given, where) for each, given in environments.items()
        }
        self.connections[name] = ConnectionSource(body, configurations)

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
            self._connection(
                Resource("connection", self.project.root, {"app_id": TRACE.name, "environments": environments})
            )

    def _agent(self, resource: Resource) -> None:
        payload = payloads.agent(resource.document, resource.label)
        self.agents[self.define("agent", payload.full["name"], resource.label)] = Payload(*map(_linked_agent, payload))

    def _custom_agent(self, resource: Resource) -> None:
        path, root = resource.path, self.project.root
        if path.name.lower() not in ("agent.yaml", "agent.yml"):
            raise ProjectError(f"{resource.label}: the platform reads a custom agent's agent.yaml. Rename this file.")
        payload = payloads.custom_agent(resource.document.get("name"), resource.label)
        if connections := list(_bindings(self.project.settings(path).connections).values()):
            payload = Payload(*(body | {"connection_ids": connections} for body in payload))
        name = self.define("agent", payload.full["name"], resource.label)
        self.agents[name], self.packages[name] = payload, packed(package_files(path, path.parent, root / "dist", root))

    def _knowledge(self, resource: Resource) -> None:
        payload = payloads.knowledge_base(resource.document, resource.label)
        documents, urls = dict[str, bytes](), dict[str, str]()
        # A content source's documents are paths in that source.
        is_fetched = "content_source" in payload.full
        for each in () if is_fetched else payload.full.pop("documents", ()):
            given = each if isinstance(each, dict) else {"path": each}
            path = resource.path.parent / given["path"]
            if path.name in documents:
                raise ProjectError(f"{resource.label}: two documents are named {path.name}. Rename one.")
            documents[path.name] = read_bytes(path, 100_000_000)
            urls |= {path.name: given["url"]} if given.get("url") else {}
        for body in payload:
            if not is_fetched:
                body.pop("documents", None)
            elif app_id := body["content_source"].pop("app_id", None):
                body["content_source"]["connection_id"] = Ref("connection", app_id)
            for index in body.get("conversational_search_tool", {}).get("index_config") or ():
                index |= {"connection_id": Ref("connection", index["app_id"])} if index.get("app_id") else {}
        name = self.define("knowledge_base", payload.full["name"], resource.label)
        self.knowledge_bases[name] = KnowledgeSource(payload, documents, urls)

    def _flow(self, resource: Resource) -> None:
        if not resource.document:
            self.flows.append(resource.path)
            return
        is_langflow = "spec" not in resource.document
        tool = self._langflow(resource) if is_langflow else ToolSource(payloads.flow(resource.document, resource.label))
        self.tools[self.define("tool", tool.spec["name"], resource.label)] = tool

    def _langflow(self, resource: Resource) -> ToolSource:
        path, settings = resource.path, self.project.settings(resource.path)
        listing = settings.requirements or path.with_name("requirements.txt")
        given = [line for _, line in logical_lines(read_text(listing))] if listing.is_file() else []
        spec, lines = payloads.langflow(resource.document, given, resource.label)
        files = {f"{path.stem}.json": path.read_bytes()} | _requirements(*lines) | _FORMAT
        return ToolSource(spec, files, {app_id: Ref("connection", app_id) for app_id in settings.connections})


def _requirements(*lines: str) -> dict[str, bytes]:
    return {"requirements.txt": "".join(f"{line}\n" for line in lines).encode()}


def _bindings(entries: Iterable[str]) -> dict[str, Ref]:
    """An entry is `app_id` or `alias=app_id`. A key becomes part of a variable's name, so it is sanitised."""
    bound: dict[str, Ref] = {}
    for entry in entries:
        alias, _, app_id = entry.rpartition("=")
        bound.setdefault(sanitize(alias or app_id), Ref("connection", app_id))
    return bound


def _linked_agent(body: Json) -> Json:
    body = deepcopy(body)
    body |= {key: [Ref(kind, name) for name in body[key]] for key, kind in AGENT_LINKS.items() if key in body}
    if "skills" in body:
        # IBM's CLI takes a skill's id too.
        body["skills"] = [ref.name if _ID.fullmatch(ref.name) else ref for ref in body["skills"]]
    tools = [(each, "tool", "tool") for each in body.get("guidelines", ())]
    tools += [(each, "plugin_name", "plugin_id") for phase in body.get("plugins", {}).values() for each in phase]
    tools += [(body, "custom_join_tool", "custom_join_tool")] * (body.get("style") == "planner")
    for holder, name, id in tools:
        holder |= {id: Ref("tool", holder[name])} if holder.get(name) else {}
    if voice := body.pop("voice_configuration", None):
        body["voice_configuration_id"] = Ref("voice", voice)
    if body.get("app_id"):
        holder = body.setdefault("config", {}) if body.get("kind") == "assistant" else body
        holder["connection_id"] = Ref("connection", body["app_id"])
    return body
