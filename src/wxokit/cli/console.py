"""Results go to stdout and progress to stderr. Neither lets a tool's text control the terminal."""

import json
import sys
from contextlib import suppress

import click

from wxokit.timeline.text import printable


def result(text: str) -> None:
    click.echo(printable(text))


def progress(text: str) -> None:
    # A closed terminal must not cost the result, which may go to a file.
    with suppress(OSError):
        click.echo(printable(text), err=True)


def json_result(value: object, *, indent: int | None = 2) -> None:
    """JSON that stays valid whatever it holds and whatever the terminal's encoding."""
    text = json.dumps(value, indent=indent, ensure_ascii=False)
    readable = text.replace("\n", "").isprintable() and (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"
    click.echo(text if readable else json.dumps(value, indent=indent))
