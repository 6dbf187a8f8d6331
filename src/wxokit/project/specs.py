"""Loads an OpenAPI document from a file, a URL or an app, with the other files that it refers to, and saves one."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from wxokit.openapi import Conversion, SpecError, convert

from .documents import MAX_SPEC_BYTES, Doubts, as_text, parse_json, read_bytes, real_path, shown
from .errors import ProjectError, UsageError
from .saving import save_file

_TIMEOUT = 60


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def is_app(source: str) -> bool:
    return re.fullmatch(r"[\w.]+:[\w.]+", source) is not None


def convert_source(
    source: str,
    folder: Path,
    only: Iterable[str] | None = None,
    server: str | None = None,
    *,
    allow_refs: Iterable[str] = (),
    relayed: bool = False,
    apps: dict[str, Any] | None = None,
) -> Conversion:
    """Convert a file, a URL or `module:app`, read from `folder`. `allow_refs` are more places to read from.

    `apps` keeps each app's document from one call to the next, since importing an app is slow.
    """
    file = None if is_url(source) or is_app(source) else real_path(folder, source)
    if file and not os.path.isfile(file):
        raise UsageError(f"{source} is not a file, a URL or module:app.")
    if file and file.suffix == ".py":
        module = ".".join(Path(source).with_suffix("").parts)
        raise UsageError(f"{source} is Python code, and no spec. Name its app as module:app, such as {module}:app.")
    location = str(file or source)
    reader = _Reader([str(file.parent)] if file else [], allow_refs, folder)
    apps = {} if apps is None else apps
    if is_app(source) and source not in apps:
        apps[source] = _from_app(source, folder)
    document = apps[source] if is_app(source) else reader.read(location)
    try:
        conversion = convert(document, only, server, location=location, load=reader.load, relayed=relayed)
    except SpecError as error:
        raise ProjectError(f"{_name(location)}: {error}") from None
    for doubt, places in reader.doubts.items():
        conversion.changed.insert(0, {"operation": "*", "reason": f"{doubt}: {', '.join(places[:20])}"})
    return conversion


def as_json(value: dict[str, Any]) -> str:
    # ASCII, since IBM's CLI guesses a file's encoding.
    return json.dumps(value, indent=1) + "\n"


def write_document(path: Path, value: dict[str, Any]) -> None:
    if path.suffix.lower() in (".yaml", ".yml"):
        import yaml

        # Through JSON, so that what is shared is not written as an alias.
        text = yaml.dump(
            json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace")),
            Dumper=yaml.CSafeDumper,
            sort_keys=False,
        )
    else:
        text = as_json(value)
    save_file(path, text.encode())


def _name(location: str) -> str:
    """A place as it may be shown: a URL's credentials and query are left out."""
    if is_url(location):
        return re.sub(r"//[^/]*@|\?.*", lambda match: "//" * match[0].startswith("//"), location)
    return location if is_app(location) else shown(Path(location))


class _Reader:
    def __init__(self, own: list[str], allowed: Iterable[str], folder: Path) -> None:
        self.doubts: Doubts = {}
        self._allowed = [*own, *(each if is_url(each) else str(real_path(folder, each)) for each in allowed)]
        self._room = MAX_SPEC_BYTES
        self._read: dict[str, Any] = {}
        self._places: dict[tuple[str, str], str] = {}

    def load(self, base: str, reference: str) -> tuple[str, Any]:
        if (base, reference) not in self._places:
            if is_url(base) or re.match(r"[A-Za-z][\w+.-]+:|//", reference):
                try:
                    place = urljoin(base, reference) if is_url(base) else reference
                    permitted = is_url(place) and any(_is_under(place, each) for each in self._allowed if is_url(each))
                except ValueError:
                    raise ProjectError(f"{_name(base)}: the $ref {_name(reference)} is not an address.") from None
                wanted = _name(place).rpartition("/")[0] + "/" if is_url(place) else "FOLDER, and a relative $ref"
            else:
                path = real_path(Path(base).parent, unquote(reference))
                place, wanted = str(path), shown(path.parent)
                permitted = any(path.is_relative_to(each) for each in self._allowed if not is_url(each))
            if not permitted:
                raise ProjectError(
                    f"{_name(base)}: the $ref {_name(reference) if is_url(reference) else reference} is outside the "
                    f"spec's folder, and was not followed. To allow it, use --allow-refs {wanted}"
                )
            self._places[base, reference] = place
        place = self._places[base, reference]
        return place, self.read(place)

    def read(self, place: str) -> Any:
        if place not in self._read:
            data = _download(place) if is_url(place) else read_bytes(Path(place), MAX_SPEC_BYTES)
            self._room -= len(data)
            if self._room < 0:
                raise ProjectError(f"{_name(place)}: the spec's files are larger than {MAX_SPEC_BYTES // 10**6} MB.")
            self._read[place] = self._parse(as_text(data, _name(place)), place)
        return self._read[place]

    def _parse(self, text: str, place: str) -> Any:
        if place.lower().endswith((".md", ".txt")) and self._read:
            return text
        if re.match(r"(?i)\s*<(?:!doctype|html)", text):
            raise ProjectError(f"{_name(place)}: is a web page. Give the spec itself, which is often at /openapi.json.")
        if place.lower().endswith(".json") or text[:100].lstrip().startswith('{"'):
            return parse_json(text, _name(place), self.doubts)
        from .yaml_files import parse_yaml

        return parse_yaml(text, _name(place), self.doubts)


def _is_under(url: str, allowed: str) -> bool:
    one, other = urlsplit(url), urlsplit(allowed)
    inside = f"{one.path}/".startswith(other.path.rstrip("/") + "/") and ".." not in unquote(one.path).split("/")
    return (one.scheme, one.netloc.lower()) == (other.scheme, other.netloc.lower()) and inside


def _download(url: str) -> bytes:
    import time

    import requests

    deadline, data = time.monotonic() + _TIMEOUT, bytearray()
    try:
        # A redirect could lead anywhere, which is not what was asked for.
        with requests.get(url, timeout=_TIMEOUT, stream=True, allow_redirects=False) as response:
            if response.status_code != 200:
                moved = response.headers.get("Location")
                advice = "Check the address" if response.status_code == 404 else "Save the spec to a file, and use that"
                advice = f"Use {_name(urljoin(url, moved))}" if moved else advice
                raise ProjectError(f"{_name(url)}: answered {response.status_code}. {advice}.")
            for chunk in response.iter_content(65_536):
                data += chunk
                if len(data) > MAX_SPEC_BYTES:
                    break
                if time.monotonic() > deadline:
                    raise requests.Timeout
    except (requests.RequestException, ValueError) as error:
        raise ProjectError(f"{_name(url)}: could not be fetched ({type(error).__name__}). Is it running?") from None
    return bytes(data)


def _from_app(source: str, folder: Path) -> Any:
    """In a process of its own, since importing an app can do anything."""
    command = [sys.executable, "-B", "-P", "-m", "wxokit.project.apps", source]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ProjectError(f"{source}: did not load within {_TIMEOUT} s. Does importing it start the server?") from None
    if done.returncode or not done.stdout:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ProjectError(f"{source}: does not load. {said or 'It ended the process.'}")
    return json.loads(done.stdout)
