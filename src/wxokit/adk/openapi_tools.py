"""Asks IBM's importer what tools it makes of a spec. This runs in the worker."""

import asyncio
import logging
from typing import Any

from ibm_watsonx_orchestrate.agent_builder.tools.openapi_tool import create_openapi_json_tools_from_content

from .python_tools import describe_failure
from .specs import as_sent


async def _import(specs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        as_sent(tool.__tool_spec__) for spec in specs for tool in await create_openapi_json_tools_from_content(spec)
    ]


def answer(request: dict[str, Any]) -> dict[str, Any]:
    logging.disable()
    try:
        return {"tools": asyncio.run(_import(request["specs"]))}
    except BaseException as error:  # noqa: BLE001 - the importer also refuses by exiting
        return {"error": describe_failure(error)}
