"""What the model is told, against IBM's own `@tool`."""

import dataclasses
import enum
import os
import sys
from datetime import date
from decimal import Decimal
from types import ModuleType
from typing import Annotated, Any, Literal, Optional

import pytest
from ibm_watsonx_orchestrate.agent_builder.connections import ConnectionType
from ibm_watsonx_orchestrate.agent_builder.tools import (
    MultiFileConstraints,
    PythonTool,
    ToolRequestBody,
    WXOFile,
    get_all_python_tools,
    tool,
)
from ibm_watsonx_orchestrate.agent_builder.tools.types import PythonToolKind
from ibm_watsonx_orchestrate.run import connections
from ibm_watsonx_orchestrate.run.context import AgentRun
from pydantic import BaseModel, Field

from wxokit import DefinitionError, ToolError, observable_tool

pytestmark = pytest.mark.usefixtures("events")


def dump(made):
    return made.__tool_spec__.model_dump(mode="json", exclude_unset=True, exclude_none=True, by_alias=True)


class Size(enum.Enum):
    S = "s"


@dataclasses.dataclass
class Box:
    size: Size = Size.S


class Item(BaseModel):
    """An item."""

    name: str = Field(description="Its name.", min_length=1)
    box: Box | None = None
    price: Decimal | None = None


class Node(BaseModel):
    label: str | None
    children: list["Node"] = []
    next: Optional["Node"] = None


def google(a: str, b: int = 3, c: list[Item] | None = None, d: Literal["x", "y"] = "x") -> Item:
    """Do a thing.

    More about it.
    Note: this is before the sections.

    Args:
        a (str): The first,
            on two lines.
        b: The second: a number.
        c: Items.

    Returns:
        Item: The item.

    Raises:
        ValueError: Never.

    Example:
        google("a")
    """


def listed(a: str, b: int):
    """Do a thing.

    Args:
        a: One of these:
            - x: the first
            - y: the second

        b: A number,
            on two lines.
    Returns:
        Nothing.
    """


def sphinx(a: date, b: Annotated[int, Field(ge=1, description="Count")] = 1, c: float = Field(2.0, le=9)) -> list[str]:
    """Do a thing.

    :param a: The day.
    :returns: Names.
    """


def one_line(a: dict[str, Any], *, b: Size = Size.S, c: Any = None):
    """Do a thing. Returns: nothing."""


async def files(
    one: WXOFile, some: list[WXOFile], few: Annotated[list[WXOFile], MultiFileConstraints(max_files=2)], run: AgentRun
) -> bytes:
    """Read files."""


def dynamic(a: int, **kwargs) -> dict:
    """Take more."""
    return {"a": a, **kwargs}


DYNAMIC = {"enable_dynamic_input_schema": True, "dynamic_input_schema": {"properties": {"b": {"type": "integer"}}}}
LABELS = {"name": "other", "description": "Other.", "display_name": "Other", "response_format": "content_and_artifact"}


@pytest.mark.parametrize(
    ("fn", "options"),
    [(google, {}), (listed, {}), (sphinx, {}), (one_line, {}), (files, {}), (google, LABELS), (dynamic, DYNAMIC)],
)
def test_the_spec_is_ibms(fn, options):
    options = options | {"permission": "admin"}
    assert dump(observable_tool(**options)(fn)) == dump(tool(**options)(fn))


def test_it_is_a_real_registered_tool():
    made = observable_tool(kind=PythonToolKind.AGENTPREINVOKE)(google)
    assert isinstance(made, PythonTool)
    assert (made.kind, made.fn.__name__) == (PythonToolKind.AGENTPREINVOKE, "google")
    assert made in get_all_python_tools()


def test_a_tool_is_read_only_only_if_it_says_so():
    assert dump(observable_tool(google))["permission"] == "read_write"
    assert dump(observable_tool(permission="read_only")(google))["permission"] == "read_only"


def test_connections_become_expected_credentials():
    typed = [{"app_id": "a", "type": ConnectionType.BASIC_AUTH}]
    made = observable_tool(connections=["a", "b"], expected_credentials=typed)(google)
    assert [(each.app_id, each.type) for each in made.expected_credentials] == [("a", "basic_auth"), ("b", [])]


@pytest.mark.parametrize(
    ("docstring", "description"),
    [
        ("Busca.\n\nArgumentos:\n    a: Uno: dos.\n\nDevuelve:\n    Algo.", "Busca."),
        ("Busca.\n\nParâmetros:\n    a (int): Uno: dos.\n\nRetorna: Algo.", "Busca."),
        ("Busca.\n\nArgs:\na: Uno:\ndos.\n\nReturns:\nAlgo.", "Busca."),
        ("Busca.\n\nParameters:\n- a: Uno: dos.\n\nReturns:\nAlgo.", "Busca."),
        ("Busca.\n\nArgs:\n  a: Uno: dos.\nReturns:\n  Algo.\n\nEjemplos:\n  - hoy", "Busca.\n\nEjemplos:\n  - hoy"),
        ("Busca.\nArgs:\n    a: Uno: dos.\nReturns:\n    Algo.", "Busca."),
        ("Busca.\n\nArgs:\n    a:\n        Uno: dos.\n\nReturns:\n    Algo.", "Busca."),
        ("Busca.\n\nArgs:\na: Uno: dos.\n\nReturns:\n    Algo.", "Busca."),
        ("Busca.\n\nArgs:\n    a: Uno: dos.\n\nReturns:\nAlgo.", "Busca."),
        (
            "Busca.\n\nArgs:\n    a: Uno: dos.\n\nNote:\n    Lento.\n\nReturns:\n    Algo.",
            "Busca.\n\nNote:\n    Lento.",
        ),
        ("Busca.\n\nArgs:\n    a: Uno: dos.\n\nReturns:\n    Algo.\n\nNota: lento.", "Busca.\n\nNota: lento."),
    ],
)
def test_docstrings_are_read_whole_and_without_false_warnings(docstring, description, caplog):
    def search(a: int) -> str: ...

    search.__doc__ = docstring
    spec = dump(observable_tool(search))
    assert spec["description"].strip() == description
    assert spec["input_schema"]["properties"]["a"]["description"] == "Uno: dos."
    assert spec["output_schema"]["description"] == "Algo."
    assert caplog.messages == []
    assert search.__doc__ == docstring


POSTPONED = '''
from __future__ import annotations
from pydantic import BaseModel
from ibm_watsonx_orchestrate.agent_builder.tools import WXOFile
from wxokit import observable_tool

@observable_tool
def early(files: list[WXOFile], n: int) -> Later:
    """Use a class from further down."""
    return Later(n=n)

class Later(BaseModel):
    n: int

def make():
    class Local(BaseModel):
        n: int

    @observable_tool
    def local(value: Local) -> Local:
        """Use a local class."""
        return value
    return local

@observable_tool
def broken(value: Missing):
    """Use a name that is not there."""
'''


def test_postponed_annotations(monkeypatch, tmp_path):
    (path := tmp_path / "postponed.py").write_text(POSTPONED)
    monkeypatch.setitem(sys.modules, "postponed", module := ModuleType("postponed"))
    exec(compile(POSTPONED, path, "exec"), vars(module))
    spec = dump(module.early)
    assert spec["output_schema"]["properties"]["n"]["type"] == "integer"
    assert spec["input_schema"]["properties"]["files"]["items"]["x-file-constraints"] == {"allowMultipleFiles": True}
    assert module.early(files=[], n="2").content.n == 2
    assert module.make()(value='{"n": "2"}').content.n == 2
    with pytest.raises(DefinitionError, match="'Missing' is not defined"):
        dump(module.broken)


def test_required_optionals_stay_nullable_and_recursion_is_described():
    @observable_tool
    def plant(count: int | None, tree: Node):
        """Plant.

        Args:
            count: How many.
        """

    schema = dump(plant)["input_schema"]
    nullable = {"title": "Count", "description": "How many.", "anyOf": [{"type": "integer"}, {"type": "null"}]}
    assert (schema["required"], schema["properties"]["count"]) == (["count", "tree"], nullable)
    tree = schema["properties"]["tree"]["properties"]
    again = {"type": "object", "description": "Another Node, with the same fields."}
    assert tree["label"]["anyOf"] == [{"type": "string"}, {"type": "null"}]
    assert tree["children"]["items"] == again
    assert tree["next"]["anyOf"] == [again, {"type": "null"}]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("callbacks: int", "rename the parameter callbacks"),
        ("run_manager: int", "rename the parameter run_manager"),
        ("_x: int", "underscore"),
        ("args: int", "v__args"),
        ("kwargs: int", "v__kwargs"),
        ("model_config: int", "rename the parameter model_config"),
        ("**kwargs: int", "enable_dynamic_input_schema"),
        ("*names: int", "passes keywords"),
        ("a: int, /", "passes keywords"),
        ("a", "has no type"),
        ("a: int = Field(alias='A')", "drops the alias of a"),
        ("a: Annotated[int, Field(alias='A')]", "drops the alias of a"),
        ("a: AgentRun, b: AgentRun | None", "two AgentRun"),
    ],
)
def test_parameters_that_the_adk_mangles_are_errors_at_decoration(parameters, message):
    exec(f"def f({parameters}): 'Do.'", globals(), scope := {})
    with pytest.raises(DefinitionError, match=rf"^Tool function f\(\): .*{message}"):
        observable_tool(scope["f"])


def generator():
    """Yield."""
    yield


@pytest.mark.parametrize(
    ("decorate", "message"),
    [
        (lambda: observable_tool(name="a-b")(google), "refuses the name"),
        (lambda: observable_tool(connection="a")(google), "closest is connections"),
        (lambda: observable_tool(permission="write")(google), "one of read_only"),
        (lambda: observable_tool(name="a")(lambda: None), "no docstring"),
        (lambda: observable_tool(generator), "generator"),
        (lambda: observable_tool(tool(google)), "Remove @tool"),
        (lambda: observable_tool("name"), "by keyword"),
    ],
)
def test_other_mistakes(decorate, message):
    with pytest.raises(DefinitionError, match=message):
        decorate()


def test_a_type_with_no_json_form():
    @observable_tool
    def use(module: ModuleType):
        """Use."""

    with pytest.raises(DefinitionError, match=r"cannot send .* JSON.*module"):
        dump(use)


def test_schemas_written_by_hand_drive_the_repair():
    assert observable_tool(**DYNAMIC)(dynamic)(a="1", b="2", c="3").content == {"a": 1, "b": 2, "c": "3"}
    schema = ToolRequestBody(properties={"n": {"type": "integer"}}, required=["n"])
    assert observable_tool(name="f", description="F.", input_schema=schema)(lambda n: n)(n="2").content == 2


@pytest.mark.parametrize("annotation", [AgentRun, AgentRun | None])
@pytest.mark.parametrize(
    "sent", [{}, {"run": {}}, {"run": {"request_context": {"who": "Qz7"}}}, {"run": {"who": "Qz7"}}]
)
def test_the_agent_run_arrives_returns_its_updates_and_is_never_recorded(annotation, sent, events):
    @observable_tool
    def visit(n: int, run: annotation = None):
        """Visit."""
        run.request_context["seen"] = n
        return [run, len(run.request_context)]

    response = visit(n="1", **sent)
    assert response.context_updates == {"seen": 1}
    assert response.content[1] == (2 if "Qz7" in str(sent) else 1)
    assert dump(visit)["binding"]["python"]["agent_run_paramater"] == "run"
    assert events()[-1]["input"] == {"n": 1}
    assert "Qz7" not in events.text()


def test_files(events):
    class Upload(BaseModel):
        file: WXOFile

    @observable_tool
    def read(one: Upload, more: list[WXOFile] | WXOFile, maybe: WXOFile | None = None):
        """Read."""
        return [one.file, *more, maybe]

    url = "https://files.example.com/a?X-Amz-Signature=abc123"
    one, more, maybe = read.fn(one={"file": url}, more=[url], maybe="null")
    assert (type(one), type(more), one, more, maybe) == (WXOFile, WXOFile, url, url, None)
    assert "abc123" not in events.text()


def test_the_adks_exit_on_missing_credentials_becomes_an_error(events):
    @observable_tool
    def connect():
        """Connect."""
        # Under pytest the ADK raises instead of exiting.
        os.environ.pop("PYTEST_CURRENT_TEST")
        connections.key_value("ad_demo")

    with pytest.raises(ToolError, match=r"No credentials found for connections 'ad_demo'.*--app-id ad_demo"):
        connect()
    assert events()[-1]["status"] == "failed"
