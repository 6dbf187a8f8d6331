"""The specs of the ADK's tools, as IBM's CLI sends them. This does not load the ADK."""

from typing import Any


def as_sent(spec: Any) -> dict[str, Any]:
    return dict(spec.model_dump(mode="json", exclude_unset=True, exclude_none=True, by_alias=True))


def bind(tool: Any, module: str) -> None:
    """Fill in what IBM's CLI sets as it imports a Python tool."""
    binding = tool.__tool_spec__.binding.python
    binding.function = f"{module}:{tool.fn.__name__}"
    if tool.kind in ("agent_pre_invoke", "agent_post_invoke"):
        # Without it, the tenant takes a plugin for an ordinary tool.
        binding.type = tool.kind.value


def is_observable(tool: Any) -> bool:
    # Each built file or toolkit has its own copy of the class.
    return type(tool).__name__ == "ObservableTool"
