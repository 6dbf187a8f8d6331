"""A tenant's API, over IBM's clients. Every method may be called from any thread, and retries what is safe to repeat.

This leans on the ADK's internals (2.19.1). The clients' own `get` and `create` put names into a query unquoted,
and take the workspace from the active environment, whichever tenant is meant. So their request methods are called here.
"""

import json
import re
import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any
from urllib.parse import quote

from ibm_watsonx_orchestrate.client.agents import agent_client
from ibm_watsonx_orchestrate.client.base_api_client import BaseWXOClient
from ibm_watsonx_orchestrate.client.connections.connections_client import ConnectionsClient
from ibm_watsonx_orchestrate.client.connections.utils import LOCAL_CONNECTION_MANAGER_PORT
from ibm_watsonx_orchestrate.client.knowledge_bases.knowledge_base_client import KnowledgeBaseClient
from ibm_watsonx_orchestrate.client.voice_configurations.voice_configurations_client import VoiceConfigurationsClient
from ibm_watsonx_orchestrate_core.utils.workspaces import GLOBAL_WORKSPACE_ID, GLOBAL_WORKSPACE_NAME
from urllib3.exceptions import InsecureRequestWarning

from .login import Login
from .refusals import AdkError
from .transport import RequestError, Session, expecting_answers, retrying

Json = dict[str, Any]

AGENT_KINDS = ("native", "external", "assistant")
#: Where a native agent has its starter prompts, its icon and the like.
MORE = "additional_properties"
_APPLICATIONS = "/connections/applications"
_NAMES_A_REQUEST = 40


def _or_none(call: Callable[[], Any]) -> Any:
    """The answer, or None for a 404."""
    try:
        return retrying(call)
    except RequestError as error:
        if error.status != 404:
            raise
        return None


def _flat(agent: Json) -> Json:
    """An agent as its file has it. IBM's function would drop the additional properties that it does not know."""
    flat: Json = agent_client.transform_agents_to_flat_agent_spec(deepcopy(agent))
    known = _nested(flat | {MORE: {}})[MORE]
    return flat | {MORE: {key: value for key, value in (agent.get(MORE) or {}).items() if key not in known}}


def _nested(agent: Json) -> Json:
    flat = deepcopy(agent)
    unknown = flat.pop(MORE, {})
    nested: Json = agent_client.transform_agents_from_flat_agent_spec(flat)
    return nested | {MORE: unknown | nested[MORE]}


class Tenant:
    """A `kind` is tool, toolkit, knowledge_base, one of `AGENT_KINDS`, connection, or (to read) skill or voice."""

    def __init__(self, login: Login) -> None:
        self.login, self.target = login, login.target
        self._session = Session(login)
        url = self.target.url
        if self.target.verify is False:
            # The environment was added with --insecure. IBM's own filter is not safe among threads.
            warnings.simplefilter("ignore", InsecureRequestWarning)
        self._api = self._client(BaseWXOClient, url)
        self._agents = self._client(agent_client.AgentClient, url)
        self._voices = self._client(VoiceConfigurationsClient, url)
        manager = re.sub(r"(:\d+)?$", f":{LOCAL_CONNECTION_MANAGER_PORT}", url, count=1)
        self._connections = self._client(ConnectionsClient, manager if self.target.is_local else url)
        self._paths = {
            "tool": "/tools",
            "toolkit": "/toolkits",
            "knowledge_base": self._client(KnowledgeBaseClient, url).base_endpoint,
            "native": self._agents.base_endpoint,
            "external": "/agents/external-chat",
            "assistant": "/assistants/watsonx",
            "skill": "/skills",
        }
        self.workspace_name: str = self.target.workspace or GLOBAL_WORKSPACE_NAME
        self.workspace = self._find_workspace()

    def close(self) -> None:
        self._session.close()

    def _client(self, kind: Any, url: str) -> Any:
        client = kind(base_url=url, is_local=self.target.is_local, verify=self.target.verify)
        client._session = self._session
        return client

    @expecting_answers()
    def _find_workspace(self) -> Json:
        name = self.workspace_name
        if not self.target.has_workspaces:
            return {}
        if name.lower() == GLOBAL_WORKSPACE_NAME.lower():
            return {"workspace_id": GLOBAL_WORKSPACE_ID}
        for each in retrying(lambda: self._api._get("/workspaces", params={"show_all": "true"})):
            if each.get("name") == name:
                return {"workspace_id": each["workspace_id"]}
        raise AdkError(f"The tenant has no workspace {name!r}. See `orchestrate workspaces list`.")

    def _path(self, kind: str, *parts: object) -> str:
        return "/".join([self._paths[kind], *(quote(str(part), safe="") for part in parts)])

    def rows(self, kind: str, names: Sequence[str] | None = None) -> list[Json]:
        """All of a kind, or those of these names. Each has an `id` and a `name`."""
        if kind == "connection":
            return self._connection_rows(names)
        if kind == "voice":
            return [{**each, "id": each["voice_configuration_id"]} for each in retrying(self._voices.list)]
        if names and len(names) > _NAMES_A_REQUEST:
            return self.rows(kind, names[:_NAMES_A_REQUEST]) + self.rows(kind, names[_NAMES_A_REQUEST:])
        query = {"names": names, "include": "global", "include_hidden": "true" if kind in AGENT_KINDS else None}
        rows = retrying(lambda: self._api._get(self._path(kind), params=query | self.workspace))
        if not isinstance(rows, list):
            raise AdkError(f"GET {self._path(kind)} did not give a list. Check the instance's URL.")
        rows = list(map(_flat, rows)) if kind == "native" else rows
        rows = [row for row in rows if names is None or row["name"] in names]
        return [row | {"kind": kind} for row in rows] if kind in AGENT_KINDS else rows

    def _connection_rows(self, names: Sequence[str] | None) -> list[Json]:
        def get(**query: str) -> Any:
            return _or_none(lambda: self._connections._get(_APPLICATIONS, params=query))

        found = (get(include_details="true") or {}).get("applications", []) if names is None else []
        found += [row for name in names or () if (row := get(app_id=name))]
        return list({row["app_id"]: {"id": row["connection_id"], "name": row["app_id"]} for row in found}.values())

    def _id_of(self, kind: str, name: str) -> str | None:
        return next((row["id"] for row in self.rows(kind, [name])), None)

    def create(self, kind: str, body: Json) -> str:
        """Create something that has no documents to upload, and give its id."""
        name = body["app_id" if kind == "connection" else "name"]

        def post() -> str | None:
            if kind == "connection":
                self._connections.create(body)
                return None
            sent = _nested(body) if kind == "native" else body
            answer: Json = self._api._post(self._path(kind), data=sent | self.workspace)
            return answer.get("id") or answer.get("knowledge_base")

        return self._created(kind, name, post)

    def _created(self, kind: str, name: str, post: Callable[[], str | None]) -> str:
        if made := retrying(post, lambda: self._id_of(kind, name)) or self._id_of(kind, name):
            return made
        raise AdkError(f"The tenant took {name}, but does not list it yet.")

    def update(self, kind: str, id: str, body: Json) -> None:
        """A tool is replaced whole, and anything else field by field."""
        send = self._api._put if kind == "tool" else self._api._patch
        if kind == "native":
            # An empty one might take the place of the tenant's.
            body = {key: value for key, value in _nested(body).items() if value or key != MORE}
        retrying(lambda: send(self._path(kind, id), data=body))

    def delete_toolkit(self, id: str) -> None:
        _or_none(lambda: self._api._delete(self._path("toolkit", id)))

    def upload(self, kind: str, id: str, archive: bytes) -> None:
        files = {"file": (f"{id}.zip", archive, "application/zip", {"Expires": "0"})}
        retrying(lambda: self._api._post(self._path(kind, id, "upload"), files=files))

    def download(self, kind: str, id: str) -> bytes | None:
        response = _or_none(lambda: self._api._get(self._path(kind, id, "download"), return_raw=True))
        return None if response is None else bytes(response.content)

    def save_knowledge_base(self, id: str | None, body: Json, documents: dict[str, bytes], urls: Json) -> str:
        form = {"knowledge_base": json.dumps(body if id else body | self.workspace)}
        form |= {"file_urls": json.dumps(urls)} if documents else {}
        options = {"data": form, "files": [("files", each) for each in documents.items()] or None}
        if id:
            retrying(lambda: self._api._patch_form_data(self._path("knowledge_base", id, "documents"), **options))
            return id
        path = self._path("knowledge_base", "documents")
        return self._created(
            "knowledge_base", body["name"], lambda: self._api._post_form_data(path, **options).get("knowledge_base")
        )

    def knowledge_status(self, id: str) -> Json:
        return dict(retrying(lambda: self._api._get(self._path("knowledge_base", id, "status"))))

    def sync(self, id: str, begun: Callable[[], object | None]) -> None:
        """Have a knowledge base fetch its documents from its content source."""
        retrying(lambda: self._api._post(self._path("knowledge_base", id, "sync"), data={}), begun)

    def default_model(self) -> str | None:
        models = (_or_none(lambda: self._api._get("/models/list")) or {}).get("resources", [])
        return next((model["id"] for model in models if "default" in (model.get("tags") or ())), None)

    def configuration(self, app_id: str, environment: str) -> Json | None:
        path = f"{_APPLICATIONS}/{quote(app_id, safe='')}/configurations/{environment}"
        found: Json | None = _or_none(lambda: self._connections._get(path))
        return found

    def configure(self, body: Json, *, exists: bool) -> None:
        app_id, environment = body["app_id"], body["environment"]
        app = quote(app_id, safe="")
        if exists:
            retrying(lambda: self._connections.update_config(app, environment, body))
        else:
            retrying(
                lambda: self._connections.create_config(app, body), lambda: self.configuration(app_id, environment)
            )

    def credentials(self, app_id: str, environment: str, part: str) -> Json | None:
        """What the tenant shows of `app_credentials` or `runtime_credentials`. None if it holds none."""
        app = quote(app_id, safe="")
        found = retrying(lambda: self._connections.get_credentials(app, environment, part == "app_credentials"))
        return dict(found.get(part) or {}) if found else None

    def set_credentials(self, app_id: str, environment: str, part: str, values: Json, *, exists: bool) -> None:
        arguments = quote(app_id, safe=""), environment, {part: values}, part == "app_credentials"
        if exists:
            retrying(lambda: self._connections.update_credentials(*arguments))
        else:
            retrying(
                lambda: self._connections.create_credentials(*arguments),
                lambda: self.credentials(app_id, environment, part),
            )

    def delete_credentials(self, app_id: str, environment: str, part: str) -> None:
        app = quote(app_id, safe="")
        _or_none(lambda: self._connections.delete_credentials(app, environment, part == "app_credentials"))

    def live_environment(self, agent: str) -> Json | None:
        environments = retrying(lambda: self._agents.get_environments_for_agent(agent))
        return next((each for each in environments if each.get("name") == "live"), None)

    def add_live_environment(self, agent: str) -> Json:
        path = self._path("native", agent, "environment")
        body = {"name": "live", "description": "Live"}
        return dict(retrying(lambda: self._api._post(path, data=body), lambda: self.live_environment(agent)))

    def released(self, agent: str, version: object) -> Json | None:
        found: Json | None = _or_none(lambda: self._api._get(self._path("native", agent, "releases", version)))
        return found

    def release(self, agent: str, environment: str, comment: str, made: Callable[[], object | None]) -> None:
        body = {"environment_id": environment, "comments": comment}
        retrying(lambda: self._api._post(self._path("native", agent, "releases"), data=body), made)

    def release_status(self, agent: str, environment: str) -> Json:
        path = self._path("native", agent, "releases", "status")
        return dict(_or_none(lambda: self._api._get(path, params={"environment_id": environment})) or {})
