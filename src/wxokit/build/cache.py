"""Remembers proofs by all that they depend on."""

import hashlib
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import wxokit
from wxokit.project.config import Project


class ProofCache:
    """One entry for each subject, so that it does not grow with each edit.

    A proof holds while `content` is the same, and so are the `variables` of the environment that it says it read.
    """

    def __init__(self, project: Project, subject: str, content: object, environment: Mapping[str, str]) -> None:
        self._project = project
        self._entry = project.state / "proofs" / f"{_digest(subject)[:24]}.json"
        self._content = content
        self._environment = environment

    def get(self) -> dict[str, Any] | None:
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            key, proof = json.loads(self._entry.read_bytes())
            if key == self._key(proof):
                return dict(proof)
        return None

    def put(self, proof: dict[str, Any]) -> None:
        with suppress(OSError):  # a read-only project builds all the same
            self._project.make_state()
            self._entry.parent.mkdir(exist_ok=True)
            self._entry.write_text(json.dumps([self._key(proof), proof]), encoding="utf-8")

    def _key(self, proof: dict[str, Any]) -> str:
        values = [self._environment.get(name) for name in proof.get("variables", ())]
        return _digest([self._content, values, sys.version, wxokit.__version__])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
