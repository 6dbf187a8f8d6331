"""How events become rows. This is the path of every write, so it makes the driver's own SQL, without SQLAlchemy."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from pydantic_core import to_json

from wxokit.runtime.destinations import Event

#: The newest migration, which is the version of the store's format.
FORMAT = "0002"
VERSION_TABLE = "wxokit_version"
COLUMNS = ("id", "ts", "trace_id", "span_id", "case_id", "tool", "kind", "status", "duration_ms", "repaired", "body")
Row = tuple[object, ...]
_ROWS_A_STATEMENT = 250
_INDEX = re.compile(r"\[\d+\]")


def as_key(text: str) -> str:
    """Text as a column holds it. PostgreSQL takes no NUL, and indexes about 2,700 bytes. The body has it all."""
    return text[:500] if text.isprintable() else text[:500].replace("\0", "\ufffd").encode(errors="replace").decode()


def row(event: Event, line: bytes | None = None) -> Row:
    """`line` is the JSON that the event was read from. With no escapes to hide text from a search, it is the body."""
    case_id, tool, repairs = event["case_id"], event["tool"], event["repairs"]
    return (
        event["id"],
        event["ts"],
        event["trace_id"],
        event["span_id"],
        as_key(case_id) if case_id else None,
        as_key(tool) if tool else None,
        event["kind"],
        event["status"],
        event["duration_ms"],
        _repaired(repairs) if repairs else None,
        (line if line and b"\\" not in line else to_json(event)).decode(),
    )


def _repaired(repairs: list[dict[str, str]]) -> str:
    """Each argument and its rule, as JSON that is the same for calls that were repaired alike."""
    pairs = {(_INDEX.sub("[]", each["path"]), each["rule"]) for each in repairs if each["rule"] != "cut"}
    return to_json(sorted(pairs)).decode()


def inserts(rows: Sequence[Row], placeholder: str) -> Iterator[tuple[str, Row]]:
    """Statements that add the rows which are not there yet, with their parameters.

    Many rows to a statement, and not `executemany`: that takes the GIL back for each row, from a server's busy thread.
    """
    values = f"({','.join([placeholder] * len(COLUMNS))})"
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        part = rows[start : start + _ROWS_A_STATEMENT]
        places = ",".join([values] * len(part))
        yield (
            f"INSERT INTO wxokit_events ({','.join(COLUMNS)}) VALUES {places} ON CONFLICT (id) DO NOTHING",
            tuple(chain.from_iterable(part)),
        )
