import io
import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import click

from wxokit.evals.bench import Bench
from wxokit.evals.expectations import brief
from wxokit.project.errors import suggest
from wxokit.project.scenario_parts import STEP_LIMIT
from wxokit.sandbox.conditions import Conditions
from wxokit.sandbox.conversation import Conversation, Made
from wxokit.sandbox.recording import Recording
from wxokit.sandbox.script import Script
from wxokit.sandbox.team import Team

from .call import context_option, read_pairs, typed
from .console import progress, result
from .eval import chosen_model, model_options
from .place import current_project


@click.command("chat")
@click.argument("agent")
@model_options
@context_option
@click.option(
    "--max-steps",
    metavar="N",
    type=click.IntRange(1, 1_000),
    default=STEP_LIMIT,
    show_default=True,
    help="Stop a turn that takes more steps than this.",
)
@click.option("--no-mocks", is_flag=True, help="Reach the real services, with your local credentials.")
def command(agent: str, context: tuple[str, ...], max_steps: int, no_mocks: bool, **options: Any) -> None:
    """Talk to AGENT, a line a message, until the input ends (Ctrl-D). Answers go to stdout, and calls to stderr.

    With no --model you are the script: each line is a call, written TOOL NAME=VALUE as for `wxokit call`. Tools
    reach only the project's mocks. Exits 1 if a turn could not be finished.
    """
    entries, has_answered, has_failed = read_pairs(context), False, False
    with ExitStack() as stack:
        model = chosen_model(stack, **options)
        bench = stack.enter_context(Bench(current_project(), progress, real=no_mocks))
        bench.agents.get(agent)
        bench.narrow(agents=[agent])
        bench.warm(())
        for error_text in bench.report.errors:
            progress(f"warning: {error_text}")
        team, recording = bench.team(agent), Recording(bench.sandbox, entries, Conditions())
        chooser = f"{model.label} chooses the calls" if model else "no model is set, so type calls as TOOL NAME=VALUE"
        reach = "the real services" if no_mocks else "only mocks"
        progress("\n".join([f"{agent}: {chooser}. Tools reach {reach}.", *team.notes]))

        def show_call(made: Made) -> None:
            progress(f"-> {made.tool} {brief(recording.redactor.clean(made.arguments))}")

        def show_result(made: Made) -> None:
            said = made.outcome.error or brief(recording.redactor.clean(made.outcome.result))
            progress(f"<- {made.tool} {made.outcome.status}: {recording.scrub(said)}")

        conversation = Conversation(team.leader, recording, max_steps, show_call, show_result)
        keep = f"To keep this chat as a test: wxokit add scenario NAME --from-trace {recording.trace_id}"
        for line in _lines():
            try:
                exchange = conversation.say(line, model or _script(line, team, bench))
            except click.UsageError as error:
                problem: str | None = error.message
            else:
                problem = exchange.problem
                if not problem:
                    result(exchange.answer)
                    if not has_answered:
                        stack.callback(progress, keep)
                    has_answered = True
            if problem:
                progress(f"Error: {problem}")
                has_failed = True
    raise SystemExit(1 if has_failed else 0)


def _lines() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        # What is piped in is UTF-8, as a project's files are.
        sys.stdin.reconfigure(encoding=None if sys.stdin.isatty() else "utf-8-sig", errors="replace")
    # It is None if it was closed.
    while sys.stdin:
        if sys.stdin.isatty():
            click.echo("> ", nl=False, err=True)
        if not (line := sys.stdin.readline()):
            return
        if line := line.strip():
            yield line


def _script(line: str, team: Team, bench: Bench) -> Script:
    try:
        tool, *pairs = shlex.split(line)
    except ValueError as error:
        raise click.UsageError(f"{error}. Write TOOL NAME=VALUE, or use --model to talk in words.") from None
    if tool not in bench.toolbox or not team.leader.route(tool):
        advice = suggest(tool, filter(team.leader.route, bench.toolbox))
        raise click.UsageError(f"The agent has no tool {tool}. {advice} To talk in words, use --model.")
    return Script(team.leader, [(tool, typed(read_pairs(pairs), pairs, bench.toolbox[tool].tool))])
