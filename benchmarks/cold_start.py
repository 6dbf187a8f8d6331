"""A new process that loads a tool and calls it once, as the platform does: built, and on plain `@tool`."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

TARGET = 1.10
ROUNDS = 31

SIGNATURE = '''
def reset(username: str, attempts: int, notify: bool = True) -> dict:
    """Reset a password.

    Args:
        username: The login name.
        attempts: How many sign-ins to allow.
        notify: Whether to email the user.
    """
'''
PLAIN = "from ibm_watsonx_orchestrate.agent_builder.tools import tool\n@tool" + SIGNATURE
OURS = "from wxokit import observable_tool\n@observable_tool" + SIGNATURE
LOCAL = '    return {"username": username, "temp_password": "Xk29-vT4qLm8", "notified": notify}\n'
REQUESTS = """\
    url = os.environ["WXO_CONNECTION_directory_url"]
    return requests.post(f"{url}/users/{username}/reset", json={"notify": notify}, timeout=10).json()
"""
SERVICE = (
    '    return service("directory").post("/users/{name}/reset", path={"name": username}, json={"notify": notify})\n'
)
CASES = {
    "no request": (PLAIN + LOCAL, OURS + LOCAL),
    "one request": ("import os, requests\n" + PLAIN + REQUESTS, "from wxokit import service\n" + OURS + SERVICE),
}
RUN = (
    "import directory; assert directory.reset(username='jperez', attempts='3', notify='false').content['temp_password']"
)


class Directory(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b'{"temp_password": "Xk29-vT4qLm8"}')

    def log_message(self, *args):
        pass


def seconds(folder, environment):
    began = time.perf_counter()
    # -B: the tool never gets bytecode of its own. The ADK has its own, as in any installation by pip.
    subprocess.run([sys.executable, "-B", "-c", RUN], cwd=folder, env=environment, check=True)
    return time.perf_counter() - began


def measure(folder, plain, ours, url):
    for name, source in (("plain", plain), ("source", ours)):
        (folder / name).mkdir()
        (folder / name / "directory.py").write_text(source)
    subprocess.run([sys.executable, "-m", "wxokit", "build"], cwd=folder / "source", check=True, capture_output=True)
    environment = os.environ | {
        "WXOKIT_TRACE": str(folder / "events.jsonl"),
        "WXO_SECURITY_SCHEMA_directory": "bearer_token",
        "WXO_CONNECTION_directory_token": "a-token-for-the-redactor-to-look-for",
        "WXO_CONNECTION_directory_url": url,
        "NO_PROXY": "127.0.0.1",
    }
    built = folder / "source" / "dist" / "directory"
    pairs = [(seconds(folder / "plain", environment), seconds(built, environment)) for _ in range(ROUNDS)]
    assert (folder / "events.jsonl").read_text().count("\n") == 2 * ROUNDS
    # The ratio is taken within each pair, since a shared machine's speed drifts from one second to the next.
    return [statistics.median(each) for each in (*zip(*pairs, strict=True), [ours / plain for plain, ours in pairs])]


def main():
    met = True
    server = HTTPServer(("127.0.0.1", 0), Directory)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"\nCold start and one call, median of {ROUNDS} interleaved processes (target: at most {TARGET:.2f}x)")
    for label, sources in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            plain, built, ratio = measure(Path(folder), *sources, f"http://127.0.0.1:{server.server_port}")
        met &= ratio <= TARGET
        print(f"  {label:12} built {built * 1e3:4.0f} ms   plain @tool {plain * 1e3:4.0f} ms   {ratio:.3f}x")
    return not met


if __name__ == "__main__":
    sys.exit(main())
