"""A new process that loads a tool and calls it once, as the platform does: built, and on plain `@tool`."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from harness import WXOKIT, Table, duration, main, medians, ratio, run, write_files

TARGET = 1.10
ROUNDS = 61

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


def measure(folder, plain, ours, url):
    write_files(folder, {"plain/directory.py": plain, "source/directory.py": ours})
    run([*WXOKIT, "build"], folder / "source")
    variables = {
        "WXOKIT_TRACE": str(folder / "events.jsonl"),
        "WXO_SECURITY_SCHEMA_directory": "bearer_token",
        "WXO_CONNECTION_directory_token": "a-token-for-the-redactor-to-look-for",
        "WXO_CONNECTION_directory_url": url,
    }
    # -B: the tool never gets bytecode of its own. The ADK has its own, as in any installation by pip.
    command, places = [sys.executable, "-B", "-c", RUN], (folder / "source/dist/directory", folder / "plain")
    rounds = [[run(command, place, variables) for place in places] for _ in range(ROUNDS)]
    assert (folder / "events.jsonl").read_text().count("\n") == 2 * ROUNDS
    return rounds


def benchmark(folder):
    server = HTTPServer(("127.0.0.1", 0), Directory)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    table = Table("Cold start", "Tool", "Built", "Plain `@tool`", "Ratio", "Target")
    for label, sources in CASES.items():
        rounds = measure(folder / label, *sources, f"http://127.0.0.1:{server.server_port}")
        cost = ratio(rounds, 0, 1)
        table.row(label, *map(duration, medians(rounds)), f"{cost:.2f}x", f"at most {TARGET:.2f}x", met=cost <= TARGET)
    return table.met


if __name__ == "__main__":
    main(benchmark)
