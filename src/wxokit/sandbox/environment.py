"""The variables that a tool runs with: its connections, in the form in which the platform supplies them."""

import os
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from wxokit.build import AnyBuilt
from wxokit.build.proof import without_connections
from wxokit.project.config import CONFIG_FILE, Project
from wxokit.project.connections import Declared, declared_connection, local_credentials, scheme_of
from wxokit.project.errors import ProjectError
from wxokit.runtime.connections import ENTRY_PREFIX, KEY_VALUE, REQUIRED_ENTRIES, SCHEME_PREFIX, Environment, sanitize
from wxokit.runtime.redaction import field_names
from wxokit.timeline.people import APPROVERS_VARIABLE, READER_VARIABLE

from .mocks import Mocks

# What a Python process needs from any system.
_SYSTEM = ("HOME", "LANG", "LC_ALL", "PATH", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "TZ", "USERPROFILE")
# A tool acts for the agent, which must not be able to sign in as a person.
_PERSONAL = (APPROVERS_VARIABLE, READER_VARIABLE)


def _kinds_in_spec(tool: dict[str, Any]) -> list[str]:
    """The kinds of connection that an OpenAPI tool's security schemes call for."""
    schemes = tool["binding"].get("openapi", {}).get("security", ())
    return ["api_key" if each["type"] == "apiKey" else each.get("scheme", "oauth2") for each in schemes]


def _is_slip(name: str, meant: str) -> bool:
    """A letter or so apart, or the same letters in another order. `erp_api` is no slip for `crm_api`."""
    name, meant = name.lower(), meant.lower()
    return SequenceMatcher(None, name, meant).ratio() >= 0.8 or sorted(name) == sorted(meant)


class ToolEnvironment:
    def __init__(self, project: Project, mocks: Mocks, *, hermetic: bool) -> None:
        self._project = project
        self._mocks = mocks
        self._hermetic = hermetic
        self._declared: dict[str, Declared | None] = {}

    def variables(self, built: AnyBuilt) -> dict[str, str]:
        """Only the connections that are bound to this tool file are there."""
        variables = {name: value for name, value in os.environ.items() if not self._hermetic or name in _SYSTEM}
        variables = {name: value for name, value in without_connections(variables).items() if name not in _PERSONAL}
        self._mocks.launch(built.connections)
        for app_id in built.connections:
            scheme, entries = self._connection(app_id, built)
            if entries:
                variables[SCHEME_PREFIX + sanitize(app_id)] = scheme
                variables |= {f"{ENTRY_PREFIX}{sanitize(app_id)}_{key}": value for key, value in entries.items()}
        direct = variables.pop("no_proxy", None) or variables.get("NO_PROXY")
        return variables | {"NO_PROXY": f"{direct},127.0.0.1" if direct else "127.0.0.1"}

    def _connection(self, app_id: str, built: AnyBuilt) -> tuple[str, dict[str, str]]:
        if app_id not in self._declared:
            self._declared[app_id] = declared_connection(self._project, app_id)
        declared = self._declared[app_id]
        given_scheme, entries = (None, {}) if self._hermetic else self._credentials(app_id, built)
        expected = [kind for tool in built.tools for kind in tool.credentials.get(app_id, ())]
        expected += [kind for tool in built.tools for kind in _kinds_in_spec(tool.spec)]
        scheme = given_scheme or (declared.scheme if declared else scheme_of(expected[0]) if expected else KEY_VALUE)
        if mock := self._mocks.for_connection(app_id):
            url = self._mocks.url(mock)
            entries = {key: value for key, value in entries.items() if key.lower() not in ("url", "base_url")}
            entries |= dict.fromkeys(REQUIRED_ENTRIES.get(scheme, ()), self._mocks.credential) | {"url": url}
            keys = [other.url_key for other in map(self._mocks.for_connection, built.connections) if other]
            # Two mocks under one key would clash. `service` finds each by its server URL all the same.
            if scheme == KEY_VALUE and keys.count(mock.url_key) == 1:
                entries[mock.url_key] = url
        else:
            self._check_no_mock_is_meant(app_id, built, is_declared=declared is not None)
            if entries and declared and declared.server_url:
                entries.setdefault("url", declared.server_url)
        return scheme, entries

    def _check_no_mock_is_meant(self, app_id: str, built: AnyBuilt, *, is_declared: bool) -> None:
        """A slip in a mock's `connection` would send the call to the real service."""
        for mock in self._mocks.declared:
            name = mock.connection
            # Where connections have no files, a name that is only alike may well be another tool's.
            is_alike = field_names([name]) == field_names([app_id]) or (is_declared and _is_slip(name, app_id))
            if (is_alike or mock.name == app_id) and not (
                name in built.connections or declared_connection(self._project, name)
            ):
                raise ProjectError(
                    f"{CONFIG_FILE}: mocks.{mock.name} stands in for {name}, which no file declares, and the tool uses "
                    f"{app_id}. Correct its `connection`, or declare {name}. --no-mocks reaches the real service."
                )

    def _credentials(self, app_id: str, built: AnyBuilt) -> tuple[str | None, dict[str, str]]:
        """The developer's own: the secrets file's `local` table, and over it the platform's variables."""
        # Naming every connection that may be there keeps `a` from taking the entries of `a_2`.
        named = {SCHEME_PREFIX + sanitize(each): "" for each in (*built.connections, *self._file)}
        given = Environment(named | dict(os.environ)).find(app_id)
        return (given.scheme if given else None), self._file.get(app_id, {}) | (given.entries if given else {})

    @cached_property
    def _file(self) -> dict[str, dict[str, str]]:
        return local_credentials(self._project)
