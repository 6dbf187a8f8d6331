"""The runtime that built files hold, and the work on it that is done once, in the process that they are forked from."""

import builtins
from importlib import import_module
from pathlib import Path
from typing import Any

import wxokit


def runtime_files() -> dict[str, str]:
    """The source of all of wxokit that travels with a tool, by its path."""
    package = Path(wxokit.__file__).parent
    paths = [package / "__init__.py", *sorted((package / "runtime").rglob("*.py"))]
    return {path.relative_to(package.parent).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def prepare_forks() -> None:
    """Compiling the runtime that a built file holds is over half of a call, and its regular expressions a tenth."""
    # Not the decorator, which mends types of the ADK that a tool on plain `@tool` must find as they are.
    for name in ("validation", "services", "tool.docstrings"):
        import_module(f"wxokit.runtime.{name}")  # `re` keeps the patterns
    real, sources = builtins.compile, [(source, path, "exec") for path, source in runtime_files().items()]
    # By their whole text, so a file that holds any other is compiled as usual.
    known: dict[tuple[str, ...], Any] = {source: real(*source, dont_inherit=True) for source in sources}

    def compile_once(*args: Any, **options: Any) -> Any:
        is_plain = options == {"dont_inherit": True} and all(type(each) is str for each in args)
        return (is_plain and known.get(args)) or real(*args, **options)

    builtins.compile = compile_once
