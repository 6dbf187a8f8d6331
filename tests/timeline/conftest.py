import os
import subprocess
import sys
from contextlib import ExitStack

import pytest


@pytest.fixture
def start_ui(tmp_path):
    """Run `wxokit ui` as a user does. It gives the process and the URL that was printed."""
    with ExitStack() as stack:

        def start_ui(*arguments, **variables):
            command = [sys.executable, "-m", "wxokit", "ui", "--port", "0", *arguments]
            process = subprocess.Popen(
                command, cwd=tmp_path, env=os.environ | variables, stdout=subprocess.PIPE, text=True
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process, process.stdout.readline().strip()

        yield start_ui
