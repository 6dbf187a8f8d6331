import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from textwrap import indent
from typing import IO, Any

import click

from wxokit.evals.bench import Bench
from wxokit.evals.reports import JsonReport, JunitReport, Report
from wxokit.evals.runner import Run
from wxokit.evals.suite import Score, run_suite
from wxokit.project.errors import ProjectError, UsageError
from wxokit.project.interrupts import uninterrupted
from wxokit.project.scenarios import find_scenarios
from wxokit.sandbox.conversation import Model
from wxokit.sandbox.script import LABEL

from .console import progress, result
from .place import current_project

_REPORTS: dict[str, type[Report]] = {"json": JsonReport, "junit": JunitReport}


def model_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--temperature", metavar="T", type=click.FloatRange(0, 2), help="The model's. By default, its endpoint's."
        ),
        click.option(
            "--model-url",
            metavar="URL",
            envvar="WXOKIT_MODEL_URL",
            help="Its OpenAI-compatible endpoint. By default, WXOKIT_MODEL_URL. The key is read from WXOKIT_MODEL_KEY.",
        ),
        click.option("--model", metavar="NAME", help="The model that chooses the calls. By default, a script does."),
    ):
        function = option(function)
    return function


def chosen_model(stack: ExitStack, model: str | None, model_url: str | None, temperature: float | None) -> Model | None:
    if not model:
        source = click.get_current_context().get_parameter_source("model_url")
        if temperature is not None or source is click.core.ParameterSource.COMMANDLINE:
            raise UsageError("Name the model with --model.")
        return None
    if not model_url:
        raise UsageError("Give the model's endpoint with --model-url, such as http://127.0.0.1:11434/v1 for Ollama.")
    from wxokit.sandbox.endpoint import KEY_VARIABLE, Endpoint

    # Taken out, so that no tool or mock inherits it.
    key = os.environ.pop(KEY_VARIABLE, "").strip()
    return stack.enter_context(closing(Endpoint(model_url, model, key, temperature)))


@click.command("eval")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@model_options
@click.option(
    "--repeat",
    metavar="N",
    type=click.IntRange(1, 1_000),
    default=1,
    help="Run them N times, each on new mocks, and give pass rates.",
)
@click.option("--mangle", is_flag=True, help="Replay each call with its arguments mangled as models do.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", *_REPORTS]),
    default="text",
    help="What stdout gets. With json or junit, the text goes to stderr.",
)
@click.option(
    "--junit", type=click.Path(dir_okay=False, path_type=Path), help="Also write JUnit XML to this .xml file."
)
def command(paths: tuple[Path, ...], repeat: int, mangle: bool, style: str, junit: Path | None, **options: Any) -> None:
    """Run the scenarios at PATH, or all in evals/, against the project's mocks. IBM's test cases are read too.

    A PATH is a file or a folder. Given only files, it builds just the tools that they use, and tells no coverage.
    Exits 1 if a run or a build fails.
    """
    project = current_project(paths[0] if paths else Path())
    if not (scenarios := find_scenarios(project.root, paths)):
        place = ", ".join(map(str, paths)) or project.root / "evals"
        raise ProjectError(f"There are no scenarios in {place}. `wxokit add scenario TOOL` starts one.")
    if junit and junit.suffix.lower() != ".xml":
        raise UsageError(f"--junit takes the file to write, which must end in .xml, and not {junit}.")
    with ExitStack() as stack:
        model = chosen_model(stack, **options)
        outputs: list[tuple[Report, IO[str]]] = []
        if junit:
            junit.parent.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(junit.open("w", encoding="utf-8"))
            outputs.append((stack.enter_context(closing(JunitReport())), file))
        # After the file, which must be written even if the terminal has closed.
        if style != "text":
            outputs.append((stack.enter_context(closing(_REPORTS[style]())), sys.stdout))
        score, show = Score(), result if style == "text" else progress

        def record(run: Run) -> None:
            score.add(run)
            for report, _ in outputs:
                report.add(run)

        def write_reports() -> None:
            for report, output in outputs:
                # A pipe that nobody reads would hold a signal back for ever.
                with nullcontext() if output is sys.stdout else uninterrupted():
                    report.write(score, output)
                    output.flush()

        try:
            bench = stack.enter_context(Bench(project, progress))
            if is_partial := bool(paths) and all(map(Path.is_file, paths)):
                bench.narrow(scenarios)
            bench.warm(scenarios)
            score = Score(() if is_partial else bench.toolbox)
            for run in run_suite(scenarios, bench, model, progress, repeat=repeat, mangles=mangle):
                record(run)
                show(_described(run))
        except (ProjectError, KeyboardInterrupt) as error:
            # CI reads the report, which must neither be empty nor show only the runs that passed.
            why = str(error) or "It was interrupted."
            record(Run("wxokit eval", model.label if model else LABEL, "stopped", [why]))
            write_reports()
            raise
        try:
            show("\n".join(score.lines()))
        finally:
            write_reports()
    raise SystemExit(1 if score.failed else 0)


def _described(run: Run) -> str:
    details = ", ".join(filter(None, (run.chosen_by, run.variant)))
    head = f"{'FAIL' if run.problems else 'ok  '}  {run.name}{details and f' ({details})'}"
    return "\n".join([head, *(indent(line, " " * 6) for line in (*run.explanation(), *run.notes))])
