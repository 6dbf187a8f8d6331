"""Turns a template and its values into a response. Every value is escaped, and none is ever marked as markup."""

import json
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse

from .text import printable
from .waterfall import began


def link(request: Request, path: str = "", /, **query: object) -> str:
    """A URL under wherever the timeline is mounted. Ids go in the query, where no proxy reads a slash or a dot."""
    given = urlencode({name: value for name, value in query.items() if value}, errors="replace")
    return f"{quote(request.scope.get('root_path', '').rstrip('/'))}/{path}" + (f"?{given}" if given else "")


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    for size, unit in ((86_400_000, "d"), (3_600_000, "h"), (60_000, "min"), (1_000, "s")):
        if milliseconds >= size:
            return f"{milliseconds / size:.1f} {unit}"
    return f"{milliseconds:.{0 if milliseconds >= 100 else 1 if milliseconds >= 1 else 2}f} ms"


def _moment(value: datetime | str, precise: bool = False) -> str:
    moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "milliseconds" if precise else "seconds")


def _as_json(value: object, indent: int | None = 2) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False, default=str)


def _spelled_out(value: object) -> object:
    """A mark that reverses or hides text could make an approver read another amount than the one that is there."""
    return printable(value) if type(value) is str else value


_templates = Environment(
    loader=PackageLoader("wxokit.timeline"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_spelled_out,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {"duration": duration, "moment": _moment, "json": _as_json, "began": began}


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    common = {"link": partial(link, request), "query": request.query_params, "visitor": None, "waiting": None}
    return HTMLResponse(_templates.get_template(f"{template}.html").render(common | values), status)
