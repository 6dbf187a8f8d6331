"""One three-argument call, with redaction on and events going to a file, beside pydantic with OpenTelemetry."""

import os
import timeit

from harness import Table, duration, main, medians
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from pydantic import validate_call
from pydantic_core import to_json

from wxokit import observable_tool

TARGET = 2.0
ROUNDS, CALLS = 25, 1_000
INPUTS = {
    "valid": {"username": "jperez", "attempts": 3, "notify": False},
    "two repairs": {"username": "jperez", "attempts": "3", "notify": "false"},
}


def reset(username: str, attempts: int, notify: bool = True) -> dict:
    """Reset a password."""
    return {"username": username, "temp_password": "Xk29-vT4qLm8", "notified": notify, "attempts": attempts}


def contenders(folder):
    validated = validate_call(reset)
    provider = TracerProvider()
    spans = (folder / "spans.jsonl").open("w")
    exporter = ConsoleSpanExporter(out=spans, formatter=lambda span: span.to_json(indent=None) + "\n")
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("benchmark")
    lines = os.open(folder / "floor.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def peer(**arguments):
        # The peer at its fastest: its one span records neither the arguments nor the result.
        with tracer.start_as_current_span("execute_tool reset"):
            return validated(**arguments)

    def floor(**arguments):
        result = validated(**arguments)
        os.write(lines, to_json({"input": arguments, "output": result}) + b"\n")
        return result

    os.environ["WXOKIT_TRACE"] = str(folder / "events.jsonl")
    os.environ["WXO_SECURITY_SCHEMA_directory"] = "bearer_token"
    os.environ["WXO_CONNECTION_directory_token"] = "a-token-for-the-redactor-to-look-for"
    return {"wxokit": observable_tool(reset), "peer": peer, "floor": floor}


def benchmark(folder):
    calls = contenders(folder)
    table = Table("One call", "Arguments", "wxokit", "Peer", "Floor", "Ratio", "Target")
    for label, arguments in INPUTS.items():
        assert calls["wxokit"](**arguments).content == calls["peer"](**arguments)
        scopes = [{"call": call, "arguments": arguments} for call in calls.values()]
        times = medians(
            [timeit.timeit("call(**arguments)", number=CALLS, globals=scope) / CALLS for scope in scopes]
            for _ in range(ROUNDS)
        )
        gain = times[1] / times[0]
        table.row(label, *map(duration, times), f"{gain:.2f}x", f"{TARGET:g}x", met=gain >= TARGET)
    events = (folder / "events.jsonl").read_text()
    assert events.count("\n") == 2 * len(INPUTS) * (ROUNDS * CALLS + 1)
    assert "Xk29" not in events
    return table.met


if __name__ == "__main__":
    main(benchmark)
