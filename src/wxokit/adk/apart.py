"""Runs a project's code in a process of its own. One of this package's modules is that process's program."""

import json
import os
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from wxokit.runtime.connections import environment
from wxokit.runtime.redaction import Redactor
from wxokit.runtime.secrets import secrets_in, spellings

from .client import TIME_LIMIT
from .guard import REACHING
from .refusals import AdkError, quiet, reason

Json = dict[str, Any]

#: The package that a folder's files are loaded as members of.
PACKAGE = "_wxokit_folder"
_LOGIN = ("WXO_API_KEY", "WXO_PASSWORD")


def ask(program: str, request: Json, variables: Mapping[str, str] = os.environ) -> list[Json]:
    command = [sys.executable, "-B", "-P", "-m", program, str(os.getpid())]
    variables = {**variables, "PYTHONHASHSEED": "0", "PYDANTIC_DISABLE_PLUGINS": "__all__"}
    try:
        done = subprocess.run(
            command, input=json.dumps(request).encode(), capture_output=True, env=variables, timeout=TIME_LIMIT
        )
        answer = json.loads(done.stdout or b"{}")
    except subprocess.TimeoutExpired:
        raise AdkError(f"it was still loading after {TIME_LIMIT:g} s") from None
    except (OSError, ValueError) as error:
        raise AdkError(f"its process does not start: {error}") from None
    if "found" not in answer:
        raise AdkError(answer.get("error", f"its process ended with exit code {done.returncode}"))
    return list(answer["found"])


def answer(find: Callable[[Json], list[Json]]) -> None:
    """Be that process. The request's `folder` holds the project's code, and an error hides its `secrets`."""
    # The command may have gone already. On Windows, a virtual environment's launcher stands between the two.
    parent = os.getppid() if os.name == "nt" else int(sys.argv.pop())
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    request, answers = json.loads(sys.stdin.buffer.read()), os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    secrets = [*request.get("secrets", ()), *(os.environ.get(name, "") for name in _LOGIN)]
    hider = Redactor(secrets=secrets_in(environment()).union(*map(spellings, secrets)))
    with quiet() as errors:
        try:
            text = json.dumps({"found": find(request)})
        except BaseException as error:  # noqa: BLE001 - whatever the author's code raises is the answer
            problem = hider.scrub(reason(error, errors), by_name=False)
            text = json.dumps({"error": f"{type(error).__name__}{_place(error, request['folder'])}: {problem}"})
    with answers:
        answers.write(text)
        answers.flush()
        # A thread that the project's code started would keep the process.
        os._exit(0)


def _end_with(parent: int) -> None:
    """Nothing else would stop the project's code once the command that asked has gone."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _place(error: BaseException, folder: str) -> str:
    frames = [(Path(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    own = [
        f" at {path.relative_to(folder).as_posix()}:{line}"
        for path, line in frames
        if path.is_relative_to(folder) and "site-packages" not in path.parts
    ]
    return own[-1] if own else ""


def stay_offline() -> None:
    """A file of definitions may also be a script that deploys them, and it is run for a mere plan."""

    def check(event: str, _: object) -> None:
        if event in REACHING:
            raise PermissionError(
                'it uses the network or starts a program as it loads. Put that under `if __name__ == "__main__":`'
            )

    sys.addaudithook(check)


def load(folder: str, name: str) -> ModuleType:
    """A module as a member of its folder's package, as IBM loads it, so that relative imports work."""
    package = sys.modules.setdefault(PACKAGE, ModuleType(PACKAGE))
    package.__path__ = [folder]
    return import_module(f"{PACKAGE}.{name}")
