"""Whose a project's tools are. Every clone must give the same owner, and no other project may."""

import hashlib
import os
import re
import subprocess

from .config import Project

_LONGEST = 60


def find_owner(project: Project) -> str:
    if project.deploy.owner:
        return project.deploy.owner
    if remote := _git(project, "config", "--get", "remote.origin.url"):
        # Only the end of its path: a URL may hold a token, and differs between SSH and HTTPS.
        path = re.sub(r"^(?:\w+://[^/]*|[^/:]*:)|[?#].*", "", remote.replace("\\", "/")).lower()
        parts = [part for part in path.rstrip("/").removesuffix(".git").split("/") if part not in ("", "_git")]
        name = "/".join([*parts[-2:], _git(project, "rev-parse", "--show-prefix")]).rstrip("/")
        if re.fullmatch(rf"[\w./-]{{1,{_LONGEST}}}", name):
            return name
        return _marked(name, name)
    return _marked(project.root.name, str(project.root))


def _marked(name: str, identity: str) -> str:
    mark = hashlib.sha256(os.fsencode(identity)).hexdigest()[:8]
    return re.sub(r"[^\w./-]+", "-", name)[: _LONGEST - len(mark) - 1] + f"-{mark}"


def _git(project: Project, *words: str) -> str:
    try:
        done = subprocess.run(["git", *words], cwd=project.root, capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return os.fsdecode(done.stdout).strip()
