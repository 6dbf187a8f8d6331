"""Which tenant to deploy to, and a token for it, from IBM's own login.

This leans on the ADK's internals (2.19.1): its two settings files, which it only reads, and `ServiceInstance`.
"""

import os
import re
import threading
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from types import SimpleNamespace
from typing import Any

import requests
import yaml
from ibm_watsonx_orchestrate.client import utils as ibm
from ibm_watsonx_orchestrate.client.credentials import Credentials
from ibm_watsonx_orchestrate.client.local_service_instance import LocalServiceInstance
from ibm_watsonx_orchestrate.client.service_instance import ServiceInstance

from . import transport
from .refusals import AdkError, quiet
from .transport import RequestError, is_passing, retrying, unanswered

_AUTH_TYPES = ("ibm_iam", "mcsp", "mcsp_v1", "mcsp_v2", "cpd", "k8s")
_LOCAL = r"http://(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]|host\.docker\.internal)"
_ADDRESS = re.compile(rf"(?:{_LOCAL}|https://(?:[\w.-]+|\[[\da-f:]+\]))(?::\d{{1,5}})?(?:/[^\s?#]*)?")


@dataclass(frozen=True)
class Target:
    """`name` is that of the ADK's environment, or the variable that stands in for one."""

    name: str
    url: str
    auth_type: str
    iam_url: str | None = None
    workspace: str | None = None
    verify: str | bool | None = None
    token: str | None = field(default=None, repr=False)

    @property
    def is_local(self) -> bool:
        return bool(ibm.is_local_dev(self.url))

    @property
    def has_workspaces(self) -> bool:
        return bool(ibm.is_ibm_cloud_platform(self.url)) or self.auth_type in ("cpd", "k8s")


def _variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _setting(file: str, *keys: Any) -> Any:
    path = Path.home() / file
    try:
        value = yaml.load(path.read_bytes(), yaml.CSafeLoader) if path.exists() else None
    except yaml.YAMLError:
        raise AdkError(f"{path}: is not valid YAML. Delete it, and run `orchestrate env activate`.") from None
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def find_target() -> Target:
    """The tenant in WXO_URL, or else the ADK's active environment."""
    name, config = "WXO_URL", ".config/orchestrate/config.yaml"
    if _variable(name):
        given = {"wxo_url": _variable(name), "iam_url": _variable("WXO_IAM_URL")}
        given["auth_type"], workspace, token = _variable("WXO_AUTH_TYPE"), _variable("WXO_WORKSPACE"), None
    else:
        name = _setting(config, "context", "active_environment")
        given = _setting(config, "environments", name) or {}
        workspace = _variable("WXO_WORKSPACE") or _setting(config, "context", "active_workspace")
        token = _setting(".cache/orchestrate/credentials.yaml", "auth", name, "wxo_mcsp_token")
    url = (given.get("wxo_url") or "").rstrip("/")
    if not url:
        raise AdkError(
            "There is no tenant to deploy to. Run `orchestrate env activate`, or set WXO_URL and WXO_API_KEY."
        )
    for address in filter(None, (url, given.get("iam_url"))):
        if not _ADDRESS.fullmatch(address):
            raise AdkError(f"{name}: its addresses must start with https://, and hold no credentials, query or space.")
    auth_type = given.get("auth_type") or _auth_type(url)
    if auth_type not in _AUTH_TYPES:
        raise AdkError(f"{name}: {auth_type!r} is no type of login. The choices are {', '.join(_AUTH_TYPES)}.")
    verify = (False if given.get("bypass_ssl") else given.get("verify")) if auth_type in ("cpd", "k8s") else None
    target = Target(name, url, auth_type, given.get("iam_url"), workspace, verify, token)
    if _variable("WXO_WORKSPACE") and not target.has_workspaces:
        raise AdkError("Only IBM Cloud and CPD have workspaces. Unset WXO_WORKSPACE.")
    for file in (verify, os.environ.get("REQUESTS_CA_BUNDLE")):
        if file and isinstance(file, str) and not os.path.exists(file):
            raise AdkError(f"There is no certificate {file}. Check REQUESTS_CA_BUNDLE, or the environment's --verify.")
    return target


def _auth_type(url: str) -> str:
    """As IBM infers it, which would also consult the active environment, whatever the URL."""
    if ibm.is_ibm_cloud_platform(url):
        return "ibm_iam"
    if url.lower().startswith("https://cpd"):
        return "cpd"
    return "mcsp_v2" if ibm.detect_mcsp_key_type(_variable("WXO_API_KEY")) == "k2" else "mcsp"


class _Verified(ServiceInstance):  # type: ignore[misc]
    """IBM's login, which on CPD would send the key without checking the server's certificate."""

    def _get_authenticator(self, auth_type: str) -> Any:
        authenticator = super()._get_authenticator(auth_type)
        authenticator.token_manager.disable_ssl_verification = False
        authenticator.token_manager.http_config = {"timeout": transport.TIMEOUT, "verify": self._client.verify}
        return authenticator


class Login:
    """Gives every thread a valid token."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._key, self._password = _variable("WXO_API_KEY"), os.environ.get("WXO_PASSWORD") or None
        self._token = target.token
        self._lock = threading.Lock()
        #: What no message may show.
        self.secrets = set(filter(None, (self._key, self._password, self._token)))

    def token(self, refused: str | None = None) -> str:
        with self._lock:
            if not self._token or self._token == refused or not ibm.check_token_validity(self._token):
                self._token = self._renewed()
                self.secrets.add(self._token)
            return self._token

    def _renewed(self) -> str:
        target = self.target
        if not (self._key or self._password or target.is_local):
            activate = "" if target.name == "WXO_URL" else f", or run `orchestrate env activate {target.name}`"
            raise AdkError(f"The login to {target.url} is missing or has expired. Set WXO_API_KEY{activate}.")
        if target.auth_type in ("cpd", "k8s") and not _variable("WXO_USERNAME"):
            raise AdkError(f"The login to {target.url} needs a user's name. Set WXO_USERNAME.")
        try:
            with quiet():
                return retrying(self._in_time)
        except RequestError as error:
            # Not a RequestError, or the request that needed the token would repeat all these attempts.
            raise AdkError(str(error)) from None

    def _in_time(self) -> str:
        """Developer Edition's login has no timeout of its own."""
        outcome = SimpleQueue[str | RequestError]()
        threading.Thread(target=lambda: outcome.put(self._log_in()), daemon=True).start()
        try:
            answer = outcome.get(timeout=sum(transport.TIMEOUT))
        except Empty:
            answer = RequestError(f"The login to {self.target.url} timed out.", passing=False)
        if isinstance(answer, RequestError):
            raise answer
        return answer

    def _log_in(self) -> str | RequestError:
        target, what = self.target, f"The login to {self.target.url}"
        try:
            credentials = Credentials(
                url=target.url,
                iam_url=target.iam_url,
                api_key=self._key,
                username=_variable("WXO_USERNAME"),
                password=None if self._key else self._password,
                auth_type=target.auth_type,
            )
            client = SimpleNamespace(credentials=credentials, token=None, verify=target.verify)
            (LocalServiceInstance if target.is_local else _Verified)(client)
        except Exception as error:  # noqa: BLE001 - IBM's error names no cause, but has one behind it
            cause = error if target.is_local else error.__context__
            response = getattr(cause, "http_response", getattr(cause, "response", None))
            if response is None and isinstance(cause, requests.RequestException):
                return unanswered(what, cause)
            passing = response is not None and is_passing(response.status_code)
            how = "failed" if response is None else f"answered {response.status_code}"
            advice = "" if passing else f" Check WXO_API_KEY, and that the type of login is {target.auth_type}."
            return RequestError(f"{what} {how}.{advice}", passing=passing)
        return str(client.token)
