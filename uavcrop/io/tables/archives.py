"""The tables inside a zip file."""

import zlib
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from uavcrop.io.paths import WINDOWS_DEVICE
from uavcrop.io.tables.sheets import SHEET_SUFFIXES
from uavcrop.runtime.errors import InputError, LimitError, require

ARCHIVE_SUFFIXES = (".zip", ".kmz")
GEODATABASE_SUFFIX = ".gdb"
MEMBER_SUFFIXES = (
    *SHEET_SUFFIXES,
    *(".shp", ".gpkg", ".geojson", ".json", ".fgb", ".gpx", ".kml", ".kmz"),
    *(".parquet", ".geoparquet"),
)
"""The files in an archive that may hold a table."""
COMPANION_SUFFIXES = (".shx", ".dbf", ".prj", ".cpg")
MAX_UNPACKED_BYTES = 2_000_000_000
"""That is 4 kB for each of the most parcels that a table may have."""


def unpack(path: Path, folder: Path, subject: str) -> dict[str, Path]:
    """Unpack the files that may hold tables, and return each under its name in the archive.

    Args:
        path: A zip or KMZ file. Its pictures and other files stay in it.
        folder: An empty folder to unpack into.
        subject: The file, for messages.
    """
    try:
        with ZipFile(path) as archive:
            if "gdb" in archive.namelist():  # a geodatabase's files, zipped without their folder
                folder /= Path(path.stem).with_suffix(GEODATABASE_SUFFIX)
                _extract(archive, archive.infolist(), folder, subject)
                return {folder.name: folder}
            members = [member for member in archive.infolist() if _is_needed(member)]
            if path.suffix.lower() == ".kmz":
                members = [member for member in members if member.filename.lower().endswith(".kml")]
            _extract(archive, members, folder, subject)
    except (BadZipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"{subject} cannot be unzipped: {error}. If it was cut short, copy it again."
        ) from error
    except RuntimeError as error:  # a password, or a compression that Python lacks
        raise InputError(f"{subject} cannot be unzipped here. Unzip it yourself first.") from error

    tables = [file for file in sorted(folder.rglob("*")) if _holds_tables(file)]
    require(tables, f"{subject} holds no shapefile, sheet or other table. Check the file.")
    return {file.relative_to(folder).as_posix(): file for file in tables}


def _extract(archive: ZipFile, members: list[ZipInfo], folder: Path, subject: str) -> None:
    size = sum(member.file_size for member in members)
    if size > MAX_UNPACKED_BYTES:
        raise LimitError(
            f"{subject} holds {size / 1e9:.1f} GB of tables; the limit is "
            f"{MAX_UNPACKED_BYTES / 1e9:.0f} GB. Unzip it, and name the one file that you need."
        )
    for member in members:
        # Some Windows programs part folders with a backslash. zipfile keeps every name in `folder`.
        names = member.filename.replace("\\", "/").split("/")
        member.filename = "/".join(map(_no_device, names))
        archive.extract(member, folder)


def _no_device(name: str) -> str:
    """Windows would take `aux.shp` for a device, and keep nothing of it."""
    return f"_{name}" if WINDOWS_DEVICE.fullmatch(name) else name


def _is_needed(member: ZipInfo) -> bool:
    name = PurePosixPath(member.filename.replace("\\", "/").lower())
    # macOS adds a shadow of each file, and Excel a lock beside an open workbook.
    if name.name.startswith(("._", "~$")):
        return False
    if name.parent.suffix == GEODATABASE_SUFFIX:
        return True
    return name.suffix in (*MEMBER_SUFFIXES, *COMPANION_SUFFIXES)


def _holds_tables(file: Path) -> bool:
    if file.is_dir():
        return file.suffix.lower() == GEODATABASE_SUFFIX
    return file.suffix.lower() in MEMBER_SUFFIXES
