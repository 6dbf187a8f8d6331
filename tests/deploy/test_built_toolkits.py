"""What `wxokit build` writes for a Python toolkit, as IBM's CLI imports it."""

import shlex

import pytest
from samples import API, OBSERVABLE, PYTHON_TOOLKIT, tool

COMMAND = "orchestrate toolkits import -f dist/kit.toolkit.yaml\n"


def test_ibms_cli_imports_it_as_deploy_would(project, tenant, orchestrate):
    third = {"kit/code/third.py": tool("third", imports=OBSERVABLE), "kit/code/requirements.txt": "click\n"}
    project.write(PYTHON_TOOLKIT | API | third | {"kit/code/.env": "A=1"})
    assert project.wxokit("build").stdout == COMMAND
    tenant.has_executor = True
    orchestrate(["connections", "import", "-f", "connections/api.yaml"], shlex.split(COMMAND)[1:])
    theirs = tenant.snapshot()["toolkits kit"]
    project.deploy()
    ours = tenant.snapshot()["toolkits kit"]
    # IBM's CLI gives the connections in a toolkit's file to the toolkit alone.
    for each in ours["python"]["tools"]:
        del each["binding"]["connections"]
    del theirs["upload"][".built-by-wxokit"]
    assert theirs == ours | {"python": ours["python"] | {"package_root": "dist/kit.toolkit"}}
    assert sorted(each["name"] for each in theirs["python"]["tools"]) == ["first", "second", "third"]
    assert ("wxokit/__init__.py" in theirs["upload"], ".env" in theirs["upload"]) == (True, False)


@pytest.mark.parametrize("paths", [[], ["kit/kit.yaml"], ["kit/code"]])
def test_a_second_build_replaces_the_first_and_takes_nothing_from_it(project, paths):
    project.write(PYTHON_TOOLKIT | API)
    assert project.wxokit("build", *paths).stdout == COMMAND
    (project.root / "kit/code/more/second.py").unlink()
    assert project.wxokit("build", *paths).stdout == COMMAND
    assert sorted(path.name for path in project.root.glob("dist/**/*.py")) == ["base.py", "first.py"]
    project.wxokit("lint")


def test_a_folder_that_it_did_not_build_is_kept(project):
    project.write(PYTHON_TOOLKIT | {"dist/kit.toolkit/notes.txt": "Mine."})
    assert "holds files that wxokit did not build" in project.wxokit("build", code=1).stderr
    assert (project.root / "dist/kit.toolkit/notes.txt").read_text() == "Mine."


def test_its_tools_still_run_locally(project):
    project.write(PYTHON_TOOLKIT)
    assert project.wxokit("call", "second", "text=a").stdout.strip() == "2"


@pytest.mark.parametrize("toolkit", [{}, PYTHON_TOOLKIT], ids=["alone", "in a toolkit"])
def test_a_build_never_asks_the_active_environment(project, tenant, orchestrate, toolkit):
    orchestrate()
    agent = "from ibm_watsonx_orchestrate.agent_builder.agents import Agent\nAgent(name='a', description='Helps.')\n"
    project.write(toolkit | {"kit/code/third.py": agent + tool("third")})
    asked = len(tenant.requests)
    assert "it calls the tenant as it loads" in project.wxokit("build", code=1).stderr
    assert len(tenant.requests) == asked


def test_an_annotation_that_the_platform_cannot_evaluate_is_refused(project):
    project.write(PYTHON_TOOLKIT | {"kit/code/base.py": "ONE = 1\nclass Node:\n    def copy(self) -> Node: ...\n"})
    said = project.wxokit("build", code=1).stderr
    assert "NameError at base.py:3: name 'Node' is not defined. Import it or define it. If it" in said
