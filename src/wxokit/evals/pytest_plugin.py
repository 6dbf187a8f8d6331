"""Collects a project's scenarios as tests, and offers the `wxokit_call` fixture.

It loads in every pytest run wherever wxokit is installed, so all else is imported only once it is needed.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from wxokit.sandbox import Outcome


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if "evals" not in file_path.parts or file_path.suffix.lower() not in (".yaml", ".yml", ".json"):
        return None
    root = next((folder for folder in file_path.parents if (folder / "wxokit.toml").is_file()), None)
    if root is None or not file_path.is_relative_to(root / "evals"):
        return None
    from .pytest_items import collect

    return collect(file_path, root, parent)


@pytest.fixture
def wxokit_call(request: pytest.FixtureRequest) -> Callable[..., "Outcome"]:
    """Call a built tool against the mocks: `wxokit_call("reset_password", username="jperez")`.

    What it gives has `status`, `result`, `error` and `events`.
    """
    from .pytest_items import caller

    return caller(request)
