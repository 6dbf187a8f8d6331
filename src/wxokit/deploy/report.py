"""A plan and its outcome, as data and as text, with every secret hidden."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

from wxokit.adk.tenant import Json
from wxokit.runtime.redaction import Redactor
from wxokit.runtime.secrets import REDACTED, spellings

from .fields import Change
from .state import Ref, mapped
from .steps import Plan, Step

_SECRET_FIELDS = ("auth_config", "custom_runtime_creds", "idp_config_data", "app_config_data")
_WIDTH = 60


def redactor(secrets: Iterable[str]) -> Redactor:
    return Redactor(secrets=frozenset(spelling for secret in secrets for spelling in spellings(secret)))


def describe(plan: Plan) -> Json:
    """What `--format json` prints."""
    hider, target = redactor(plan.sources.secrets() | plan.tenant.login.secrets), plan.tenant.target
    return {
        "environment": target.name,
        "url": target.url,
        "workspace": target.workspace if target.has_workspaces else None,
        "owner": plan.sources.owner,
        "drift": plan.has_drift,
        "steps": [_step(step, hider) for step in plan.steps],
        "problems": plan.problems,
        "warnings": plan.warnings,
    }


def _step(step: Step, hider: Redactor) -> Json:
    def value(change: Change, value: Any) -> Any:
        if value is not None and any(part in _SECRET_FIELDS for part in change.field.split(".")):
            return REDACTED
        named = mapped(value, lambda leaf: leaf.name if isinstance(leaf, Ref) else leaf)
        return None if named is None else hider.clean_at(change.field, named, 20_000, 100_000)

    return {
        "kind": step.kind,
        "name": step.name,
        "action": step.action,
        "changes": [
            {"field": each.field, "before": value(each, each.before), "after": value(each, each.after)}
            for each in step.changes
        ],
        "notes": step.notes + list(step.needs.values()),
        "needs": list(step.needs),
        "outcome": step.outcome,
        "error": step.error and re.sub(r"\s+", " ", hider.scrub(step.error))[:1000],
    }


def title(step: Json) -> str:
    return str(Ref(step["kind"], step["name"]))


def plan_lines(plan: Json) -> Iterator[str]:
    workspace = f", workspace {plan['workspace']}" if plan["workspace"] else ""
    yield f"Plan for {plan['environment']} ({plan['url']}){workspace}, as owner {plan['owner']}"
    for step in plan["steps"]:
        yield f"  {step['action']:<10}{title(step)}"
        for line in (*map(_change, step["changes"]), *step["notes"]):
            yield f"{'':<14}{line}"
    counts = Counter(step["action"] for step in plan["steps"])
    yield (
        ", ".join(f"{count} {'to ' * (action != 'unchanged')}{action}" for action, count in sorted(counts.items()))
        + "."
    )


def _change(change: Json) -> str:
    field, before, after = change["field"], change["before"], change["after"]
    if before is None and after is None:
        return str(field)
    lists = [before or [], after or []]
    if all(isinstance(each, list) and all(isinstance(member, str) for member in each) for each in lists):
        gone, new = ([each for each in one if each not in other] for one, other in (lists, lists[::-1]))
        if gone or new:
            return f"{field}: {' '.join([*(f'+{each}' for each in new), *(f'-{each}' for each in gone)])}"
    texts = [json.dumps(each, ensure_ascii=False) for each in (before, after) if each is not None or before is not None]
    # Long values are shown from where they begin to differ.
    alike = next((at for at, pair in enumerate(zip_longest(*texts)) if len(set(pair)) > 1), 0)
    start = max(alike - 15, 0) if max(map(len, texts)) > _WIDTH else 0
    cut = ["..." * bool(start) + text[start : start + _WIDTH] + "..." * (len(text) > start + _WIDTH) for text in texts]
    return f"{field}: {' -> '.join(cut)}"


def outcome_lines(plan: Json) -> Iterator[str]:
    steps = [step for step in plan["steps"] if step["outcome"]]
    if all(step["outcome"] == "applied" for step in steps):
        yield f"Applied {len(steps)} of {len(steps)}."
        return
    for outcome in ("applied", "not applied"):
        titles = [title(step) for step in steps if step["outcome"] == outcome]
        yield f"{outcome.capitalize()}: {', '.join(titles) or 'nothing'}."
    for step in steps:
        if step["outcome"] == "failed":
            yield f"Failed, and perhaps applied in part: {title(step)}. {step['error']}"
    yield "Deploy again to go on from here."
