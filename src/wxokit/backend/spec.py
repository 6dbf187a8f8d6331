"""The spec of an app's public operations."""

from collections.abc import Iterable

from fastapi import FastAPI

from wxokit.openapi import Json, convert


def build_public_spec(app: FastAPI, public: Iterable[str], *, server: str | None = None) -> Json:
    """An OpenAPI 3.0 spec of the chosen operations that IBM's CLI imports whole. The app's own is not touched.

    Args:
        app: The app, with its routes added.
        public: Entries such as `"POST /cases/run"`, a handler's name, a glob or `"tag:cases"`.
        server: The app's address. By default its first `servers` entry, or else `/`.

    Raises:
        ValueError: An entry matches nothing, or names an operation that WxO cannot send.
    """
    cached = app.openapi_schema
    try:
        source = app.openapi()
    finally:
        # Some versions of FastAPI would keep it for good, without the routes that are added later.
        app.openapi_schema = cached
    return convert(source, public or (), server, default_server="").spec
