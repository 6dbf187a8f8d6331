"""Knowledge bases."""

from collections.abc import Collection

from .nodes import Node
from .shapes import Hook, Shapes, is_true
from .specs import check_identity, check_path, check_version


def check_knowledge_base(root: Node) -> None:
    check_version(root)
    check_identity(root, "knowledge base")
    Shapes("knowledge_base.schema.json", HOOKS).model(
        root, "KnowledgeBaseSpec", [None if root["spec_version"] else "spec_version"]
    )
    documents, indexes, source = (
        root["documents"],
        root["conversational_search_tool"]["index_config"],
        root["content_source"],
    )
    if documents and indexes:
        problem = "A knowledge base has `documents` or an `index_config`, and this has both."
        documents.refuse("conflicting-keys", problem, "Keep one.")
    elif source and not documents:
        source.refuse("missing-key", "`content_source` needs `documents` beside it.", "List the documents to fetch.")
    elif not documents and not indexes:
        remedy = "List `documents`, or give `conversational_search_tool.index_config`."
        documents.refuse("missing-key", "The knowledge base has no content.", remedy)
    for document in () if source else documents:
        check_path(document if document.text else document["path"], "document")
    for holder in (source, *indexes):
        if holder["app_id"]:
            holder["app_id"].refer("connection")
    root["name"].define("knowledge_base")


def _search(node: Node) -> Collection[str]:
    by_agent = node["query_source"].value in (None, "Agent")
    if by_agent and node["agent_query_description"].value == "":
        problem = "The agent writes the query, and `agent_query_description` is empty."
        node["agent_query_description"].refuse("empty-value", problem, "Describe the query, or remove the key.")
    if node["input_schema"].value is not None and (is_true(node["supports_full_document"]) or not by_agent):
        problem = "`input_schema` needs `query_source: Agent`, and no `supports_full_document`."
        node["input_schema"].refuse("conflicting-keys", problem, "Remove it, or change those.")
    return ()


def _open_search(node: Node) -> Collection[str]:
    for key, mode, needed in (
        ("embedding_mode", "client", "embedding_model_id"),
        ("search_mode", "hybrid", "text_field"),
    ):
        for missing in (needed, "vector_field") if node[key].value == mode else ():
            if node[missing].value is None:
                node[key].refuse("missing-key", f"`{key}: {mode}` needs `{missing}`.", "Add it.")
    return ()


HOOKS: dict[str, Hook] = {"ConversationalSearchConfig": _search, "OpenSearchConnection": _open_search}
