"""How a call's time grows with its arguments, and how quickly those past the limits are refused."""

import json
import os
import timeit
from contextlib import suppress
from typing import Any

from harness import Table, duration, main, medians, ratio
from pydantic import BaseModel

from wxokit import Refusal, observable_tool

# Ten times the input may take this many times as long. Above 10, caches and the garbage collector have their share.
TARGET = 16
ROUNDS = 5


class Line(BaseModel):
    sku: str
    qty: int


class Either(BaseModel):
    either: "list[Either | Both | int]"


class Both(BaseModel):
    either: "list[Either | Both | int]"
    strict: bool


@observable_tool
def take(text: str = "", ids: list[int] = (), lines: list[Line] = (), tree: Either | None = None, free: Any = None):
    """Take one of several shapes."""


def nested(depth, leaf):
    for _ in range(depth):
        leaf = [leaf]
    return leaf


def lines(count):
    return [{"sku": f"A-{number}", "qty": "2"} for number in range(count)]


SHAPES = {
    "text": lambda n: {"text": "password: x " * n * 8},
    "valid integers": lambda n: {"ids": list(range(n * 10))},
    "quoted integers": lambda n: {"ids": [str(number) for number in range(n * 5)]},
    "comma text": lambda n: {"ids": ", ".join(map(str, range(n * 5)))},
    "models with a repair": lambda n: {"lines": lines(n * 2)},
    "models as JSON text": lambda n: {"lines": json.dumps(lines(n * 2))},
    "models as Python text": lambda n: {"lines": repr(lines(n * 2))},
    "recursive unions": lambda n: {"tree": {"either": [{"either": [{"either": ["1"]}]} for _ in range(n // 2)]}},
}
PAST_LIMITS = {
    "11 MB of text": lambda: {"text": "x" * 11_000_000},
    "11 MB of integers": lambda: {"ids": list(range(1_500_000))},
    "100,000 levels": lambda: {"free": nested(100_000, 1)},
    "100,000 levels as text": lambda: {"ids": "[" * 100_000 + "]" * 100_000},
}


def each_call(arguments, count):
    return timeit.timeit(lambda: take(**arguments), "import gc; gc.enable()", number=count) / count


def best(call):
    return min(timeit.repeat(call, "import gc; gc.enable()", number=1, repeat=3))


def refused(arguments):
    with suppress(Refusal):
        take(**arguments)
        raise AssertionError("not refused")


def benchmark(folder):
    os.environ["WXOKIT_TRACE"] = str(folder / "events.jsonl")
    table = Table("Large arguments", "Argument", "Size", "Time", "Growth", "Target")
    for label, make in SHAPES.items():
        small, large = make(10_000), make(100_000)
        # Ten small calls last as long as a large one, so a busy moment is as likely to meet either.
        rounds = [(each_call(small, 10), each_call(large, 1)) for _ in range(ROUNDS)]
        size, long, growth = len(json.dumps(large)) / 1e6, medians(rounds)[1], ratio(rounds, 1, 0)
        table.row(label, f"{size:.1f} MB", duration(long), f"{growth:.1f}x", f"at most {TARGET}x", met=growth <= TARGET)
    refusals = Table("Past the limits", "Argument", "Refused in")
    for label, make in PAST_LIMITS.items():
        arguments = make()
        refusals.row(label, duration(best(lambda arguments=arguments: refused(arguments))))
    return table.met


if __name__ == "__main__":
    main(benchmark)
