"""The manual's Python and settings work, its links lead somewhere, and its command reference is current."""

import json
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from wxokit.cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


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


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES if f"]({page.relative_to(ROOT).as_posix()})" not in readme] == ["README.md"]


def reference():
    top = click.Context(main, info_name="wxokit", terminal_width=110, **main.context_settings)
    parts = ["# Commands", "This page is made from `--help`.", f"```text\n{top.get_help()}\n```"]
    for name in main.list_commands(top):
        command = click.Context(main.get_command(top, name), top, name)
        parts += [f"## {name}", f"```text\n{command.get_help()}\n```"]
    return "\n\n".join(parts) + "\n"


def test_the_command_reference_is_current():
    assert (ROOT / "docs/cli.md").read_text(encoding="utf-8") == reference(), f"run: python {__file__}"


if __name__ == "__main__":
    (ROOT / "docs/cli.md").write_text(reference(), encoding="utf-8", newline="\n")
