"""A real model drives the example's hybrid agent. docs/local-agent.md says how to start one."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Read now, since each test's environment is cleared of wxokit's variables.
URL, MODEL = os.environ.get("WXOKIT_TEST_MODEL_URL"), os.environ.get("WXOKIT_TEST_MODEL", "granite-4.0-350m")


@pytest.mark.skipif(not URL, reason="set WXOKIT_TEST_MODEL_URL to let a real model drive the agent")
def test_a_real_model_drives_the_hybrid_agent(tmp_path):
    wxokit = [sys.executable, "-m", "wxokit"]
    subprocess.run([*wxokit, "new", tmp_path], check=True, capture_output=True)
    folder = shutil.copytree(Path(__file__).with_name("for_a_model"), tmp_path / "evals/for_a_model")
    shutil.copy(tmp_path / "evals/helpdesk.yaml", folder)
    # A script passes them all, so each failure below is the model's.
    subprocess.run([*wxokit, "eval", folder], cwd=tmp_path, check=True, capture_output=True)

    options = ["--model", MODEL, "--model-url", URL, "--format", "json"]
    report = json.loads(
        subprocess.run([*wxokit, "eval", folder, *options], cwd=tmp_path, stdout=subprocess.PIPE).stdout
    )

    # The pass rate is printed, and is the model's own. The toolkit's part is that its calls reach each kind of tool.
    assert list(report["chosen_by"]) == [f"model {MODEL}"]
    reached = {call["tool"] for run in report["runs"] for call in run["calls"] if call["status"] == "completed"}
    assert "reset_password" in reached
    assert reached & {"crm:get_contact", "crm:update_deal"}
    assert reached & {"run_full_case", "get_case_status"}
