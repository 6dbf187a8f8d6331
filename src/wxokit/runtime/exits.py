"""The ADK reports missing credentials by exiting the process. This makes an error of that."""

import re
from traceback import walk_tb

from .connections import how_to_connect
from .errors import ToolError


def error_for(exit_: SystemExit) -> ToolError:
    # `BadRequest.__init__` logs its message and calls `sys.exit(1)` (2.19.1), so the message is only in its frame.
    for frame, _ in walk_tb(exit_.__traceback__):
        if type(frame.f_locals.get("self")).__name__ == "BadRequest":
            message = str(frame.f_locals.get("message"))
            named = re.search(r"connections? '([^']+)'", message)
            return ToolError(f"{message}. {how_to_connect(named[1])}" if named else message)
    return ToolError(f"The tool called sys.exit({exit_.code!r}). Raise ToolError instead, with what went wrong.")
