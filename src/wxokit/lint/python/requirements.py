"""Requirements files, and the imports that they must cover."""

import re
from collections.abc import Callable
from pathlib import Path

from wxokit.project.errors import ProjectError
from wxokit.project.imports import Import
from wxokit.project.requirements import (
    ADK,
    SUPPLIED,
    canonical,
    exact_version,
    included_file,
    is_index_option,
    logical_lines,
    parse_requirement,
)

from .. import secrets
from ..files import File, Spot

#: The top-level modules that the ADK and its dependencies install.
BROUGHT_BY_ADK = frozenset(
    "annotated_doc annotated_types anyio certifi charset_normalizer click dateutil docstring_parser dotenv h11 "
    "httpcore httpx ibm_cloud_sdk_core ibm_watsonx_orchestrate ibm_watsonx_orchestrate_clients "
    "ibm_watsonx_orchestrate_core idna jsonref jwt markdown_it mdurl packaging pydantic pydantic_core pygments "
    "pytz redis requests rich shellingham six typer typing_extensions typing_inspection tzdata urllib3 "
    "websocket yaml".split()
)
# Modules whose package is not named after them.
_PACKAGES = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "bson": "pymongo",
    "botocore": "boto3",
    "Crypto": "pycryptodome",
    "cv2": "opencv-python",
    "fitz": "pymupdf",
    "github": "pygithub",
    "googleapiclient": "google-api-python-client",
    "ibm_boto3": "ibm-cos-sdk",
    "ibm_botocore": "ibm-cos-sdk",
    "MySQLdb": "mysqlclient",
    "OpenSSL": "pyopenssl",
    "PIL": "pillow",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
}
_is_pinned = re.compile(r"([A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?)==\d+(?:\.\d+)*", re.ASCII).fullmatch


def check_requirements(file: File, include: Callable[[Path], set[str]]) -> set[str]:
    """The packages that the file lists. `include` gives those of another file."""
    packages = set()
    for number, line in logical_lines(file.text):
        spot = Spot(file, file.line_span(number))
        if simple := _is_pinned(line):
            name, is_pinned = simple[1], True
        elif other := included_file(line, file.path):
            packages |= include(other)
            if not other.is_file():
                spot.report("missing-file", "The file that this line includes does not exist.", "Correct its path.")
            elif not file.scope.configured:
                problem = "IBM's CLI uploads only this file, so the server cannot follow `-r`."
                spot.report("bad-requirement", problem, "Copy the lines in, or use `wxokit build`.", at_most="warning")
            continue
        else:
            name, is_pinned = _read(spot, line)
        if name and canonical(name) == ADK and not name.startswith(ADK) and not file.scope.configured:
            problem = (
                "IBM's CLI replaces the ADK's line with its own version, but misses this spelling, and leaves both."
            )
            spot.report("bad-requirement", problem, "Remove the line.", at_most="warning")
        elif name and canonical(name) not in SUPPLIED and not is_pinned:
            problem = f"`{name}` has no exact version, so the platform may install one that was never tried."
            spot.report("unpinned-requirement", problem, f"Write {name}==VERSION.")
        packages |= {canonical(name)} if name else set()
    return packages - SUPPLIED


def _read(spot: Spot, line: str) -> tuple[str, bool]:
    if severity := spot.file.secrets.judge("", line):
        spot.report("hard-coded-secret", "This line holds what looks like a secret.", secrets.REMEDY, at_most=severity)
    try:
        requirement = None if is_index_option(line) else parse_requirement(line)
    except ProjectError as error:
        problem, _, remedy = str(error).partition(". ")
        is_junk = problem.startswith("this ")
        problem = f"{problem.replace('this ', 'This ', is_junk)}."
        spot.report(
            "bad-requirement", problem, remedy, at_most="error" if is_junk or spot.file.scope.configured else "warning"
        )
        return "", False
    return (requirement.name, exact_version(requirement) is not None) if requirement else ("", False)


def provided_name(found: Import) -> str:
    """The part of an import that one package provides. Many share each of these first names."""
    parts = [*found.module.split("."), *found.names[:1]]
    depth = 3 if parts[:2] in (["google", "cloud"], ["azure", "storage"]) else 2 if parts[0] == "azure" else 1
    return ".".join(parts[:depth])


def package_for(module: str) -> str:
    """How to name it in advice. A guess could lead to a stranger's package."""
    return _PACKAGES.get(module, "its package")


def is_covered(module: str, packages: set[str]) -> bool:
    """Whether one of these packages is named after the module, as `python-docx` and `google-auth` are."""
    wanted = {_PACKAGES.get(module, module), canonical(module), f"py{canonical(module)}"}
    return any(
        f"-{each}-" in f"-{package}-" or each == package.replace("-", "") for package in packages for each in wanted
    )
