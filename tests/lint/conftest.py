import json
import os
import textwrap

import pytest
from click.testing import CliRunner

from wxokit.cli import main


@pytest.fixture
def root(tmp_path, monkeypatch):
    folder = (tmp_path / "my projéct").resolve()
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


class Linter:
    """Call it with files to write, and options. It gives the findings, as `--format json` prints them."""

    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
            (self.root / name).write_bytes(data)

    def run(self, *arguments):
        return CliRunner().invoke(main, list(map(os.fspath, arguments)), catch_exceptions=False)

    def __call__(self, files=(), *options):
        self.write(dict(files))
        result = self.run("lint", "--format", "json", *options)
        findings = json.loads(result.stdout)["findings"]
        assert result.exit_code == any(each["severity"] == "error" for each in findings), result.output
        return findings

    def rules(self, files=(), *options):
        return [each["rule"] for each in self(files, *options)]

    def read(self, name):
        return (self.root / name).read_bytes().decode()


@pytest.fixture
def lint(root):
    return Linter(root)
