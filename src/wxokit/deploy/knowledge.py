"""Plans knowledge bases. Documents cannot be read back, so their hash ends the description."""

import re
from functools import partial

from wxokit.adk.refusals import AdkError
from wxokit.adk.tenant import Json

from .fields import Change, changes, digest, merged
from .sources import KnowledgeSource
from .state import in_parallel, refs_in
from .steps import Plan, Step

_MARK = re.compile(r" ?\[wxokit:(\w+)\]$")
_FAILED = ("error", "not_ready")
_TIME_LIMIT = 1200


def plan_knowledge_bases(plan: Plan) -> None:
    plan.add(in_parallel(partial(_knowledge_base, plan), plan.sources.knowledge_bases.values()))


def _index(status: Json) -> str:
    return str(status.get("built_in_index_status") or "").lower()


def _wait(plan: Plan, id: str) -> None:
    def is_ready() -> bool:
        status = plan.tenant.knowledge_status(id)
        if _index(status) in _FAILED:
            raise AdkError(
                f"Its documents were not indexed: {status.get('built_in_index_status_msg') or _index(status)}."
            )
        return _index(status) == "ready" and status.get("ready") is not False

    plan.wait_until(is_ready, _TIME_LIMIT, "Indexing")


def _knowledge_base(plan: Plan, source: KnowledgeSource) -> Step:
    (full, declared), tenant = source.payload, plan.tenant
    step = Step("knowledge_base", full["name"])
    row = plan.state.find(step.ref)
    have = plan.state.linked(row or {})
    plan.bound.update(refs_in(full))
    mark = _MARK.search(have.get("description") or "")
    have["description"] = _MARK.sub("", have.get("description") or "")
    kept = {key: have[key] for key in ("description", "vector_index", "conversational_search_tool") if have.get(key)}
    body = merged(merged(full, kept), declared)
    hash = digest([declared, source.documents, source.urls])
    if source.documents:
        body["description"] = f"{body.get('description', '')} [wxokit:{hash}]".lstrip()

    def run() -> None:
        id = tenant.save_knowledge_base(
            row["id"] if row else None, plan.state.resolved(body), source.documents, source.urls
        )
        plan.state.note(step.ref, id)
        if source.documents:
            _wait(plan, id)

    if not row:
        step.action, step.run = "create", run
        return step
    # The hash stands for any setting that does not come back.
    compared = {
        key: value for key, value in declared.items() if key != "kind" and (key in have or not source.documents)
    }
    step.changes = list(changes(have, plan.state.linked(compared)))
    step.guard_blanks()
    status = tenant.knowledge_status(row["id"]) if source.documents or have.get("prioritize_built_in_index") else {}
    if source.documents and (not mark or mark[1] != hash or _index(status) in _FAILED):
        step.changes.append(Change("documents"))
    held = [each.get("metadata", {}).get("original_file_name", "") for each in status.get("documents") or ()]
    if step.changes:
        step.action, step.run = "update", run
        if removed := sorted(set(held) - source.documents.keys()):
            step.needs["--delete-documents"] = f"this deletes {', '.join(removed)} from it"
    elif source.documents and _index(status) != "ready":
        step.action, step.run = "update", partial(_wait, plan, row["id"])
        step.notes.append("it is still being indexed, so this waits")
    return step
