"""The manual's examples run, and its links lead somewhere."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_example_event(event_schema):
    event_schema.validate(json.loads(*blocks(ROOT / "docs/traces.md", "json")))


def test_the_example_scenario_and_settings(tmp_path):
    subprocess.run([sys.executable, "-m", "wxokit", "new", tmp_path], check=True, capture_output=True)
    (tmp_path / "evals/from_docs.yaml").write_text(blocks(ROOT / "docs/scenarios.md", "yaml")[0])
    # The settings on that page leave out the backend, which these use.
    (tmp_path / "evals/cases.yaml").unlink()
    (tmp_path / "evals/helpdesk.yaml").unlink()
    (tmp_path / "wxo/agents/helpdesk.yaml").unlink()
    (tmp_path / "wxokit.toml").write_text(blocks(ROOT / "docs/projects.md", "toml")[0])
    done = subprocess.run([sys.executable, "-m", "wxokit", "check"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "ok    scenario evals/from_docs.yaml" in done.stdout) == (0, True), done.stdout


def test_the_example_lint_settings(tmp_path):
    (tmp_path / "wxokit.toml").write_text(blocks(ROOT / "docs/lint.md", "toml")[0])
    suppressed = blocks(ROOT / "docs/lint.md", "yaml")[0]
    (tmp_path / "a.yaml").write_text(f"{suppressed}spec_version: v1\nname: a\ndescription: b\ntools: []\n")
    command = [sys.executable, "-m", "wxokit", "lint", "--select", "deprecated-style,invalid-config"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout == "Nothing found in 1 file.\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
