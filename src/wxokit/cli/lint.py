import gc
from pathlib import Path
from typing import Literal

import click

from wxokit.lint import Report, lint
from wxokit.lint.output import text
from wxokit.lint.rules import catalogue, rule_ids
from wxokit.project.errors import ProjectError, UsageError
from wxokit.timeline.text import printable

from .console import json_result, progress, result


def _names(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [name for each in given for name in each.replace(",", " ").split()]


@click.command("lint")
@click.argument("paths", metavar="[PATH...]", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--fix", is_flag=True, help="Make the edits that keep meaning.")
@click.option("--unsafe-fixes", is_flag=True, help="With --fix or --diff, also those that change behaviour.")
@click.option("--diff", is_flag=True, help="Print the edits, and write nothing. Exits 1 if there are any.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "sarif", "github"]),
    default="text",
    help="github prints annotations for GitHub Actions.",
)
@click.option("--select", metavar="RULE,...", multiple=True, callback=_names, help="Run only these rules or groups.")
@click.option("--ignore", metavar="RULE,...", multiple=True, callback=_names, help="Leave out these rules or groups.")
@click.option("--checklist", is_flag=True, help="Make each item of the pre-merge checklist an error.")
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too.")
@click.option("--explain", metavar="RULE", help="Print a rule's reason and examples, or a group's, or `all`.")
def command(
    paths: tuple[Path, ...],
    fix: bool,
    unsafe_fixes: bool,
    diff: bool,
    form: str,
    select: list[str],
    ignore: list[str],
    checklist: bool,
    strict: bool,
    explain: str | None,
) -> None:
    """Find every fault in agents, connections, toolkits, knowledge bases, specs and tools. Exits 1 on an error."""
    if explain:
        return _explain(explain)
    if diff and form != "text":
        raise UsageError(f"--diff prints a patch, so it does not go with --format {form}.")
    fixes: Literal["none", "safe", "all"] = "none" if not (fix or diff) else "all" if unsafe_fixes else "safe"
    # Lint keeps what it reads until the end, so looking for garbage in it is a fifth of its time, for nothing.
    gc.set_threshold(50_000, 50, 1000)
    report = lint(paths or [Path()], select=select, ignore=ignore, checklist=checklist, fixes=fixes)
    if diff:
        for line in (line for change in report.changes for line in text.diff(change)):
            click.echo(
                line
                if printable(plain := line.strip("\r\n").replace("\t", "").replace("\ufeff", "")) == plain
                else printable(line),
                nl=False,
            )
        progress(f"{text.counted(len(report.changes), 'file')} would change.")
        raise SystemExit(1 if report.changes else 0)
    is_saved = _save(report)
    if not is_saved:
        report = lint(paths or [Path()], select=select, ignore=ignore, checklist=checklist)
    _print(report, form)
    failing = ("error", "warning") if strict else ("error",)
    raise SystemExit(1 if not is_saved or any(each.severity in failing for each in report.findings) else 0)


def _explain(name: str) -> None:
    try:
        chosen = rule_ids([name])
    except ProjectError as error:
        raise UsageError(str(error)) from None
    result("\n\n".join(text.explain(rule) for rule in catalogue().values() if rule.id in chosen))


def _save(report: Report) -> bool:
    is_saved = True
    for change in report.changes:
        from wxokit.lint.fixing import save

        try:
            save(change.path, change.shown, change.before, change.after)
            progress(f"fixed {change.shown}")
        except ProjectError as error:
            progress(str(error))
            is_saved = False
    return is_saved


def _print(report: Report, form: str) -> None:
    if form == "text":
        parts = [
            text.render(each, lambda part, colour: click.style(part, colour, bold=True)) for each in report.findings
        ]
        return click.echo("\n\n".join([*parts, text.summary(report)]))
    from wxokit.lint.output import machines

    if form == "github":
        return result("\n".join([*map(machines.as_annotation, report.findings), text.summary(report)]))
    return json_result((machines.as_json if form == "json" else machines.as_sarif)(report.findings))
