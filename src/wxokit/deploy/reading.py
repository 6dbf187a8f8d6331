"""Each of a project's files as IBM's CLI would send it, with a `Ref` wherever an id belongs."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from packaging.requirements import Requirement

from wxokit.adk import payloads
from wxokit.adk.payloads import Payload
from wxokit.adk.tenant import Json
from wxokit.build.archives import zipped
from wxokit.build.proof import Built
from wxokit.build.requirements import Requirements
from wxokit.build.specs import BuiltSpec
from wxokit.build.toolkits import BuiltToolkit, address, package_archive
from wxokit.project.config import Project, variables_in
from wxokit.project.documents import read_bytes
from wxokit.project.errors import ProjectError
from wxokit.project.resources import Resource
from wxokit.project.specs import as_json
from wxokit.project.targets import BUILT_KEY
from wxokit.runtime.connections import sanitize
from wxokit.runtime.secrets import is_opaque

from .state import Ref

if TYPE_CHECKING:
    from wxokit.build.python_toolkits import PythonToolkit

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


class _AsWritten(Requirements):
    """A Langflow flow is not loaded here, so there is no installed version to pin."""

    def _pin(self, name: str, requirement: Requirement, where: str) -> str:
        return str(requirement)


def tools(built: Built | BuiltSpec) -> Iterator[ToolSource]:
    for tool in built.tools:
        spec = deepcopy(tool.spec)
        if isinstance(built, BuiltSpec):
            files = {f"{built.settings.name}.openapi.json": as_json({BUILT_KEY: True} | built.conversion.spec).encode()}
        else:
            spec["binding"]["python"]["requirements"] = lines = built.bundle.requirements.lines
            files = built.bundle.files | _requirements(*lines, payloads.ADK_REQUIREMENT)
            files |= {"tool-spec.json": json.dumps(spec, indent=2).encode()} if built.bundle.has_data else {}
        observable = tool.observable and isinstance(built, Built)
        yield ToolSource(spec, files | _FORMAT, _bindings(built.connections), observable)


def flow(project: Project, resource: Resource) -> ToolSource:
    """The ADK's own kind of flow, or Langflow's."""
    if "spec" in resource.document:
        return ToolSource(payloads.flow(resource.document, resource.label))
    path, settings = resource.path, project.settings(resource.path)
    listing = settings.requirements or path.with_name("requirements.txt")
    given = _AsWritten(listing if listing.is_file() else None).lines
    spec, lines = payloads.langflow(resource.document, given, resource.label)
    if fields := sorted(set(_embedded_keys(resource.document, settings.connections))):
        raise ProjectError(
            f"{resource.label}: holds a secret in {', '.join(fields)}, which anyone who exports the tool could read. "
            "In Langflow, make it a global variable named APP_ID_ENTRY, after a connection's entry, and export again."
        )
    files = {f"{path.stem}.json": path.read_bytes()} | _requirements(*lines) | _FORMAT
    return ToolSource(spec, files, {app_id: Ref("connection", app_id) for app_id in settings.connections})


def _embedded_keys(langflow: Json, app_ids: Iterable[str]) -> Iterator[str]:
    """The password fields that hold a key, and not a variable's name."""
    variables = tuple(f"{app_id}_" for app_id in app_ids)
    for node in langflow["data"]["nodes"]:
        for name, given in node.get("data", {}).get("node", {}).get("template", {}).items():
            is_typed_in = isinstance(given, dict) and given.get("password") and not given.get("load_from_db")
            if is_typed_in and is_opaque(value := str(given.get("value"))) and not value.startswith(variables):
                yield name


def mcp_toolkit(project: Project, built: BuiltToolkit) -> ToolkitSource:
    toolkit = built.toolkit
    body = payloads.toolkit(toolkit.document | ({"url": address(toolkit)} if toolkit.url else {}), built.label)
    names = list(toolkit.tools) or ["*"]
    body["mcp"] |= {"tools": names, "connections": _bindings(body["mcp"]["connections"])}
    secrets = frozenset(os.environ[name] for name in variables_in(toolkit.url or ""))
    return ToolkitSource(body, names, package_archive(toolkit, project.root / "dist", project.root), secrets)


def python_toolkit(built: "PythonToolkit") -> ToolkitSource:
    body, lines = payloads.toolkit(built.resource.document, built.resource.label), built.requirements.lines
    python = body["python"]
    python["connections"] = _bindings([*python["connections"], *built.connections])
    # As with IBM's CLI, a file that lists its tools' specs has the last word.
    python.setdefault("tools", [each | {"binding": each["binding"] | {"requirements": lines}} for each in built.tools])
    archive = zipped(built.files | _requirements(*lines, payloads.ADK_REQUIREMENT) | _FORMAT)
    return ToolkitSource(body, [each["name"] for each in python["tools"]], archive, built.secrets, built.observable)


def connection(resource: Resource) -> ConnectionSource:
    body, where = payloads.connection(resource.document, resource.label), resource.label
    environments = resource.document.get("environments")
    if not isinstance(environments, dict):
        raise ProjectError(f"{where}: needs `environments`, with `draft` and `live` under it.")
    sides = {each: payloads.configuration(body["app_id"], each, given, where) for each, given in environments.items()}
    return ConnectionSource(body, sides)


def agent(resource: Resource) -> Payload:
    return Payload(*map(_linked_agent, payloads.agent(resource.document, resource.label)))


def custom_agent(project: Project, resource: Resource) -> Payload:
    if resource.path.name.lower() not in ("agent.yaml", "agent.yml"):
        raise ProjectError(f"{resource.label}: the platform reads a custom agent's agent.yaml. Rename this file.")
    payload = payloads.custom_agent(resource.document.get("name"), resource.label)
    if connections := list(_bindings(project.settings(resource.path).connections).values()):
        payload = Payload(*(body | {"connection_ids": connections} for body in payload))
    return payload


def knowledge_base(resource: Resource) -> KnowledgeSource:
    payload = payloads.knowledge_base(resource.document, resource.label)
    for body in payload:
        for index in body.get("conversational_search_tool", {}).get("index_config") or ():
            index |= {"connection_id": Ref("connection", index["app_id"])} if index.get("app_id") else {}
        if app_id := body.get("content_source", {}).pop("app_id", None):
            body["content_source"]["connection_id"] = Ref("connection", app_id)
    source = KnowledgeSource(payload, {}, {})
    if "content_source" in payload.full:
        # Its documents are paths in that source.
        return source
    payload.declared.pop("documents", None)
    for each in payload.full.pop("documents", None) or ():
        given = each if isinstance(each, dict) else {"path": each}
        path = resource.path.parent / given["path"].replace("\\", "/")
        if path.name in source.documents:
            raise ProjectError(f"{resource.label}: two documents are named {path.name}. Rename one.")
        source.documents[path.name] = read_bytes(path, 100_000_000)
        source.urls.update({path.name: given["url"]} if given.get("url") else {})
    return source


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
