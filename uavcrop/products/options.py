"""The options of `export`."""

from dataclasses import dataclass

from uavcrop.runtime.options import Options, option
from uavcrop.samples.options import no_crop_option


@dataclass(frozen=True)
class ExportOptions(Options):
    """The settings of `export`, which takes them as keywords."""

    crs: str | None = option(
        None,
        "The coordinate system to write in, such as EPSG:4326.",
        unset="that of PARCELS",
        metavar="CRS",
        parse=str,
    )
    fiboa: bool = option(False, "Write GeoParquet that follows the fiboa standard for fields.")
    res_m: float | None = option(
        None,
        "The pixel size of a GeoTIFF.",
        unit="m",
        unset="a tenth of the narrow parcels' width, up to 1",
        at_least=0.001,
    )
    title: str | None = option(
        None, "The title of a PNG or a KMZ.", unset="one that says what the map shows"
    )
    no_crop: tuple[str, ...] = no_crop_option()
    by: str | None = option(
        None,
        "The column to colour the parcels by, such as ndvi or variety.",
        unset="crop",
        metavar="COLUMN",
    )
