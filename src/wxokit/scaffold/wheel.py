"""A wheel of the installed wxokit. No package index has one, so a project carries it for its CI and its team."""

import hashlib
import io
from base64 import urlsafe_b64encode
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import wxokit

NAME = f"wxokit-{wxokit.__version__}-py3-none-any.whl"


def files_in(folder: Path) -> dict[str, bytes]:
    paths = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    return {path.as_posix(): (folder / path).read_bytes() for path in paths if "__pycache__" not in path.parts}


def own_wheel() -> bytes:
    """The same bytes each time, whether wxokit came from a wheel, from git or from a folder."""
    installed, info = distribution("wxokit"), f"wxokit-{wxokit.__version__}.dist-info"
    files = {f"wxokit/{name}": data for name, data in files_in(Path(wxokit.__file__).parent).items()}
    licences = [f"licenses/{name}" for name in installed.metadata.get_all("License-File", [])]
    for name in ("METADATA", "WHEEL", "entry_points.txt", *licences):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    record = [
        f"{name},sha256={urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip('=')},{len(data)}\n"
        for name, data in files.items()
    ]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(ZipInfo(name), data, ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()
