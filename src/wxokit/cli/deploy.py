import os
import sys
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wxokit.adk.refusals import AdkError
from wxokit.deploy.preparing import Prepared, prepare
from wxokit.project.config import find_project
from wxokit.project.errors import ProjectError, UsageError

from .console import json_result, progress, result

if TYPE_CHECKING:
    from wxokit.deploy.steps import Plan, Step

_DRIFT = 3
_UNTOUCHED = "Nothing was applied."


@click.command("deploy")
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--plan", "only_plan", is_flag=True, help="Show the plan and stop. Exits 3 if the tenant differs.")
@click.option("--live", is_flag=True, help="Release the agents too, and replace live credentials.")
@click.option("--yes", "-y", is_flag=True, help="Apply without asking.")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", help="How to print the result.")
@click.option(
    "--backend", metavar="URL", help="Fetch the specs that have `served_at` from here, and make it their server."
)
@click.option("--adopt", is_flag=True, help="Overwrite tools that belong to another owner, or to none.")
@click.option("--replace-toolkits", is_flag=True, help="Delete a changed MCP toolkit, and make it again.")
@click.option("--reset-credentials", is_flag=True, help="Make changes that discard stored credentials.")
@click.option("--clear-fields", is_flag=True, help="Blank the fields that a file empties or leaves out.")
@click.option(
    "--delete-documents", is_flag=True, help="Delete a knowledge base's documents that its file does not list."
)
@click.option("--delete-tools", is_flag=True, help="Delete the tools that have left a Python toolkit.")
@click.option("--skip-unsupported", is_flag=True, help="Go ahead without the files that only IBM's CLI can import.")
def command(folder: Path, only_plan: bool, yes: bool, form: str, backend: str | None, **switches: bool) -> None:
    """Lint and build, show what differs on the tenant, and then make it match. It is safe to run again.

    The tenant is the ADK's active environment, or the one in WXO_URL and WXO_API_KEY.
    """
    flags = [f"--{name.replace('_', '-')}" for name, is_on in switches.items() if is_on]
    try:
        code = _deploy(
            prepare(find_project(folder), backend), flags, only_plan=only_plan, yes=yes, is_json=form == "json"
        )
    except UsageError:
        raise
    except (ProjectError, AdkError) as error:
        raise ProjectError(f"{error}\n{_UNTOUCHED}") from None
    except KeyboardInterrupt:
        with suppress(OSError):
            progress("Aborted!")
        # Python would wait for the threads, which would go on retrying and writing after the report.
        os._exit(1)
    raise SystemExit(code)


def _deploy(prepared: Prepared, flags: list[str], *, only_plan: bool, yes: bool, is_json: bool) -> int:
    # These load the ADK, which `--help` and a project that does not lint can do without.
    from wxokit.adk.login import Login, find_target
    from wxokit.adk.tenant import Tenant
    from wxokit.deploy.planning import make_plan
    from wxokit.deploy.report import describe, plan_lines, redactor
    from wxokit.deploy.sources import Sources

    sources, login = Sources(prepared), Login(find_target())
    try:
        with closing(Tenant(login)) as tenant:
            plan = make_plan(sources, tenant, flags)
            plan.warnings[:0] = prepared.warnings
            for warning in plan.warnings:
                progress(f"warning: {warning}")
            (progress if is_json else result)("\n".join(plan_lines(describe(plan))))
            if plan.writes and not (only_plan or plan.problems):
                _confirm(yes)
                return _apply(plan, is_json=is_json)
    except AdkError as error:
        raise AdkError(redactor(sources.secrets() | login.secrets).scrub(str(error), by_name=False)[:4000]) from None
    if is_json:
        json_result(describe(plan))
    if plan.problems:
        raise ProjectError("\nError: ".join(plan.problems))
    return _DRIFT if only_plan and plan.has_drift else 0


def _confirm(yes: bool) -> None:
    if not yes and not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(f"There is no terminal to ask in. Pass --yes to apply this plan. {_UNTOUCHED}")
    if not yes and not click.confirm("Apply this plan?", err=True):
        raise ProjectError("The plan was declined.")


def _apply(plan: "Plan", *, is_json: bool) -> int:
    from wxokit.deploy.applying import apply
    from wxokit.deploy.report import describe, outcome_lines

    numbers, total = count(1), len(plan.writes)

    def ended(step: "Step") -> None:
        progress(f"[{next(numbers)}/{total}] {step.outcome} {step.ref}")

    def report() -> None:
        described = describe(plan)
        (progress if is_json else result)("\n".join(outcome_lines(described)))
        if is_json:
            json_result(described)

    try:
        is_applied = apply(plan, ended)
    except BaseException:
        # The terminal may have closed, and that error must not take the place of the signal.
        with suppress(OSError):
            report()
        raise
    report()
    return 0 if is_applied else 1
