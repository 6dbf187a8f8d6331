import os
import subprocess
import sys
import textwrap

import pytest
from click.testing import CliRunner

from wxokit.cli import main


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The working directory. Its path has a space and an accent, as users' paths do."""
    folder = (tmp_path / "my projéct").resolve()
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def write(root):
    def write(files, folder=root):
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())

    return write


@pytest.fixture
def wxokit(root):
    """Run a command, which must end with this exit code and no traceback."""

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def scaffold(wxokit, root):
    wxokit("new", ".")
    return root


@pytest.fixture
def alone():
    """Run code beside a built file in a new process, where wxokit cannot be imported."""

    def run(folder, code, **variables):
        code = "import sys; sys.modules['wxokit'] = None\n" + textwrap.dedent(code)
        done = subprocess.run(
            [sys.executable, "-B", "-c", code], cwd=folder, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done

    return run
