"""What a tenant holds, and the way between the project's names and the tenant's ids."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from wxokit.adk.refusals import AdkError
from wxokit.adk.tenant import AGENT_KINDS, Json, Tenant

from .parallel import in_parallel


@dataclass(frozen=True, order=True)
class Ref:
    """Stands in a payload for an id, which may not exist yet."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind.replace('_', ' ')} {self.name}"


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from leaves(member)
    else:
        yield value


def refs_in(value: Any) -> list[Ref]:
    return list(dict.fromkeys(leaf for leaf in leaves(value) if isinstance(leaf, Ref)))


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: mapped(member, change) for key, member in value.items()}
    return [mapped(member, change) for member in value] if isinstance(value, list) else change(value)


class State:
    """The rows are as they were read. Ids follow what is created since."""

    def __init__(self, tenant: Tenant, wanted: Iterable[Ref]) -> None:
        self.tenant = tenant
        self._rows: dict[Ref, dict[str, Json]] = defaultdict(dict)
        self._refs: dict[str, Ref] = {}
        self._ids: dict[Ref, str | None] = {}
        wanted = sorted(set(wanted))
        self._read(dict.fromkeys(sorted({"connection", "tool", "agent"} | {ref.kind for ref in wanted})))
        # In case a list is cut short, what is not in it is asked for by name.
        self._read(_by_kind(ref for ref in wanted if ref not in self._rows))

    def _read(self, names: dict[str, Any]) -> None:
        requests = [
            (kind, collection, some)
            for kind, listed in names.items()
            for collection in (AGENT_KINDS if kind == "agent" else [kind])
            for some in ([[name] for name in listed] if kind == "connection" and listed else [listed])
        ]
        answers = in_parallel(lambda request: self.tenant.rows(*request[1:]), requests)
        for (kind, _, _), rows in zip(requests, answers, strict=True):
            for row in rows:
                ref = self._refs[row["id"]] = Ref(kind, row["name"])
                self._rows[ref][row["id"]] = row
                self._ids[ref] = row["id"]

    def find(self, ref: Ref) -> Json | None:
        rows = list(self._rows.get(ref, {}).values())
        if len(rows) > 1:
            raise AdkError(f"The tenant has {ref} {len(rows)} times. Remove or rename all but one of them there.")
        return rows[0] if rows else None

    def all(self, kind: str) -> list[Json]:
        return [row for ref, rows in self._rows.items() if ref.kind == kind for row in rows.values()]

    def linked(self, value: Any) -> Any:
        """A value with a `Ref` for each id that is known."""
        return mapped(value, lambda leaf: self._refs.get(leaf, leaf) if isinstance(leaf, str) else leaf)

    def note(self, ref: Ref, id: str | None) -> None:
        """Note that this was created, or with None that it is gone."""
        self._ids[ref] = id

    def _absent(self, refs: Iterable[Ref]) -> list[Ref]:
        """Those that do not exist now. A toolkit makes its tools, so the tenant is asked for any that are not known."""
        unknown = [ref for ref in refs if not self._ids.get(ref)]
        if names := [ref.name for ref in unknown if ref.kind == "tool"]:
            self._ids |= {Ref("tool", row["name"]): row["id"] for row in self.tenant.rows("tool", names)}
        return [ref for ref in unknown if not self._ids.get(ref)]

    def resolved(self, value: Any) -> Any:
        """A value for the tenant, with the id for each `Ref`."""
        if absent := self._absent(refs_in(value)):
            raise AdkError(f"The tenant has no {', and no '.join(map(str, absent))}.")
        return mapped(value, lambda leaf: self._ids[leaf] if isinstance(leaf, Ref) else leaf)

    def reached(self, start: Iterable[Ref]) -> dict[Ref, Json]:
        """These, and all that they use on the tenant, directly or not."""
        found: dict[Ref, Json] = {}
        pending = list(start)
        while pending:
            if (ref := pending.pop()) not in found and (row := self.find(ref)):
                found[ref] = row
                # A toolkit lists all its tools, whichever are used. A flow holds its tools' and agents' names.
                pending += refs_in(self.linked(row | ({"tools": None} if ref.kind == "toolkit" else {})))
                words = [word for word in leaves((row.get("binding") or {}).get("flow")) if isinstance(word, str)]
                pending += [Ref(kind, word) for word in words for kind in ("tool", "agent")]
        return found


def _by_kind(refs: Iterable[Ref]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for ref in refs:
        names[ref.kind].append(ref.name)
    return names
