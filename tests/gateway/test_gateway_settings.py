import pytest

from wxokit.project.config import find_project
from wxokit.project.errors import ProjectError

URL = 'url = "https://crm.example.com/mcp"\n'
API = 'openapi = "api.yaml"\n'


def read(folder, table):
    (folder / "wxokit.toml").write_text(f"[gateway.crm]\n{table}", encoding="utf-8")
    return find_project(folder).gateways[0]


def test_a_command_may_be_one_line(tmp_path):
    assert read(tmp_path, "command = \"node 'my server.js'\"").command == ("node", "my server.js")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "gateway.crm needs exactly one of url"),
        (URL + API, "gateway.crm needs exactly one of url"),
        ("command = []", "gateway.crm.command is empty"),
        (URL + "timeuot = 5", "timeuot is not a known key. Did you mean timeout?"),
        (URL + 'timeout = "5"', "timeout must be a number of seconds"),
        (URL + "timeout = nan", "timeout must be a number of seconds"),
        (URL + "max_result_bytes = 0", "must be a number of bytes"),
        (URL + 'transport = "streamable-http"', "Did you mean streamable_http?"),
        (URL + "only = []", "only is empty"),
        (URL + 'env = {A = "1"}', "env does not go with url"),
        (URL + 'rename = {a = "find contact"}', "rename.a cannot be 'find contact'"),
        (URL + 'rename = {a = "c", b = "c"}', "gives two tools the name c"),
        (URL + 'describe = {tool.argument = "Text."}', "Put a name that holds a dot in quotes"),
        (URL + 'forward = "false"', "must be true or false, without quotes"),
        (URL + 'forward = true\nconnection = "crm"', "also has one for all"),
        (URL + 'forward = true\nheaders = {authorization = "x"}', "also has one for all"),
        (URL + 'forward = "x-gateway-token"', "which is never sent on"),
        ('command = "x"\nforward = true', "forward does not go with command"),
        (API + 'verify = "/me"', "needs forward = true"),
        (API + 'forward = true\nverify = "/../me"', "must be a plain path"),
    ],
)
def test_mistakes_say_where_they_are(tmp_path, table, message):
    with pytest.raises(ProjectError) as raised:
        read(tmp_path, table)
    assert message in str(raised.value)
