"""Every clone of a project has one owner, and no other project has it."""

import subprocess

import pytest

from wxokit.project.config import Project
from wxokit.project.deploy_owner import find_owner


def clone(folder, remote):
    subprocess.run(["git", "init", "-q", folder], check=True)
    subprocess.run(["git", "remote", "add", "origin", remote], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize(
    "remote",
    [
        "git@git.example.com:Acme/helpdesk.git",
        "https://ci:a-token@git.example.com/acme/helpdesk/",
        "ssh://git@git.example.com:7999/acme/helpdesk.git",
        "https://git.example.com/firm/acme/_git/helpdesk",
    ],
)
def test_a_clone_under_any_name(tmp_path, remote):
    (inner := clone(tmp_path / "build-17", remote) / "agents/hr").mkdir(parents=True)
    assert find_owner(Project(tmp_path / "build-17")) == "acme/helpdesk"
    assert find_owner(Project(inner)) == "acme/helpdesk/agents/hr"


def test_folders_of_one_name_and_long_names_differ(tmp_path):
    roots = [clone(tmp_path / each, f"https://git.example.com/acme/{'x' * 70}{each}") for each in "ab"]
    for each in "cd":
        roots.append(tmp_path / each / "app")
        roots[-1].mkdir(parents=True)
    owners = {find_owner(Project(root)) for root in roots}
    assert (len(owners), max(map(len, owners))) == (4, 60)
