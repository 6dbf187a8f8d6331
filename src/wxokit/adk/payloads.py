"""What IBM's CLI would send for a file, made by IBM's own models. Names are still names here, and not ids.

This leans on the ADK's internals (2.19.1): the two functions that check and shape credentials, and the
runner that its CLI adds to a Langflow flow's requirements.
"""

import re
from copy import deepcopy
from typing import Any, NamedTuple

import ibm_watsonx_orchestrate
from ibm_watsonx_orchestrate.agent_builder.agents import Agent, AssistantAgent, ExternalAgent
from ibm_watsonx_orchestrate.agent_builder.connections import types as connections
from ibm_watsonx_orchestrate.agent_builder.knowledge_bases.knowledge_base import KnowledgeBase
from ibm_watsonx_orchestrate.agent_builder.toolkits.types import (
    ToolkitMCPInputSpec,
    ToolkitPythonInputSpec,
    ToolkitSpec,
)
from ibm_watsonx_orchestrate.agent_builder.tools.flow_tool import create_flow_json_tool
from ibm_watsonx_orchestrate.agent_builder.tools.types import ToolSpec
from ibm_watsonx_orchestrate.cli.commands.connections import connections_controller

from .refusals import AdkError, refusals
from .specs import as_sent

Json = dict[str, Any]

ADK_REQUIREMENT = f"ibm-watsonx-orchestrate=={ibm_watsonx_orchestrate.__version__}"
#: What a client may write of a tool. The tenant adds more when it is read.
TOOL_FIELDS = frozenset(ToolSpec.model_fields) - {"id", "workspace"}
_AGENTS = {"native": Agent, "external": ExternalAgent, "assistant": AssistantAgent}
AGENT_FIELDS = {kind: frozenset(model.model_fields) - {"id", "workspace"} for kind, model in _AGENTS.items()}

_OAUTH = "client_id client_secret token_url grant_type"
#: The entries that each type of connection takes, named as the flags of `orchestrate connections set-credentials`.
CREDENTIAL_KEYS = {
    "basic_auth": "username password server_cert",
    "bearer_token": "token",
    "api_key_auth": "api_key",
    "oauth2_auth_code": "client_id client_secret token_url auth_url scope",
    "oauth2_client_creds": f"{_OAUTH} scope send_via",
    "oauth2_password": f"{_OAUTH} scope username password",
    "oauth_on_behalf_of_flow": f"{_OAUTH} app_token_key",
    "oauth2_token_exchange": f"{_OAUTH} app_token_key",
    "oauth2_jwt_bearer": f"{_OAUTH} iss aud exp include_jti alg private_key kid private_key_password",
}


class Payload(NamedTuple):
    """`full` has IBM's defaults filled in. `declared` is the part of it that the file gives."""

    full: Json
    declared: Json


def _given(full: Any, given: Any) -> Any:
    if isinstance(full, dict) and isinstance(given, dict):
        return {key: _given(value, given[key]) for key, value in full.items() if key in given}
    return full


def _payload(model: Any, **options: Any) -> Payload:
    full = model.model_dump(mode="json", exclude_none=True, **options)
    for ours in ("id", "workspace", "tenant_id", "created_by", "created_on", "updated_at"):
        full.pop(ours, None)
    return Payload(full, _given(full, model.model_dump(mode="json", exclude_unset=True, **options)))


def agent(document: Json, where: str) -> Payload:
    kind = document.get("kind") or "native"
    with refusals(where):
        # With no `llm` at all, IBM's model asks the active environment for its default.
        model = _AGENTS[kind].model_validate(({"llm": None} if kind == "native" else {}) | deepcopy(document))
        payload = _payload(model, by_alias=kind == "assistant")
    # With no `config`, IBM's model makes one up from the file's top keys and its own defaults.
    made_up = payload.declared.pop("config", {}) if document.get("config") is None else {}
    if config := {key: value for key, value in made_up.items() if key in document}:
        payload.declared["config"] = config
    return payload


def custom_agent(name: object, where: str) -> Payload:
    """The tenant reads all else from the manifest in its upload."""
    given = {"kind": "native", "name": name, "style": "custom"}
    return Payload(agent(given | {"description": "Custom agent imported from directory"}, where).full, given)


def knowledge_base(document: Json, where: str) -> Payload:
    with refusals(where):
        model = KnowledgeBase.model_validate(deepcopy(document)).validate_documents_or_index_exists()
        model.prioritize_built_in_index = bool(model.documents)
        return _payload(model, exclude={"sync_job"})


def toolkit(document: Json, where: str) -> Json:
    with refusals(where):
        model = ToolkitPythonInputSpec if document["kind"] == "python" else ToolkitMCPInputSpec
        spec = ToolkitSpec.generate_toolkit_spec(model.model_validate(deepcopy(document)))
        return dict(spec.model_dump(mode="json", exclude_unset=True, exclude_none=True))


def flow(model: Json, where: str) -> Json:
    with refusals(where):
        name, description = model["spec"]["name"], model["spec"].get("description")
        return as_sent(create_flow_json_tool(model, name, description, "read_only").__tool_spec__)


def langflow(document: Json, given: list[str], where: str) -> tuple[Json, list[str]]:
    """Its tool, and its requirements: the runner, those that are given, and what its components import."""
    from ibm_watsonx_orchestrate.agent_builder.tools.langflow_tool import create_langflow_tool
    from ibm_watsonx_orchestrate.cli.commands.tools import tools_controller as cli

    with refusals(where):
        tool = create_langflow_tool(deepcopy(document), connections={}, show_details=False)
    lines = [*given, *sorted(set(tool.requirements))]
    has_runner = any(re.split(r"[^\w-]", line.lower())[0] in cli.DEFAULT_LANGFLOW_RUNNER_MODULES for line in lines)
    return as_sent(tool.__tool_spec__), lines if has_runner else [*cli.DEFAULT_LANGFLOW_TOOL_REQUIREMENTS, *lines]


def connection(document: Json, where: str) -> Json:
    with refusals(where):
        resource = document.get("resource") and connections.ConnectionResource(**document["resource"])
        return {"app_id": document["app_id"]} | (
            {"resource": resource.model_dump(exclude_none=True)} if resource else {}
        )


def configuration(app_id: str, environment: str, document: Json, where: str) -> Json:
    with refusals(where):
        given = deepcopy(document) | {"app_id": app_id, "environment": environment}
        return dict(connections.ConnectionConfiguration.model_validate(given).model_dump(mode="json"))


def connection_type(configuration: Json) -> str:
    scheme = configuration.get("security_scheme")
    return str(configuration.get("auth_type") if scheme == "oauth2" else scheme)


def credentials(kind: str, entries: dict[str, str], where: str) -> dict[str, Json]:
    """The bodies that store these entries: `runtime_credentials`, or for OAuth `app_credentials`, or both."""
    if kind == "key_value_creds":
        if "url" in entries:
            raise AdkError(f"{where}: the platform drops an entry named url. Rename it, or set the YAML's server_url.")
        return {"runtime_credentials": dict(entries)}
    given, allowed = {key.lower(): value for key, value in entries.items()}, CREDENTIAL_KEYS.get(kind, "").split()
    if given.keys() - allowed:
        # The unknown key is not repeated, since it may be a secret on the wrong side of the `=`.
        raise AdkError(
            f"{where}: a connection of type {kind} takes only these entries: {', '.join(allowed) or 'none'}."
        )
    if empty := [key for key, value in given.items() if not value.strip()]:
        raise AdkError(f"{where}: {empty[0]} is empty, and would wipe what is stored. Fill it in, or remove it.")
    try:
        with refusals(where):
            type = connections.ConnectionType(kind)
            connections_controller._validate_connection_params(type, **given)
            body = connections_controller._get_credentials(type, **given).model_dump(mode="json", exclude_none=True)
    except AdkError as error:
        raise AdkError(f"{error} Its entries are {', '.join(allowed)}.") from None
    if not kind.startswith("oauth"):
        return {"runtime_credentials": body}
    login = {key: body.pop(key) for key in ("username", "password") if key in body}
    return {"app_credentials": body} | ({"runtime_credentials": login} if login else {})
