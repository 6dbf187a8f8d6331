"""Turns a Swagger 2.0, OpenAPI 3.0 or 3.1 document into one that IBM's importer takes whole. Nothing here does I/O."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .bounds import Bounds
from .document import Document, Json, Loader, SpecError, text
from .operations import Operation, list_operations
from .schemas import Schemas
from .security import ONE_CREDENTIAL, Security
from .selection import select
from .servers import choose_server
from .tools import Unsendable, Writer

__all__ = ["EXPOSED", "Conversion", "Json", "Loader", "SpecError", "convert"]

# IBM's importer inlines the whole file once for each operation (ADK 2.19.1), so its time grows with the square of
# their number. Past this many, what no tool's input needs is left out.
MANY_OPERATIONS = 50
_GRAVE = ("points to nothing", ONE_CREDENTIAL)
#: In `info`, says that the API is behind `expose`, and so repairs and traces its own calls.
EXPOSED = "x-wxokit"


@dataclass(frozen=True)
class Conversion:
    """`skipped` and `changed` hold `{"operation", "reason"}`. The operation `*` stands for the whole document.

    `left_out` has the method and path of each operation that `only` did not choose.
    """

    spec: Json
    skipped: list[dict[str, str]]
    changed: list[dict[str, str]]
    left_out: frozenset[tuple[str, str]] = frozenset()

    @property
    def report(self) -> Json:
        return {"skipped": self.skipped, "changed": self.changed}

    def warnings(self) -> list[str]:
        """What a person must hear of even without the report."""
        broad = [
            each
            for each in self.changed
            if each["operation"] == "*" or any(words in each["reason"] for words in _GRAVE)
        ]
        lines = [f"skipped {each['operation']}: {each['reason']}." for each in self.skipped]
        return lines + [f"{each['operation'].replace('*', 'note')}: {each['reason']}." for each in broad]

    def operations(self) -> list[tuple[str, str, Json]]:
        """Each tool's method, path and operation."""
        return [
            (method.upper(), path, held) for path, item in self.spec["paths"].items() for method, held in item.items()
        ]


def convert(
    source: Any,
    only: Iterable[str] | None = None,
    server: str | None = None,
    *,
    location: str = "",
    load: Loader | None = None,
    default_server: str | None = None,
    relayed: bool = False,
) -> Conversion:
    """Convert the operations that `only` chooses, or all. The source is not changed, nor shared with the result.

    `location` is where the source came from, and `load` reads the other documents that it refers to.
    `default_server` serves where neither `server` nor the source gives an address.
    `relayed` is for the gateway, which can send a form: each body then says in `x-sent-as` how it goes out.
    """
    document = Document(source, location, load)
    operations = list_operations(document)
    chosen = select(operations, only)
    lean = len(chosen) > MANY_OPERATIONS
    security, bounds = Security(document), Bounds(Schemas(document, lean=lean))
    writer = Writer(document, bounds, security, lean=lean, count=len(chosen), relayed=relayed)

    paths: dict[str, Json] = {}
    kept: list[Operation] = []
    skipped = []
    for operation, by_name in chosen:
        try:
            written = writer.write(operation)
        except Unsendable as reason:
            if by_name:
                raise SpecError(f"{operation.label} cannot be a tool: {reason}. Leave it out.") from None
            skipped.append({"operation": operation.label, "reason": str(reason)})
        else:
            kept.append(operation)
            paths.setdefault(operation.path, {})[operation.method] = written
    if not kept:
        why = "".join(f"\n  {each['operation']}: {each['reason']}" for each in skipped[:10])
        raise SpecError(f"It has no operation that can be a tool.{why}")

    general = list(document.notes)
    if lean:
        general.append(
            f"With more than {MANY_OPERATIONS} operations, examples, titles and error responses are left out and "
            "schemas are cut sooner, or IBM's import would take minutes. Choose fewer to keep them"
        )
    if source.get("webhooks"):
        general.append("Its webhooks are left out: they are requests that the API sends, not ones that it takes")
    url = choose_server(document, operations, kept, server, default_server, general)
    components = {
        "schemas": bounds.components([holder["schema"] for holder in writer.holders], only_shared=lean),
        "securitySchemes": security.used,
    }
    spec = {"openapi": "3.0.3", "info": _info(source), "servers": [{"url": url}], "paths": paths}
    if any(components.values()):
        spec["components"] = {kind: held for kind, held in components.items() if held}
    changed = [{"operation": "*", "reason": reason} for reason in general]
    changed += [{"operation": each.label, "reason": reason} for each in kept for reason in dict.fromkeys(each.notes)]
    left_out = frozenset((each.method.upper(), each.path) for each in set(operations).difference(dict(chosen)))
    return Conversion(spec, skipped, changed, left_out)


def _info(source: Json) -> Json:
    given = source["info"] if isinstance(source.get("info"), dict) else {}
    info = {"title": text(given.get("title")) or "API", "version": text(given.get("version")) or "1"}
    return info | {key: text(given[key]) for key in ("description", EXPOSED) if text(given.get(key))}
