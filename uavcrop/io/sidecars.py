"""The files that belong with a file, so that a change to any of them is seen, and none is lost."""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from uavcrop.io.paths import is_remote
from uavcrop.io.remote import fingerprint

ADDED_ENDINGS = (".json", ".msk", ".hdr", "-wal")
"""Our record, GDAL's mask, ENVI's header, and edits that an open GeoPackage has not merged yet."""
RASTER_SUFFIXES = (".prj", ".hdr", ".wld", ".tfw", ".tifw", ".jgw", ".pgw")
SUFFIXES_BESIDE = {".shp": (".shx", ".dbf", ".prj", ".cpg"), ".gpkg": (), ".parquet": ()}
"""Where they are not a raster's."""
RECORD_BESIDE = (".csv", ".shp", ".geojson")
"""The formats that have no room for our record."""
GDAL_ENDINGS = (".aux.xml", ".ovr", ".msk")
SQLITE_ENDINGS = ("-wal", "-shm", "-journal")
SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")


def record_file(path: Path) -> Path:
    """Where our record of the table at `path` is kept, if its format has no room for it."""
    return path.with_name(f"{path.name}.json")


def read_record(path: Path) -> dict[str, Any]:
    """Our record beside the table at `path`. It is empty if there is none, or only the user's."""
    try:
        stored = json.loads(record_file(path).read_text("utf-8"))
    except (OSError, ValueError):
        return {}
    if isinstance(stored, dict) and "uavcrop" in stored:
        return stored
    return {}


def companions(path: Path) -> list[Path]:
    """The existing files beside `path` that are replaced or go stale when it is written."""
    suffix = path.suffix.lower()
    endings = list(SQLITE_ENDINGS if suffix == ".gpkg" else GDAL_ENDINGS)
    if suffix in RECORD_BESIDE:
        endings.append(".json")
    found = [path.with_name(path.name + ending) for ending in endings]
    if suffix == ".shp" and path.parent.is_dir():
        # GDAL finds a shapefile's parts whatever the case of their suffixes.
        namesakes = [file for file in sorted(path.parent.iterdir()) if file.stem == path.stem]
        found += [file for file in namesakes if file.suffix.lower() in SHAPEFILE_PARTS]
        found += [path.with_suffix(part) for part in SHAPEFILE_PARTS]
    return [file for file in dict.fromkeys(found) if file != path and _is_file(file)]


def state_with_sidecars(path: Path) -> list[Any]:
    """The name, size and time of a file and of its sidecars, or of every file in a folder."""
    if is_remote(path):
        return [path.name, *fingerprint(path)]
    if path.is_dir():
        # ArcGIS and QGIS lock a geodatabase merely to show it.
        files = [file for file in sorted(path.rglob("*")) if file.suffix != ".lock"]
        return [_state(file) for file in files if file.is_file()]
    return [*map(_state, with_sidecars(path)), _gdal_settings(path)]


def with_sidecars(path: Path) -> list[Path]:
    """The file, and then those of its sidecars that exist and are not empty."""
    found = [path]
    for sidecar in _sidecars(path):
        # Where letter case does not count, two spellings name one file.
        if _is_file(sidecar) and sidecar.stat().st_size and not _is_respelt(sidecar, found[-1]):
            found.append(sidecar)
    return found


def _is_respelt(path: Path, other: Path) -> bool:
    # The names are compared too, since on some Windows drives `samefile` holds for any two files.
    return path.name.lower() == other.name.lower() and path.samefile(other)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # with its ending, the name may be longer than is allowed
        return False


def _sidecars(path: Path) -> list[Path]:
    suffixes = SUFFIXES_BESIDE.get(path.suffix.lower(), RASTER_SUFFIXES)
    spellings = [spelling for suffix in suffixes for spelling in (suffix, suffix.upper())]
    added = [path.with_name(path.name + ending) for ending in ADDED_ENDINGS]
    return added + [path.with_suffix(spelling) for spelling in spellings]


def _state(path: Path) -> tuple[Any, ...]:
    if not path.exists():
        return (path.name,)
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns


def _gdal_settings(path: Path) -> list[str]:
    """What an .aux.xml file says of the CRS, the scale or the gaps.

    QGIS adds statistics to that file whenever it shows the raster, and those change nothing.
    """
    try:
        root = ElementTree.parse(path.with_name(f"{path.name}.aux.xml")).getroot()
    except (OSError, ElementTree.ParseError):  # GDAL passes over a broken one too
        return []
    statistics = {part for histograms in root.iter("Histograms") for part in histograms.iter()}
    statistics |= {item for item in root.iter() if item.get("key", "").startswith("STATISTICS_")}
    return [
        f"{item.tag} {item.attrib} {item.text}"
        for item in root.iter()
        if item not in statistics and (item.text or "").strip()
    ]
