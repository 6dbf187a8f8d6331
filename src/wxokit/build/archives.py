"""Zip files that have the same bytes whenever they hold the same files."""

import io
import zipfile
import zlib
from collections.abc import Collection, Mapping


def zipped(files: Mapping[str, bytes], programs: Collection[str] = (), comment: str = "") -> bytes:
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.comment = comment.encode()
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name in programs else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def unzipped(data: bytes | None) -> tuple[dict[str, bytes], str]:
    """An archive's files and its comment. What is no archive has neither."""
    try:
        with zipfile.ZipFile(io.BytesIO(data or b"")) as archive:
            files = {entry.filename: archive.read(entry) for entry in archive.infolist() if not entry.is_dir()}
            return files, archive.comment.decode(errors="replace")
    except (zipfile.BadZipFile, zlib.error):
        return {}, ""
