"""Reads the agents and knowledge bases that a Python file makes, each as the document that its YAML file would hold.

This leans on the ADK's internals (2.19.1): an agent with no `llm` asks the active environment for one as it is made.
"""

import sys
import traceback
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

from . import apart
from .apart import Json

_ADK = "ibm_watsonx_orchestrate"


def read_definitions(file: Path, folders: list[Path]) -> list[tuple[Path, Json]]:
    """Each with the file that made it, which may be one that this imports from `folders`."""
    request = {"folder": str(file.parent), "name": file.stem, "folders": list(map(str, folders))}
    return [(Path(each["file"] or file), each["document"]) for each in apart.ask(__name__, request)]


def _stay_offline() -> None:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise RuntimeError('it calls the tenant as it loads. Put that under `if __name__ == "__main__":`')

    import_module(f"{_ADK}.client.base_api_client").BaseAPIClient.__init__ = refuse
    agents: Any = import_module(f"{_ADK}.agent_builder.agents.types")
    models = [SimpleNamespace(name="the tenant's default", is_default=True)]
    agents.ModelsController = lambda: SimpleNamespace(formatted_list_all=lambda: models)
    # Many such files end by writing their YAML, which would then define the agent a second time.
    agents.BaseAgentSpec.dump_spec = lambda *_, **__: None
    apart.stay_offline()


def _watch(kind: Any, made: dict[int, tuple[str, set[str]]]) -> None:
    """Note in which file each is made, and which keys it is given."""
    initialize = kind.__init__

    def noted(self: Any, **given: Any) -> None:
        loading = [frame.filename for frame in traceback.extract_stack() if frame.name == "<module>"]
        made[id(self)] = loading[-1], {key for key, value in given.items() if value is not None}
        initialize(self, **given)

    kind.__init__ = noted


def _document(model: Any, given: set[str] | None) -> Json:
    # A list that was appended to is not set, and yet no longer its default.
    fields = type(model).model_fields.items()
    changed = {key for key, field in fields if getattr(model, key) != field.get_default(call_default_factory=True)}
    document: Json = model.model_dump(mode="json", include=changed, exclude_defaults=True, exclude_none=True)
    document |= model.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    if given is not None and "config" in document.keys() - given:
        # IBM's model made it up from the top keys and its own defaults.
        document |= {key: value for key, value in document.pop("config").items() if key in given}
    return document | {"kind": model.kind.value}


def _find(request: Json) -> list[Json]:
    agents = import_module(f"{_ADK}.agent_builder.agents")
    knowledge = import_module(f"{_ADK}.agent_builder.knowledge_bases.knowledge_base")
    kinds = agents.Agent, agents.ExternalAgent, agents.AssistantAgent, knowledge.KnowledgeBase
    made: dict[int, tuple[str, set[str]]] = {}
    _stay_offline()
    for kind in kinds:
        _watch(kind, made)
    sys.path += request["folders"]
    module = apart.load(request["folder"], request["name"])
    found = []
    for model in {id(each): each for each in vars(module).values() if isinstance(each, kinds)}.values():
        file, given = made.get(id(model), (None, None))
        found.append({"file": file, "document": _document(model, given)})
    return found


if __name__ == "__main__":
    apart.answer(_find)
