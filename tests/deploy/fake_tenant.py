"""A watsonx Orchestrate tenant on loopback, over HTTPS, with the habits that others report of the real one.

It lets two things have one name, so that a repeated request shows as a duplicate.
"""

import copy
import datetime
import hashlib
import io
import ipaddress
import json
import re
import socket
import ssl
import threading
import time
import uuid
import zipfile
from contextlib import suppress
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

SIGNING_KEY = jwt.Key.load("k" * 32, "HS256")
API_KEY = "key-of-the-fake-tenant"
COLLECTIONS = (
    "agents/external-chat|assistants/watsonx|agents|tools|toolkits|knowledge-bases|skills|voice_configurations"
)
APP = "connections/applications"
ROUTES = []


class Refusal(Exception):
    pass


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    body: Any
    files: dict

    @property
    def is_login(self):
        return self.path.endswith(("/token", "/authorize"))


def route(methods, pattern):
    def register(function):
        ROUTES.append((methods.split(), re.compile(pattern), function))
        return function

    return register


def need(value, status=404, detail="not found"):
    if not value:
        raise Refusal(status, {"detail": detail})
    return value


class FakeTenant:
    def __init__(self):
        self.lock = threading.RLock()
        self.keeps_tags, self.shows_credentials, self.shows_releases = True, False, True
        self.token_life, self.latency, self.server_tools = 7200, 0, ["get_contact", "update_deal"]
        #: The status in which a release or an index ends.
        self.release_ends, self.index_ends = "success", "ready"
        self.sync_ends, self.spells_tools_out, self.takes_skill_ids = "stable", False, True
        self.tokens = set()
        self.clear()

    def clear(self):
        self.rows = {name: {} for name in [*COLLECTIONS.split("|"), APP]}
        self.archives, self.configurations, self.credentials, self.live, self.indexes = {}, {}, {}, {}, {}
        self.has_executor, self.requests = False, []
        #: Called with each request and a function that serves it. It gives the answer, or None to hang up.
        self.fault = lambda request, serve: serve()

    def copy(self):
        return copy.deepcopy(
            {
                name: getattr(self, name)
                for name in "rows archives configurations credentials live indexes has_executor".split()
            }
        )

    def restore(self, saved):
        self.clear()
        vars(self).update(copy.deepcopy(saved))

    def named(self, collection, name):
        (row,) = [row for row in self.rows[collection].values() if row["name"] == name]
        return row

    def add(self, collection, body):
        id = str(uuid.uuid4())
        self.rows[collection][id] = body | {"id": id}
        return self.rows[collection][id]

    def writes(self):
        """What has been written since this was last called."""
        found, self.requests = [each for each in self.requests if each.method != "GET" and not each.is_login], []
        return [self.with_names(f"{each.method} {each.path}") for each in found]

    def with_names(self, text):
        names = {id: row["name"] for rows in self.rows.values() for id, row in rows.items()}
        return re.sub(
            r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", lambda match: f"<{names.get(match[0], 'gone')}>", text
        )

    def snapshot(self):
        """All that it holds, with names for ids."""
        held = {}
        for collection, rows in self.rows.items():
            for id, row in rows.items():
                key, live = f"{collection} {row['name']}", self.live.get(id, {})
                assert key not in held, f"{key} is there twice"
                held[key] = row | {"upload": unzip(self.archives[id])} if id in self.archives else dict(row)
                held[key] |= (
                    {"documents": self.indexes[id]["documents"], "index": self.indexes[id]["status"]}
                    if id in self.indexes
                    else {}
                )
                held[key] |= (
                    {"released": live["versions"][-1]["agent"], "status": live["status"]}
                    if live.get("versions")
                    else {}
                )
        held |= {f"configuration {' '.join(key)}": value for key, value in self.configurations.items()}
        held |= {f"credentials {' '.join(key)}": value for key, value in self.credentials.items()}
        return json.loads(self.with_names(json.dumps(held)))

    def answer(self, request, authorization):
        time.sleep(self.latency)

        def serve():
            try:
                if not request.is_login:
                    need(authorization.removeprefix("Bearer ") in self.tokens, 401, "the token has expired")
                for methods, pattern, function in ROUTES:
                    if request.method in methods and (match := pattern.fullmatch(request.path)):
                        found = function(self, request, *map(unquote, match.groups()))
                        return 200, {} if found is None else copy.deepcopy(found)
                return 404, {"detail": "no such route"}
            except Refusal as refusal:
                return refusal.args

        with self.lock:
            self.requests.append(request)
            return self.fault(request, serve)

    @route("POST", r".*/(?:apikeys/token|identity/token|v1/authorize)")
    def log_in(self, request):
        need(API_KEY in str(request.body), 400, "wrong key")
        now = int(time.time())
        self.tokens.add(
            token := jwt.encode({"iat": now, "exp": now + self.token_life, "jti": uuid.uuid4().hex}, SIGNING_KEY)
        )
        return {"token": token, "access_token": token, "expires_in": self.token_life}

    @route("GET", "models/list")
    def models(self, request):
        return {
            "resources": [
                {"id": "ibm/other", "description": "", "tags": []},
                {"id": "ibm/usual", "description": "", "tags": ["default"]},
            ]
        }

    @route("GET", "workspaces")
    def workspaces(self, request):
        return [{"name": "Sales", "workspace_id": "sales-id"}]

    @route("GET", APP)
    def connections(self, request):
        apps = [{"app_id": row["name"], "connection_id": id} for id, row in self.rows[APP].items()]
        if "app_id" in request.query:
            return need([app for app in apps if [app["app_id"]] == request.query["app_id"]])[0]
        return {
            "applications": [
                self._shown(each) | app
                for app in apps
                for key, each in self.configurations.items()
                if key[0] == app["app_id"]
            ]
        }

    def _shown(self, configuration):
        return {key: value for key, value in configuration.items() if key != "name"} | {
            "config_id": "c",
            "tenant_id": "t",
        }

    @route("POST", APP)
    def add_connection(self, request):
        need(all(row["name"] != request.body["app_id"] for row in self.rows[APP].values()), 409, "taken")
        self.add(APP, request.body | {"name": request.body["app_id"]})

    @route("GET", APP + r"/([^/]+)/configurations/(\w+)")
    def configuration(self, request, *key):
        return self._shown(need(self.configurations.get(key)))

    @route("POST PATCH", APP + r"/([^/]+)/configurations/?(\w*)")
    def configure(self, request, app_id, _):
        body, key = request.body, (app_id, request.body["environment"])
        need((key in self.configurations) == (request.method == "PATCH"), 409, "wrong method")
        need(body["security_scheme"] == "oauth2" or not body.get("auth_type"), 400, "auth_type is for OAuth")
        self.configurations[key] = {name: value for name, value in body.items() if value is not None}

    @route("GET", APP + r"/([^/]+)/credentials/(\w+)")
    def app_credentials(self, request, app_id, environment, part="app_credentials"):
        stored = need(self.credentials.get((app_id, environment, part)))
        return {part: stored if self.shows_credentials else {}}

    @route("GET", APP + "/runtime_credentials")
    def runtime_credentials(self, request):
        return self.app_credentials(request, *request.query["app_id"], *request.query["env"], "runtime_credentials")

    @route("POST PATCH DELETE", APP + r"/([^/]+)/configs/(\w+)/(\w*)credentials")
    def store(self, request, app_id, environment, kind):
        key = app_id, environment, f"{kind or 'app_'}credentials"
        need((need(self.configurations.get(key[:2]))["security_scheme"] == "oauth2") != bool(kind))
        need((key in self.credentials) != (request.method == "POST"), 409 if request.method == "POST" else 404)
        if request.method == "DELETE":
            del self.credentials[key]
        else:
            self.credentials[key] = {name: value for name, value in request.body[key[2]].items() if name != "url"}

    @route("POST", "knowledge-bases/documents()")
    @route("PATCH", "knowledge-bases/([^/]+)/documents")
    def index(self, request, id):
        body = json.loads(request.body["knowledge_base"])
        id = id or self.add("knowledge-bases", {})["id"]
        self.rows["knowledge-bases"][id] |= body
        documents = {name: data.decode(errors="replace") for name, data in request.files.items()}
        self.indexes[id] = {"documents": documents, "status": "rebuilding" if documents else "not_ready"}
        return {"knowledge_base": id}

    @route("POST", "knowledge-bases")
    def add_connector(self, request):
        need("app_id" not in request.body["content_source"], 422, "unknown field")
        id = self.add("knowledge-bases", request.body)["id"]
        self.indexes[id] = {"documents": {}, "status": "unknown"}
        return {"knowledge_base": id}

    @route("POST", "knowledge-bases/([^/]+)/sync")
    def sync(self, request, id):
        need(self.indexes[id]["status"] != "in_progress", 409, "a sync is under way")
        fetched = dict.fromkeys(self.rows["knowledge-bases"][id]["documents"], "")
        self.indexes[id] = {"documents": fetched, "status": "in_progress"}

    @route("GET", "voice_configurations")
    def voices(self, request):
        rows = self.rows["voice_configurations"].items()
        return {"voice_configurations": [row | {"voice_configuration_id": id} for id, row in rows]}

    @route("GET", "knowledge-bases/([^/]+)/status")
    def index_status(self, request, id):
        index = self.indexes[id]
        if "content_source" in self.rows["knowledge-bases"][id]:
            index["status"] = (
                self.sync_ends if index["status"] == "in_progress" and index.get("seen") else index["status"]
            )
            index["seen"] = True
            return {"sync_state": index["status"]}
        status, index["status"] = (
            index["status"],
            self.index_ends if index["status"] == "rebuilding" else index["status"],
        )
        documents = [{"metadata": {"original_file_name": name}} for name in index["documents"]]
        return {"ready": status == "ready", "built_in_index_status": status, "documents": documents}

    @route("GET", f"({COLLECTIONS})")
    def listing(self, request, collection):
        rows = [
            row for row in self.rows[collection].values() if row["name"] in request.query.get("names", [row["name"]])
        ]
        rows = [
            {"tenant_id": "t", "updated_at": str(time.time()), "display_name": None} | copy.deepcopy(row)
            for row in rows
        ]
        for row in rows if collection == "tools" else ():
            row["binding"].get("python", {}).pop("agent_run_paramater", None)
            row["tags"] = row.get("tags") if self.keeps_tags else None
        return rows

    @route("POST", "toolkits")
    def add_toolkit(self, request):
        if "python" in request.body:
            return self.update_toolkit(request, self.add("toolkits", {"tools": []})["id"])
        mcp = request.body["mcp"]
        for id in mcp["connections"].values() if "server_url" in mcp else ():
            key = self.rows[APP][id]["name"], "draft", "runtime_credentials"
            need(key in self.credentials, 500, "Gateway creation failed: 502")
        row = self.add("toolkits", request.body)
        tool = {
            "description": "From the server.",
            "permission": "read_only",
            "toolkit_id": row["id"],
            "binding": {"mcp": {}},
        }
        names = [name for name in self.server_tools if mcp["tools"] == ["*"] or name in mcp["tools"]]
        row["tools"] = [self.add("tools", tool | {"name": f"{row['name']}:{name}"})["id"] for name in names]
        if self.spells_tools_out:
            row["mcp"] = mcp | {"tools": names}
        return {"id": row["id"]}

    @route("PATCH", "toolkits/([^/]+)")
    def update_toolkit(self, request, id):
        row = need(self.rows["toolkits"].get(id))
        need("mcp" not in row, 400, "an MCP toolkit cannot be updated")
        row |= request.body
        old = {tool["name"]: tool["id"] for tool in map(self.rows["tools"].pop, row["tools"])}
        row["tools"] = []
        for tool in row["python"]["tools"]:
            name = f"{row['name']}:{tool['name']}"
            row["tools"].append(own := old.get(name) or str(uuid.uuid4()))
            self.rows["tools"][own] = tool | {
                "id": own,
                "name": name,
                "toolkit_id": id,
                "binding": {"python": tool["binding"]},
            }
        return {"id": id}

    @route("DELETE", "toolkits/([^/]+)")
    def delete_toolkit(self, request, id):
        for tool in need(self.rows["toolkits"].pop(id, None))["tools"]:
            del self.rows["tools"][tool]

    @route("POST", f"({COLLECTIONS})")
    def create(self, request, collection):
        self._check_links(request.body)
        return {"id": self.add(collection, request.body)["id"]}

    def _check_links(self, body):
        known = {id for rows in self.rows.values() for id in rows}
        links = [id for key in ("tools", "collaborators", "knowledge_base") for id in body.get(key, ())]
        need(known.issuperset(links), 422, "unknown id")
        skills = {row["id" if self.takes_skill_ids else "name"] for row in self.rows["skills"].values()}
        need(skills.issuperset(body.get("skills", ())), 400, "Skills not found")

    @route("PUT", "(tools)/([^/]+)")
    @route("PATCH", "(agents/external-chat|assistants/watsonx|agents|knowledge-bases)/([^/]+)")
    def update(self, request, collection, id):
        self._check_links(request.body)
        row = need(self.rows[collection].get(id))
        self.rows[collection][id] = (row if request.method == "PATCH" else {"id": id}) | request.body

    @route("POST", "(tools|toolkits|agents)/([^/]+)/upload")
    def upload(self, request, collection, id):
        need(self.rows[collection].get(id))
        had_executor, self.has_executor = self.has_executor, True
        need(had_executor, 500, "executor-deployment-1-svc already exists")
        (self.archives[id],) = request.files.values()

    @route("GET", "(?:tools|toolkits|agents)/([^/]+)/download")
    def download(self, request, id):
        return need(self.archives.get(id))

    @route("GET", "agents/([^/]+)/environment")
    def environments(self, request, id):
        live = (
            [{"name": "live", "id": "l", "current_version": len(self.live[id]["versions"]) or None}]
            if id in self.live
            else []
        )
        return [{"name": "draft", "id": "d"}, *live]

    @route("POST", "agents/([^/]+)/environment")
    def add_environment(self, request, id):
        need(id not in self.live, 409, "it exists")
        self.live[id] = {"versions": [], "status": "none"}
        return {"name": "live", "id": "l"}

    @route("POST", "agents/([^/]+)/releases")
    def release(self, request, id):
        live, agent = need(self.live.get(id)), self.rows["agents"][id]
        need(live["status"] != "in_progress", 409, "a release is under way")
        others = [each for each in agent["collaborators"] if each in self.rows["agents"]]
        need(
            all(self.live.get(each, {}).get("status") == "success" for each in others),
            400,
            "a collaborator is not live",
        )
        live["versions"].append({"agent": copy.deepcopy(agent), "comments": request.body.get("comments")})
        live["status"] = "in_progress"

    @route("GET", "agents/([^/]+)/releases/status")
    def release_status(self, request, id):
        live = self.live[id]
        status, live["status"] = (
            live["status"],
            self.release_ends if live["status"] == "in_progress" else live["status"],
        )
        return {"deployment_status": status}

    @route("GET", r"agents/([^/]+)/releases/(\d+)")
    def version(self, request, id, number):
        return need(self.shows_releases and self.live[id]["versions"][int(number) - 1])


def unzip(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: hashlib.sha256(archive.read(name)).hexdigest() for name in archive.namelist()}


def parse(method, url, content_type, data):
    body, files = None, {}
    if content_type.startswith("multipart/"):
        parts = BytesParser().parsebytes(f"Content-Type: {content_type}\n\n".encode() + data).get_payload()
        files = {part.get_filename(): part.get_payload(decode=True) for part in parts if part.get_filename()}
        fields = [part for part in parts if not part.get_filename()]
        body = {part.get_param("name", header="content-disposition"): part.get_payload() for part in fields}
    elif data:
        body = (
            json.loads(data) if data[:1] == b"{" else {key: value for key, (value,) in parse_qs(data.decode()).items()}
        )
    url = urlsplit(url)
    return Request(
        method, re.sub(r".*/v1/(orchestrate/)?(?!authorize)", "", url.path), parse_qs(url.query), body, files
    )


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

    def __getattr__(self, name):
        return self.respond if name.startswith("do_") else super().__getattribute__(name)

    def respond(self):
        data = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
        answer = None
        if len(data) == length:
            request = parse(self.command, self.path, self.headers.get("Content-Type", ""), data)
            answer = self.server.tenant.answer(request, self.headers.get("Authorization", ""))
        if answer is None:
            self.close_connection = True
            return
        status, content, *headers = answer
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for header in [*headers, ("Content-Length", len(content)), ("Content-Type", "application/json")]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Serves whichever `tenant` it is given. `certificate` is the file for REQUESTS_CA_BUNDLE."""

    request_queue_size = socket.SOMAXCONN

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tenant, self.url = FakeTenant(), f"https://127.0.0.1:{self.server_port}"
        self.certificate = folder / "tenant.pem"
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(*_certify(self.certificate))
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, request, address):
        # A client that is killed hangs up at any point.
        with suppress(OSError), self._tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, address)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def variables(self):
        """What points `wxokit deploy` here."""
        login = {"WXO_URL": f"{self.url}/instances/one", "WXO_IAM_URL": self.url, "WXO_AUTH_TYPE": "mcsp_v1"}
        return login | {"WXO_API_KEY": API_KEY, "REQUESTS_CA_BUNDLE": str(self.certificate)}

    @property
    def activation(self):
        """The arguments that point `orchestrate` here, and nowhere else."""
        return [
            ["env", "add", "-n", "fake", "-u", f"{self.url}/instances/one", "--iam-url", self.url, "--type", "mcsp_v1"],
            ["env", "activate", "fake", "--api-key", API_KEY, "--skip-version-check"],
        ]


def _certify(file):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=fake tenant")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    pem = serialization.Encoding.PEM
    file.write_bytes(builder.add_extension(addresses, False).sign(key, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.with_suffix(".key").write_bytes(private)
    return file, file.with_suffix(".key")
