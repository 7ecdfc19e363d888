"""Put our layer into a GeoPackage that holds other things too, and leave those as they are.

Our layer is the one that is named after the file. A GeoPackage is an SQLite database, so it is read
and changed through SQLite. That sees what QGIS has saved only in the `-wal` file so far, and makes
the change whole or not at all, even while QGIS has the file open.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from uavcrop.io.plain_names import plain_for_reading, plain_for_writing
from uavcrop.runtime.errors import OutputError

FORMATS_OWN_TABLES = ("gpkg_", "rtree_", "sqlite_")
"""How the names of the catalogues and indexes start."""
UNREADABLE = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
IN_USE = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
WAIT_S = 5.0
"""How long another program may take to finish saving. It is the default of Python's sqlite3."""


def layer_name(path: Path) -> str:
    """Our layer's name in the GeoPackage at `path`: the file's, unless GDAL would refuse that."""
    is_refused = re.match(r"gpkg|sqlite_|[!-/:-@\[-^`{-~]", path.stem, re.IGNORECASE)
    return f"layer_{path.stem}" if is_refused else path.stem


def holds_other_layers(path: Path) -> bool:
    """Whether a file is a GeoPackage with more in it than our layer.

    Raises an error if it holds something that would be lost, and that our layer cannot join.

    Args:
        path: An output, which need not exist.
    """
    if path.suffix.lower() != ".gpkg" or not path.is_file():
        return False
    with _opened(path) as database:
        tables = _tables(database)
        contents = {name for name in tables if not name.startswith(FORMATS_OWN_TABLES)}
        if not contents:
            return False
        if "gpkg_contents" not in tables:
            raise OutputError(f"{path} is a database, but no GeoPackage. Choose another output.")
        is_raster = database.execute(
            "SELECT 1 FROM gpkg_contents WHERE lower(table_name) = lower(?) "
            "AND data_type NOT IN ('features', 'attributes', 'aspatial')",
            [layer_name(path)],
        ).fetchall()
    if is_raster:
        raise OutputError(
            f"{path} has a raster called {path.stem!r}, which is the name that the new layer would "
            "take. Choose another output."
        )
    return bool(contents - {layer_name(path).lower()})


def require_unlocked(path: Path) -> None:
    """Raise an error if another program's transaction would keep us from saving to a GeoPackage.

    Args:
        path: The GeoPackage, which is not changed.
    """
    with _opened(path) as database:
        database.execute("BEGIN EXCLUSIVE")
        database.rollback()


def replace_layer(written: Path, target: Path, scratch: Path) -> None:
    """Bring the one layer of a new GeoPackage into an existing one.

    Args:
        written: The new file. Its layer is named after the target.
        target: The GeoPackage that holds other layers.
        scratch: A folder for a copy of the target. GDAL works on that, since it needs several
            transactions to replace a layer.
    """
    with (
        plain_for_reading(written) as layer,
        plain_for_writing(scratch / "merged.gpkg") as copy,
        _opened(target) as database,
    ):
        version = _data_version(database)
        others = {name for name in _tables(database) if not name.startswith(FORMATS_OWN_TABLES)}
        with closing(sqlite3.connect(copy)) as snapshot:
            database.backup(snapshot, progress=_stop_if_in_use)

        _copy_layer(layer, copy)
        with closing(sqlite3.connect(copy)) as merged:
            if not others <= _tables(merged):
                raise OSError("its other layers could not be kept")
            if _data_version(database) != version:
                raise OutputError(
                    f"{target} was changed by another program just as it was to be written, and is "
                    "left as that program saved it. Run the command again."
                )
            merged.backup(database, progress=_stop_if_in_use)
        copy.unlink()


def _copy_layer(source: Path, target: Path) -> None:
    """Through Arrow, which keeps every column's type."""
    import pyogrio  # commands that write only rasters need not load it
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        info = pyogrio.read_info(source)
        meta, rows = pyogrio.read_arrow(source)
        names = {"FID": info["fid_column"], "GEOMETRY_NAME": info["geometry_name"] or "geom"}
        pyogrio.write_arrow(
            rows,
            target,
            layer=info["layer_name"],
            driver="GPKG",
            geometry_name=meta["geometry_name"] or None,
            geometry_type=meta["geometry_type"],
            crs=meta["crs"],
            layer_metadata=info["layer_metadata"],
            layer_options={**names, "OVERWRITE": "YES"},
        )
        # GDAL does not report every write that fails on a full disk.
        copied = pyogrio.read_info(target, layer=info["layer_name"], force_feature_count=True)
    except (DataSourceError, DataLayerError) as error:
        raise OSError(str(error)) from error
    if copied["features"] != len(rows) or copied["layer_metadata"] != info["layer_metadata"]:
        raise OSError("the new layer was not written to its end")


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path.absolute(), timeout=WAIT_S)) as database:
            yield database
    except sqlite3.Error as error:
        raise OutputError(
            f"{path} could not be written: {error}. Close it in other programs, and check its "
            "permissions and the free space. Its layers are untouched."
        ) from error


def _tables(database: sqlite3.Connection) -> set[str]:
    """Their names in lower case. A file that SQLite cannot read has none."""
    try:
        rows = database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        return {name.lower() for (name,) in rows}
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode in UNREADABLE:
            return set()
        raise


def _data_version(database: sqlite3.Connection) -> int:
    """A number that changes whenever another program saves to the database."""
    [(version,)] = database.execute("PRAGMA data_version")
    return int(version)


def _stop_if_in_use(status: int, remaining: int, total: int) -> None:
    """Python would otherwise wait for ever."""
    if status in IN_USE:
        raise sqlite3.OperationalError("another program is using it")
