"""Repairs a request's path, query and body to the handler's annotations, before FastAPI validates them."""

import json
import re
from collections.abc import Callable
from copy import deepcopy
from difflib import get_close_matches
from typing import Annotated, Any
from urllib.parse import quote, unquote_plus, urlencode

from fastapi.dependencies.utils import get_flat_params
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json
from starlette.types import Scope

from wxokit.openapi import Json
from wxokit.runtime.coercion import Coercer, Problem, Refusal, Repair
from wxokit.runtime.coercion.refusal import join
from wxokit.runtime.events import REPAIRS_WANTED
from wxokit.runtime.paths import SEND_ONE_NAME, has_dot_segment
from wxokit.runtime.schemas import Description, secret_fields
from wxokit.runtime.secrets import is_secret_name
from wxokit.runtime.validation import coercer_for, problems_in, validator_for

# In a URL everything is text and a list of one is a single value, so these are no repairs there.
_NATURAL = ("quoted-scalar", "single-for-list")
_is_integer = re.compile(r"-?[0-9]{1,18}").fullmatch


class Reading:
    """What one request holds. `named` are its arguments side by side, as a Python tool's would be.

    `changes` are what its repairs make different in the ASGI scope.
    """

    def __init__(self, scope: Scope, body: bytes) -> None:
        self.scope = scope
        self.changes: dict[str, Any] = {}
        self.body = body
        self.named: dict[str, Any] = {}
        self.repairs: list[Repair] = []
        self.problems: list[tuple[str, Problem]] = []


class _Parameter:
    def __init__(self, name: str, field: Any, coercer: Coercer, schema: Json) -> None:
        self.name = name
        self.coercer = coercer
        self.is_list = schema.get("type") == "array"
        self.is_integer = coercer.takes_any(int) and schema.get("type") == "integer"
        self.takes_text = coercer.takes_any(str)
        self.required = field.field_info.is_required()
        self.default = None if self.required else field.field_info.get_default(call_default_factory=True)

    def read(self, texts: list[str], place: str, reading: Reading) -> list[str] | None:
        """Note the parameter's value. Gives its new texts if it was repaired."""
        sent: Any = texts if len(texts) > 1 else texts[0]
        # The usual values need no more than a look.
        if type(sent) is str and (self.takes_text or (self.is_integer and _is_integer(sent))):
            reading.named[self.name] = sent if self.takes_text else int(sent)
            return None
        try:
            value, repairs = self._mend(sent)
        except Refusal as refusal:
            if sent == "null" and not self.required:
                reading.repairs.append({"path": self.name, "rule": "null-for-default", "from": sent})
                return []
            reading.named[self.name] = sent
            reading.problems += [(place, _within(self.name, problem)) for problem in refusal.problems]
            return None
        reading.named[self.name] = value
        real = [repair for repair in repairs if repair["rule"] not in _NATURAL]
        reading.repairs += [{**repair, "path": _joined(self.name, repair["path"])} for repair in real]
        items = value if isinstance(value, list) else [] if value is None else [value]
        if not items and (self.required or (self.default is None) != (value is None) or self.default):
            reading.problems.append(
                (place, Problem(self.name, "A URL cannot say that. Send a value, or leave it out", sent))
            )
        spelled = [item if isinstance(item, str) else json.dumps(item) for item in items]
        return None if spelled == texts else spelled

    def _mend(self, sent: Any) -> tuple[Any, list[Repair]]:
        try:
            return self.coercer.repair(sent)
        except Refusal:
            # `?names=Smith, John` is how a list of one is sent.
            if not self.is_list or not isinstance(sent, str) or re.match(r"\s*(?:\[\s*[\"'{\d]|null$)", sent):
                raise
            return self.coercer.repair([sent])


def _joined(name: str, path: str) -> str:
    return name + path if path.startswith("[") else join(name, path or None)


def _within(name: str, problem: Problem) -> Problem:
    return Problem(_joined(name, problem.path), problem.message, problem.value, problem.meant)


class RequestArguments:
    def __init__(self, route: Any, operation: Json) -> None:
        self.secret_names: list[str] = []
        self._body_field = route.body_field
        self._check_body: Callable[..., Any] | None = None
        fields = {field.validation_alias or field.alias: field for field in get_flat_params(route.dependant)}
        self._parameters: dict[str, dict[str, _Parameter]] = {"path": {}, "query": {}}
        for parameter in operation.get("parameters", ()):
            name = parameter["name"]
            if parameter["in"] in self._parameters and name in fields:
                coercer = self._coercer(fields[name], name)
                self._parameters[parameter["in"]][name] = _Parameter(name, fields[name], coercer, parameter["schema"])
        self._known = set(fields)
        self._headers = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "header"]
        if route.body_field and is_secret_name(route.body_field.name):
            self.secret_names.append("body")
        self.has_body = route.body_field is not None
        self._body = self._coercer(route.body_field, "body") if self.has_body else Coercer(True)

    def _coercer(self, field: Any, name: str) -> Coercer:
        info = field.field_info
        annotation: Any = Annotated[info.annotation, *info.metadata, None]
        description = Description(adapter := TypeAdapter(annotation))
        self.secret_names += secret_fields(
            {"properties": {name: description.schema}}, description.schema.get("$defs", {})
        )
        coercer = coercer_for(description)
        if field is self._body_field and any(schema["type"] == "union" for schema in description.gated):
            # FastAPI would let a body that fails its own branch pass as another.
            self._check_body = validator_for(adapter.core_schema, description, coercer)
        return coercer

    def read(self, scope: Scope, match: re.Match[str], headers: dict[bytes, bytes], body: bytes) -> Reading:
        reading = Reading(scope, body)
        if match.lastgroup:
            self._read_path(reading, match)
        if scope["query_string"]:
            self._read_query(reading)
        for name in self._headers:
            if (sent := headers.get(name.lower().encode())) is not None:
                reading.named[name] = sent.decode("latin-1")
        # WxO sends plain JSON. Anything else is another client's, and the app's own business.
        if body and b"json" in headers.get(b"content-type", b"json").lower() and b"content-encoding" not in headers:
            self._read_body(reading)
        return reading

    def _read_path(self, reading: Reading, match: re.Match[str]) -> None:
        path = reading.scope["path"]
        offset = len(path) - len(match.string)
        for name in sorted(match.groupdict(), key=match.start, reverse=True):
            text = match[name]
            if not text or has_dot_segment(text):
                reading.named[name] = text
                reading.problems.append(("path", Problem(name, SEND_ONE_NAME, text)))
            elif (parameter := self._parameters["path"].get(name)) is None:
                reading.named[name] = text
            elif spelled := parameter.read([text], "path", reading):
                path = path[: offset + match.start(name)] + spelled[0] + path[offset + match.end(name) :]
        if path != reading.scope["path"]:
            reading.changes |= {"path": path, "raw_path": quote(path).encode()}

    def _read_query(self, reading: Reading) -> None:
        sent: dict[str, list[str]] = {}
        query = reading.scope["query_string"].decode("latin-1")
        for pair in filter(None, query.split("&")):
            name, _, text = pair.partition("=")
            if "%" in pair or "+" in pair:
                name, text = unquote_plus(name), unquote_plus(text)
            sent.setdefault(name, []).append(text)
        repaired = {
            name: spelled
            for name, parameter in self._parameters["query"].items()
            if name in sent and (spelled := parameter.read(sent[name], "query", reading)) is not None
        }
        for name in sent.keys() - self._known:
            # Other names may be for a proxy or a middleware. `dryrun` for `dry_run` is not.
            if meant := get_close_matches(name[:100].lower(), self._parameters["query"], n=1, cutoff=0.8):
                reading.named[name] = sent[name][0]
                reading.problems.append(
                    ("query", Problem(name, f"is not a known field. The closest is {meant[0]}", meant=meant[0]))
                )
        if repaired:
            reading.changes["query_string"] = urlencode(sent | repaired, doseq=True).encode()

    def _read_body(self, reading: Reading) -> None:
        repairs: list[Repair] = []
        problems: list[Problem] = []
        try:
            value = from_json(reading.body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
        except ValueError as error:
            reading.problems.append(("body", Problem("", f"is not JSON ({error}). Send one whole JSON value")))
            return
        try:
            value, repairs = self._body.repair(value, REPAIRS_WANTED)
            if self._check_body:
                self._check_body(deepcopy(value), strict=False)
        except Refusal as refusal:
            problems = refusal.problems
        except ValidationError as error:
            problems = problems_in(error)
        if repairs:
            reading.body = json.dumps(value).encode()
            headers = [(name, held) for name, held in reading.scope["headers"] if name != b"content-length"]
            reading.changes["headers"] = [*headers, (b"content-length", b"%d" % len(reading.body))]
        if type(value) is dict and reading.named.keys().isdisjoint(value):
            reading.named |= value
        else:
            reading.named["body"] = value
            repairs = [{**repair, "path": _joined("body", repair["path"])} for repair in repairs]
            problems = [_within("body", problem) for problem in problems]
        if repairs or problems:
            reading.repairs += repairs
            reading.problems += [("body", problem) for problem in problems]
