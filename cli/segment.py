from pathlib import Path
from typing import Any

import click

from uavcrop.parcels.options import METHODS, SAM_PRESETS, SegmentOptions

from . import options
from .console import finish, running

segment_options = options.together(
    click.option("--mask", type=options.PATH, help="Segment only this farmland."),
    click.option(
        "--method", type=options.choice(*METHODS), help="SAM, or multiresolution segmentation."
    ),
    click.option(
        "--model",
        metavar="NAME|FILE",
        help="A SAM or SAM 2.1 name or folder, or one of Meta's .pth files.",
    ),
    click.option("--res", "res_m", type=float, metavar="M", help="The pixel size to work at."),
    click.option(
        "--min-area", "min_area_m2", type=float, metavar="M2", help="The smallest parcel."
    ),
    click.option(
        "--min-width",
        "min_width_m",
        type=float,
        metavar="M",
        help="Narrower strips are no parcels of their own.",
    ),
    click.option(
        "--tile-offset", "tile_offset_px", type=int, metavar="PX", help="Shift the tile grid."
    ),
    click.option(
        "--preset",
        type=options.choice(*SAM_PRESETS),
        help="Guided prompts, or the paper's far slower generator.",
    ),
    *(
        click.option(
            f"--{name.replace('_', '-')}", type=type(value), help=f"The paper's is {value}."
        )
        for name, value in SAM_PRESETS["paper"].items()
    ),
    click.option("--mrs-scale", type=float, help="Larger gives larger parcels."),
    click.option("--mrs-shape", type=float, help="The weight of shape against colour."),
    click.option(
        "--mrs-compactness", type=float, help="The weight of compactness against smoothness."
    ),
    options.device,
    options.reading,
)


def take_segment_options(values: dict[str, Any]) -> SegmentOptions:
    return SegmentOptions(**options.take(values, *SegmentOptions.__dataclass_fields__))


@click.command("segment")
@options.images
@options.output("The parcels: .gpkg, .shp, .geojson or .parquet.")
@segment_options
@options.workers
def command(images: tuple[Path, ...], as_json: bool, **values: Any) -> None:
    """Outline parcels with SAM or MRS."""
    from uavcrop.parcels.segment import segment

    settings, image = take_segment_options(values), options.take_image(values, images)
    with running(**options.take(values, "workers", "scheduler")) as runner:
        result = segment(image, options=settings, runner=runner, **values)
    finish(result, as_json)
