"""Each rule's own examples, from the catalogue."""

import re
from pathlib import Path

import pytest

from wxokit.lint.output.text import explain
from wxokit.lint.rules import GROUPS, catalogue

ROOT = Path(__file__).parents[2]
RULES = pytest.mark.parametrize("rule", catalogue().values(), ids=catalogue())


def files_of(example):
    parts = re.split(r"(?m)^# (\S+\.\w+)(?:, saved as (\S+))?\n", example)[1:]
    return {
        name: (text.rstrip("\n") + "\n").encode(encoding or "utf-8")
        for name, encoding, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    }


@RULES
def test_the_bad_example_is_reported(lint, rule):
    found = lint(files_of(rule.bad), "--select", rule.id)
    assert {each["rule"] for each in found} == {rule.id}
    assert all(each["message"].count(". ") >= 1 and each["line"] >= 1 for each in found)
    assert (rule.id in lint.rules()) is not rule.optional
    assert rule.id not in lint.rules({}, "--ignore", rule.id, "--checklist")
    if rule.checklist:
        assert {each["severity"] for each in lint({}, "--select", rule.id, "--checklist")} == {"error"}


@RULES
def test_the_good_example_is_clean(lint, rule):
    assert [each for each in lint(files_of(rule.good)) if each["severity"] != "hint"] == []
    assert lint({}, "--select", rule.id) == []


@RULES
def test_a_fix_mends_the_bad_example_once(lint, rule):
    found = lint(files_of(rule.bad), "--select", rule.id)
    if not any(each["fix"] for each in found):
        # A fix that is qualified does not apply to every case.
        assert not rule.fix or "," in rule.fix
        return
    assert rule.fix.startswith(found[0]["fix"])
    assert lint({}, "--select", rule.id, "--fix", "--unsafe-fixes") == []
    assert not any(each["adk_refuses"] for each in lint())
    assert lint.run("lint", "--select", rule.id, "--diff", "--unsafe-fixes").stdout == ""


def test_the_source_reports_the_catalogues_rules_and_no_others():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src/wxokit/lint").rglob("*.py"))
    reported = set(re.findall(r"""(?:report|refuse)\(\s*"([a-z0-9-]+)\"""", source))
    assert reported <= set(catalogue())


def manual():
    pages = [
        "# Lint rules\n\nThis page is made from `src/wxokit/lint/rules.toml`. [Lint](lint.md) says how to run and configure them."
    ]
    for group, title in GROUPS.items():
        pages += [f"## {title} (`{group}`)", *(explain(rule) for rule in catalogue().values() if rule.group == group)]
    return "\n\n".join(pages) + "\n"


def test_the_manual_is_current():
    assert (ROOT / "docs/rules.md").read_text(encoding="utf-8") == manual(), f"run: python {__file__}"


if __name__ == "__main__":
    (ROOT / "docs/rules.md").write_text(manual(), encoding="utf-8", newline="\n")
