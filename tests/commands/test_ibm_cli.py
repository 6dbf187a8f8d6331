"""IBM's real CLI, against the mock tenant on loopback."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.shared


def test_what_build_prints_imports_what_show_shows(tenant, scaffold, wxokit):
    commands = wxokit("build").stdout.splitlines()[:3]
    for app_id in ("ad_demo", "cases", "approver"):
        tenant.run(f"orchestrate connections import -f wxo/connections/{app_id}.yaml")
    for command in commands:
        tenant.run(command)
    spec, *operations = tenant.created("tools")
    assert [each["name"] for each in operations] == ["run_full_case", "get_case_status", "approve_case"]
    assert len({each["binding"]["openapi"]["connection_id"] for each in operations}) == 2
    for sent in operations:
        assert sent["binding"]["openapi"].pop("connection_id")
        assert sent == json.loads(wxokit("show", sent["name"], "--format", "json").stdout)
    assert list(spec["binding"]["python"].pop("connections")) == ["ad_demo"]
    assert spec["binding"]["python"].pop("requirements") == []
    assert spec == json.loads(wxokit("show", "reset_password", "--format", "json").stdout)
    assert "requires an app-id 'ad_demo'" in tenant.run(commands[0].removesuffix(" --app-id ad_demo"), code=1)


def test_deploy_works_on_a_mock_that_was_written_for_ibms_cli(tenant, write):
    source = '@tool\ndef one() -> int:\n    """Give one."""\n    return 1\n'
    agent = "spec_version: v1\nkind: native\nname: a\ndescription: Gives one.\ntools: [one]\n"
    write({"one_tools.py": f"from ibm_watsonx_orchestrate.agent_builder.tools import tool\n{source}", "a.yaml": agent})
    assert tenant.run("wxokit deploy --yes --live").endswith("Applied 3 of 3.\n")
    assert tenant.run("wxokit deploy --plan").endswith("2 unchanged.\n")
    assert tenant.unpack()[1] == ["bundle-format", "one_tools.py", "requirements.txt"]


def test_a_package_root_with_data_is_imported(tenant, write, wxokit, alone):
    source = '''\
        from pathlib import Path
        from wxokit import observable_tool

        RATE = (Path(__file__).parent / "data/rate.txt").read_text()

        @observable_tool
        def rate() -> str:
            """Give the rate."""
            return RATE
        '''
    write(
        {"rates.py": source, "data/rate.txt": "21", ".env": "A=1", "wxokit.toml": '[tools."rates.py"]\ndata = "data"'}
    )
    tenant.run(wxokit("build").stdout)
    assert tenant.created("tools")[0]["binding"]["python"]["function"] == "rates:rate"
    folder, names = tenant.unpack()
    assert names == ["__init__.py", "bundle-format", "data/rate.txt", "rates.py", "requirements.txt", "tool-spec.json"]
    assert alone(folder, "import rates; print(rates.rate().content)").stdout == "21\n"


def test_the_copied_cases_are_current(shared):
    copied = Path(__file__).parents[1] / "data/coercion.jsonl"
    assert copied.read_bytes() == (shared / "cases/coercion.jsonl").read_bytes()
