import json
import os
import shlex
import socket
import subprocess
import sys
import textwrap
import time
import zipfile
from pathlib import Path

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


class Tenant:
    def __init__(self, state):
        self.state = state

    def run(self, command, code=0):
        program, *words = shlex.split(command)
        environment = os.environ | {"REQUESTS_CA_BUNDLE": str(self.state / "cert.pem")}
        done = subprocess.run(
            [Path(sys.executable).with_name(program), *words],
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + (done.stderr if code else "")

    def created(self, kind):
        requests = map(json.loads, (self.state / "requests.jsonl").read_text().splitlines())
        return [each["body"] for each in requests if each["method"] == "POST" and each["path"].endswith(f"/{kind}")]

    def unpack(self):
        (upload,) = self.state.glob("*.zip")
        with zipfile.ZipFile(upload) as archive:
            archive.extractall(self.state / "upload")
            return self.state / "upload", sorted(archive.namelist())


@pytest.fixture(scope="session")
def login():
    """What IBM's CLI wrote under HOME as it logged in. That takes seconds, so later tests get a copy."""
    return {}


@pytest.fixture
def tenant(shared, tmp_path, login):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    tenant, url = Tenant(tmp_path / "tenant"), f"https://127.0.0.1:{port}"
    server = [sys.executable, shared / "tools/mock_tenant.py", "--port", str(port), "--state", tenant.state]
    with subprocess.Popen(server) as process:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            if not login:
                tenant.run(f"orchestrate env add -n mock -u {url}/instances/t1 --iam-url {url} --type mcsp_v1")
                tenant.run("orchestrate env activate mock --api-key fake --skip-version-check")
                for path in Path.home().glob(".*/orchestrate/*.yaml"):
                    login[path.relative_to(Path.home())] = path.read_text().replace(url, "<url>")
            for name, text in login.items():
                (Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
                (Path.home() / name).write_text(text.replace("<url>", url))
            yield tenant
        finally:
            process.kill()
