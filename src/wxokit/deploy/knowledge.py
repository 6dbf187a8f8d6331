"""Plans knowledge bases. Documents cannot be read back, so their hash ends the description.

One with a content source gets its hash once the tenant has fetched the documents.
"""

from functools import partial

from wxokit.adk.refusals import AdkError
from wxokit.adk.tenant import Json

from .fields import Change, changes, digest, marked, merged, unmarked
from .parallel import in_parallel
from .reading import KnowledgeSource
from .state import Ref, refs_in
from .steps import Plan, Step

_FAILED = ("error", "not_ready")
_SYNCING = ("started", "in_progress", "ready_for_promotion")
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


def _fetch(plan: Plan, ref: Ref, id: str | None, body: Json, hash: str) -> None:
    tenant = plan.tenant
    known = id or tenant.create("knowledge_base", body)
    plan.state.note(ref, known)

    def is_syncing() -> bool:
        return _synced(tenant.knowledge_status(known)) in _SYNCING

    def has_ended() -> bool:
        status = tenant.knowledge_status(known)
        if _synced(status) == "failed":
            raise AdkError(f"Its documents were not fetched: {status.get('sync_state_msg') or 'the sync failed'}.")
        return _synced(status) == "stable"

    plan.wait_until(lambda: not is_syncing(), _TIME_LIMIT, "An earlier sync")
    if id:
        tenant.update("knowledge_base", id, body)
    tenant.sync(known, lambda: is_syncing() or None)
    plan.wait_until(has_ended, _TIME_LIMIT, "The sync")
    tenant.update("knowledge_base", known, {"description": marked(body["description"], hash)})


def _synced(status: Json) -> str:
    return str(status.get("sync_state") or "").lower()


def _paths(body: Json) -> set[str]:
    return {each["path"] if isinstance(each, dict) else each for each in body.get("documents") or ()}


def _knowledge_base(plan: Plan, source: KnowledgeSource) -> Step:
    (full, declared), tenant = source.payload, plan.tenant
    step, is_fetched = Step("knowledge_base", full["name"]), "content_source" in full
    row, has_documents = plan.state.find(step.ref), is_fetched or bool(source.documents)
    have = plan.state.linked(row or {})
    plan.bound.update(refs_in(full))
    have["description"], mark = unmarked(have.get("description"))
    kept = {key: have[key] for key in ("description", "vector_index", "conversational_search_tool") if have.get(key)}
    body = ({"description": ""} if has_documents else {}) | merged(merged(full, kept), declared)
    hash = digest([declared, source.documents, source.urls])
    if source.documents:
        body["description"] = marked(body["description"], hash)

    def run() -> None:
        id, resolved = row["id"] if row else None, plan.state.resolved(body)
        if is_fetched:
            _fetch(plan, step.ref, id, resolved, hash)
            return
        plan.state.note(step.ref, id := tenant.save_knowledge_base(id, resolved, source.documents, source.urls))
        if source.documents:
            _wait(plan, id)

    if not row:
        step.action, step.run = "create", run
        return step
    # The hash stands for any setting that does not come back.
    compared = {key: value for key, value in declared.items() if key != "kind" and (key in have or not has_documents)}
    step.changes = list(changes(have, plan.state.linked(compared)))
    step.guard_blanks()
    status = tenant.knowledge_status(row["id"]) if has_documents or have.get("prioritize_built_in_index") else {}
    has_failed = _synced(status) == "failed" if is_fetched else _index(status) in _FAILED
    if has_documents and (mark != hash or has_failed) and all(each.field != "documents" for each in step.changes):
        step.changes.append(Change("documents"))
    if have.get("content_source") and not is_fetched:
        plan.problems.append(f"{step.ref}: the tenant's has a content_source, which stays. Add it, or rename one.")
    if is_fetched and have.get("content_source"):
        removed = _paths(have) - _paths(full)
    else:
        held = {each.get("metadata", {}).get("original_file_name", "") for each in status.get("documents") or ()}
        removed = held - source.documents.keys()
    if step.changes:
        step.action, step.run = "update", run
        if removed:
            step.needs["--delete-documents"] = f"this deletes {', '.join(sorted(removed))} from it"
    elif source.documents and _index(status) != "ready":
        step.action, step.run = "update", partial(_wait, plan, row["id"])
        step.notes.append("it is still being indexed, so this waits")
    return step
