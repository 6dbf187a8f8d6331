"""Imports a project's ASGI app. Run as a program, it prints that app's OpenAPI document."""

import json
import os
import sys
import traceback
from functools import reduce
from importlib import import_module
from typing import Any


def import_app(target: str) -> Any:
    """The object at `module:attribute`, from the working directory. A failure ends the process with one line."""
    module, _, attribute = target.partition(":")
    here = os.getcwd()
    sys.path[:0] = [here, os.path.join(here, "src")]
    try:
        return reduce(getattr, attribute.split("."), import_module(module))
    except Exception as error:  # noqa: BLE001 - the parent process shows this text
        own = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename.startswith(here) and "site-packages" not in frame.filename and frame.filename != __file__
        ]
        where = f"{os.path.relpath(own[-1].filename)}:{own[-1].lineno}: " if own else ""
        sys.exit(f"{where}{type(error).__name__}: {' '.join(str(error).split())}")


def main() -> None:
    # The app may print as it loads.
    output = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    app = import_app(sys.argv[1])
    if not callable(getattr(app, "openapi", None)):
        sys.exit(f"It is a {type(app).__name__}, not a FastAPI app.")
    # An app that is exposed offers its public operations and no others.
    json.dump(getattr(app.state, "wxokit_spec", None) or app.openapi(), output, default=str)
    output.flush()
    os._exit(0)  # the app may have started threads


if __name__ == "__main__":
    main()
