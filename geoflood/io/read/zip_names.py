"""Copy a zip whose members GDAL cannot name, such as /dem.tif, with plain names."""

import atexit
import shutil
import tempfile
import uuid
import zipfile
import zlib
from contextlib import ExitStack
from pathlib import Path

import rasterio

from geoflood.io.libgdal import open_file
from geoflood.io.write.staging import claimed_folder, remove_abandoned

_copies: dict[tuple[tuple[str, int], ...], str] = {}  # by the members' names and checksums
_folders = ExitStack()  # which stay to the end, since a lazy array may read them at any time
atexit.register(_folders.close)


def as_gdal_names_it(member: str) -> str:
    """Return a member's name in GDAL's spelling."""
    return member.replace("\\", "/").removeprefix("./")


def with_plain_members(file: str) -> str:
    """Return the zip's own name, or that of a temporary copy if GDAL would miss a member."""
    try:
        with rasterio.Env(), open_file(file) as opened:
            opened.read(1)  # which fails with its own cause, if a server is at fault
            archive = zipfile.ZipFile(opened)
            members = [m for m in archive.infolist() if not m.filename.endswith(("/", "\\"))]
            if all(_plain(m.filename) == as_gdal_names_it(m.filename) for m in members):
                return file
            if (key := tuple((m.filename, m.CRC) for m in members)) not in _copies:
                _copies[key] = _copied(archive, members)
            return _copies[key]
    # A password, or a method that Python lacks, gives a RuntimeError.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise OSError(f"it is no whole, readable zip: {error}") from error


def is_in_a_copy(name: str) -> bool:
    """Return whether a dataset lies in a temporary copy, which ends with the process."""
    return any(copy in name for copy in list(_copies.values()))


def _plain(member: str) -> str:
    return "/".join(part for part in as_gdal_names_it(member).split("/") if part.strip("."))


def _copied(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo]) -> str:
    by_name = {_plain(member.filename): member for member in members}
    if len(by_name) < len(members):
        raise OSError("two of its members have the same name")
    remove_abandoned(parent := Path(tempfile.gettempdir()))
    path = _folders.enter_context(claimed_folder(parent, uuid.uuid4().hex)) / "copy.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        for name, member in by_name.items():
            with archive.open(member) as source, copy.open(name, "w", force_zip64=True) as target:
                shutil.copyfileobj(source, target)
    return str(path)
