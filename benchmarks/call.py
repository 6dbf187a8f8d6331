"""One three-argument call, with redaction on and events going to a file, beside pydantic with OpenTelemetry."""

import os
import statistics
import sys
import tempfile
import timeit
from pathlib import Path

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


def main():
    met = True
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        calls = contenders(folder)
        print(f"\nOne call, median of {ROUNDS} interleaved rounds of {CALLS} (target: {TARGET}x the peer)")
        for label, arguments in INPUTS.items():
            assert calls["wxokit"](**arguments).content == calls["peer"](**arguments)
            times = {name: [] for name in calls}
            for _ in range(ROUNDS):
                for name, call in calls.items():
                    scope = {"call": call, "arguments": arguments}
                    times[name].append(timeit.timeit("call(**arguments)", number=CALLS, globals=scope) / CALLS * 1e6)
            ours, peer, floor = (statistics.median(each) for each in times.values())
            met &= peer / ours >= TARGET
            print(
                f"  {label:12} wxokit {ours:5.1f} us   peer {peer:5.1f} us   floor {floor:4.1f} us   {peer / ours:.2f}x"
            )
        events = (folder / "events.jsonl").read_text()
        assert events.count("\n") == 2 * len(INPUTS) * (ROUNDS * CALLS + 1)
        assert "Xk29" not in events
    return not met


if __name__ == "__main__":
    sys.exit(main())
