import os

import pytest

from wxokit import ToolError, observable_tool, setting
from wxokit.runtime.connections import export_key_values

pytestmark = pytest.mark.usefixtures("events")


@observable_tool(connections=["ad-demo"])
def read(name: str):
    """Read a setting."""
    return setting(name)


def test_the_tools_connections_come_before_the_environment_which_is_never_written(connect):
    connect("ad_demo", REGION="south")
    connect("other", REGION="north")
    os.environ.update(REGION="west", TIER="gold")
    before = dict(os.environ)
    assert (read.fn("REGION"), read.fn("TIER"), setting("ABSENT", None)) == ("south", "gold", None)
    assert os.environ == before


def test_a_connection_does_not_see_the_entries_of_one_with_a_longer_name(connect):
    connect("ad_demo", A="1")
    connect("ad_demo_2", B="2")
    with pytest.raises(ToolError, match=r"2_B is not set\. Add it to connection 'ad-demo'"):
        read.fn("2_B")


def test_a_missing_connection_is_named():
    with pytest.raises(ToolError, match=r"connection 'ad-demo' has no credentials.*--app-id ad-demo"):
        read.fn("REGION")


def test_only_key_value_entries_are_exported(connect):
    connect("a", BASE_URL="one", SAME="x", url="first")
    connect("a_2", OTHER="two", SAME="x", url="second")
    connect("b", "bearer_token", token="secret")
    before = set(os.environ)
    export_key_values()
    assert {name: os.environ[name] for name in os.environ.keys() - before} == {
        "BASE_URL": "one",
        "SAME": "x",
        "OTHER": "two",
    }


@pytest.mark.parametrize("use", [export_key_values, lambda: setting("BASE_URL")])
def test_a_key_clash_is_an_error_that_shows_no_value(connect, use):
    connect("a", BASE_URL="one")
    connect("b", BASE_URL="two")
    with pytest.raises(ToolError) as caught:
        use()
    assert (
        str(caught.value) == "Connections 'a' and 'b' give BASE_URL different values. Rename that entry in one of them."
    )
    assert "BASE_URL" not in os.environ
