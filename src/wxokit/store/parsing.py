"""Reads events that come from outside the process: a request, a file, or a log that somebody pasted."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import BinaryIO

from pydantic_core import SchemaValidator, ValidationError, from_json
from pydantic_core import core_schema as schema

from wxokit.runtime.destinations import Event


def _object(**fields: schema.CoreSchema) -> schema.CoreSchema:
    return schema.typed_dict_schema({name: schema.typed_dict_field(each) for name, each in fields.items()})


def _hex(length: int) -> schema.CoreSchema:
    return schema.str_schema(pattern=f"^[0-9a-f]{{{length}}}$")


_text, _optional = schema.str_schema(), schema.nullable_schema
# The shapes of event.schema.json, on which the store and its readers rely. pydantic-core checks them without pydantic.
_check = SchemaValidator(
    _object(
        v=schema.literal_schema([1]),
        id=_hex(32),
        ts=schema.str_schema(pattern=r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-2][0-9]:[0-9]{2}:[0-9]{2}\.[0-9]{6}Z$"),
        event=schema.str_schema(min_length=1),
        trace_id=_hex(32),
        span_id=_hex(16),
        parent_id=_optional(_hex(16)),
        case_id=_optional(_text),
        tool=_optional(_text),
        domain=_optional(_text),
        kind=schema.literal_schema(["python", "openapi", "mcp", "step", "audit"]),
        status=schema.literal_schema(["started", "completed", "failed", "refused", None]),
        duration_ms=_optional(schema.float_schema(ge=0, le=1e12, strict=True)),
        input=_optional(schema.is_instance_schema(dict)),
        repairs=schema.list_schema(_object(path=_text, rule=_text, **{"from": schema.any_schema()})),
        output=schema.any_schema(),
        error=_optional(_object(type=_text, message=_text)),
    )
).validate_python

_EVENT_START = re.compile(
    # As it is written, or with its keys sorted, as by `jq -S` or a log store.
    r'\{\s*"(?:v"\s*:\s*\d+\s*,\s*"id|case_id"\s*:\s*(?:null|"[^"\n]{0,3000}")\s*,\s*"(?:data|domain))"'
)
# A JSON string that holds the start of an event, as when a trace viewer exports the log as one of its fields.
_QUOTED_START = re.compile(r'\{\s*\\+"v\\+"\s*:\s*\d+\s*,\s*\\+"id')
_CSV_START = re.compile(r'\{\s*""v""\s*:\s*\d+\s*,\s*""id')
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"?')
_LONGEST_EVENT = 1_000_000
MAX_LOG_BYTES = 100_000_000


def parse_event(line: bytes | str) -> Event:
    """The event, with any fields that this version does not know. A `ValueError` says why the line is not one."""
    event: Event = from_json(line, allow_inf_nan=False, cache_strings="keys")
    try:
        _check(event)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc'])) or 'the event'}: {first['msg']}") from None
    datetime.fromisoformat(event["ts"])
    if (event["kind"] == "audit") != (event["status"] is None) or (event["status"] and event["tool"] is None):
        raise ValueError("an audit event has no status, and any other has a status and a tool")
    return event


class PastedLog:
    """The events in any text: after a logger's prefix, among other output, or quoted inside exported JSON or CSV.

    `skipped` counts those that are broken, as the first often is: the platform keeps only the end of a log.
    """

    def __init__(self, text: str) -> None:
        self.skipped = 0
        self.events = list({event["id"]: event for event in self._scan(text, depth=0)}.values())

    def _scan(self, text: str, depth: int) -> Iterator[Event]:
        decode = json.JSONDecoder().raw_decode
        starts = [match.start() for match in _EVENT_START.finditer(text)]
        position = 0
        for index, start in enumerate(starts):
            if start < position:  # inside the event before
                continue
            # A slice, since json counts the lines before each error. An event's own values may start as one does.
            reach = starts[index + 50] if index + 50 < len(starts) else len(text)
            piece = text[start : min(reach, start + _LONGEST_EVENT)]
            try:
                length = decode(piece)[1]
                yield parse_event(piece[:length].encode(errors="replace"))
                position = start + length
            except (ValueError, RecursionError):
                self.skipped += 1
        if depth == 0 and _CSV_START.search(text):
            cells = (line for line in text.split("\n") if _CSV_START.search(line) and not _EVENT_START.search(line))
            yield from self._scan("\n".join(cells).replace('""', '"'), depth + 1)
        if depth < 3 and _QUOTED_START.search(text):
            for line in text.split("\n"):
                # What a tool was sent may quote an event. That is its data, and no event of this log.
                if _QUOTED_START.search(line) and not _EVENT_START.search(line):
                    yield from self._unquote(line, depth)

    def _unquote(self, line: str, depth: int) -> Iterator[Event]:
        is_inside_a_string = line.partition('"')[0].endswith("\\")
        for string in filter(_QUOTED_START.search, _STRING.findall('"' * is_inside_a_string + line.rstrip() + '"')):
            try:
                yield from self._scan(json.loads(string, strict=False), depth + 1)
            except ValueError:
                self.skipped += 1


def read_log(source: BinaryIO) -> PastedLog:
    """Raises `ValueError` past the size limit, and for UTF-16."""
    content = source.read(MAX_LOG_BYTES + 1)
    if len(content) > MAX_LOG_BYTES:
        raise ValueError(f"is over {MAX_LOG_BYTES // 10**6} MB. Cut it, or name a .jsonl file in WXOKIT_TRACE")
    log = PastedLog(content.decode(errors="replace"))
    if not log.events and b"\0" in content:
        raise ValueError("is not UTF-8 text. Save it again as UTF-8: in PowerShell, with `| Out-File -Encoding utf8`")
    return log
