"""How to read ground samples."""

from dataclasses import dataclass
from typing import Any

from uavcrop.io.options import encoding_option, layer_option
from uavcrop.runtime.options import Options, comma_list, option


def no_crop_option() -> Any:
    """The field that every command with classes shares."""
    return option(
        (),
        "Further classes that are mapped by name, and are not sown area.",
        metavar="NAME,...",
        parse=comma_list,
    )


@dataclass(frozen=True)
class SampleOptions(Options):
    """Where a file of ground samples keeps its crops and positions."""

    label: str | None = option(
        None,
        "The column that names the crop.",
        unset="crop, or another usual name",
        metavar="COLUMN",
    )
    group: str | None = option(
        None,
        "Rows with the same value in this column are never split between training and validation.",
        metavar="COLUMN",
    )
    xy: tuple[str, str] | None = option(
        None,
        "The two columns that hold the samples' positions.",
        unset="their usual names",
        metavar="EAST NORTH",
    )
    crs: str | None = option(
        None,
        "The samples' coordinate system.",
        unset="WGS 84 for degrees, or else the parcels'",
        flag="--samples-crs",
        metavar="CRS",
        parse=str,
    )
    encoding: str | None = encoding_option()
    layer: str | None = layer_option()
    no_crop: tuple[str, ...] = no_crop_option()
