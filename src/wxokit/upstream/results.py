"""A tool's result as MCP carries it, and as the plain value that events and scenarios hold."""

import base64
import json
from typing import Any

from mcp import types
from pydantic_core import from_json


def text_of(result: types.CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))


def value_of(result: types.CallToolResult, *, with_files: bool = True) -> Any:
    """Its structured content, or else its one text, or else its blocks. Text that is a JSON object or list is read."""
    if result.structured_content is not None:
        return result.structured_content
    values = [_block(block, with_files) for block in result.content]
    return values[0] if len(values) == 1 else values or None


def _block(block: types.ContentBlock, with_files: bool) -> Any:
    if isinstance(block, types.TextContent):
        try:
            return from_json(block.text, allow_inf_nan=False) if block.text.lstrip()[:1] in "{[" else block.text
        except ValueError:
            return block.text
    files: Any = None if with_files else {"data": True, "resource": {"blob"}}
    return block.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=files)


def result_of(answer: Any) -> types.CallToolResult:
    """A REST API's answer: JSON data, text, bytes or None."""
    if isinstance(answer, bytes):
        blob = types.BlobResourceContents(uri="wxokit:answer", blob=base64.b64encode(answer).decode())
        return types.CallToolResult(content=[types.EmbeddedResource(resource=blob)])
    text = "Done." if answer is None else answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
    if (whole := text.encode(errors="replace").decode()) != text:
        # JSON can spell half of a surrogate pair, and UTF-8 cannot.
        text, answer = whole, json.loads(whole) if isinstance(answer, dict) else None
    structured = answer if isinstance(answer, dict) else None
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=structured)


def error_result(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)
