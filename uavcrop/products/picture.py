"""A map as a picture, with its title, legend, scale bar and north arrow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from uavcrop.drawing.backdrop import (
    BAR_SHARE,
    FOR_PRINT,
    FOR_SCREEN,
    OUTLINE_ON_IMAGERY,
    TITLE_GAP_IN,
    TITLE_PT,
    Sharpness,
    ground_shown,
    imagery,
    round_length,
)
from uavcrop.geo.polygons import metric_crs_of
from uavcrop.io.imagery.image import Image
from uavcrop.io.provenance import record
from uavcrop.io.staging import staged
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.products.coloured_map import ColouredMap


def draw_map(crops: Path, image: Image, title: str, output: Path) -> None:
    """Draw a crop map for the screen, as `run` does for each date.

    Args:
        crops: The map.
        image: The imagery to show around its parcels.
        title: The picture's title.
        output: The PNG to write, in place of any that exists.
    """
    coloured = ColouredMap.of(read_parcels(crops))
    with staged([output], overwrite=True) as staging:
        write_picture(coloured, staging[output], record("run", [crops]), title, image, FOR_SCREEN)


def write_picture(
    coloured: ColouredMap,
    path: Path,
    made: Mapping[str, Any],
    title: str,
    image: Image | None,
    sharpness: Sharpness = FOR_PRINT,
) -> None:
    """Write a PNG on which the parcels have exactly the legend's colours.

    Args:
        coloured: The map.
        path: The file to write.
        made: The record of how it was made.
        title: The picture's title.
        image: The imagery to show around the parcels, if any.
        sharpness: Its pixels to the inch.
    """
    # matplotlib is slow to import, and most formats have no use for it.
    from uavcrop.drawing.frame import Frame
    from uavcrop.drawing.layout import MARGIN, lay_out
    from uavcrop.drawing.legend import Legend
    from uavcrop.drawing.lettering import Lettering
    from uavcrop.drawing.page import INK, Page, line_height

    parcels = coloured.parcels.to_crs(metric_crs_of(coloured.parcels.geometry))
    bounds = ground_shown(parcels)
    west, south, east, north = bounds

    areas = coloured.areas
    names = [] if areas is None else areas["crop"].tolist()
    lettering = Lettering([title, parcels.crs.name, *names])
    legend = None if areas is None else Legend(areas, coloured.colours, coloured.unit, lettering)
    layout = lay_out((east - west) / (north - south), legend)
    title_lines = lettering.lines(title, TITLE_PT, layout.width - 2 * MARGIN)
    top = MARGIN + len(title_lines) * line_height(TITLE_PT) + TITLE_GAP_IN

    page = Page(layout.width, top + layout.height, sharpness.page_dpi, lettering)
    page.text(MARGIN, MARGIN, title_lines, TITLE_PT)
    if legend:
        legend.draw(page, layout.legend.left, top + layout.legend.top, layout.legend_columns)

    frame = Frame(page, layout.map._replace(top=top), bounds, parcels.crs)
    if image:
        pixel_m = 1 / (frame.inches_per_metre * sharpness.imagery_dpi)
        page.underlay(imagery(image, parcels.crs, bounds, pixel_m), frame.box)
    order = coloured.painting_order
    shapes = parcels.geometry.to_numpy()[order]
    if coloured.classes is None:
        frame.draw_parcels(shapes, ["none"], OUTLINE_ON_IMAGERY if image else INK)
    else:
        frame.draw_parcels(shapes, [coloured.colours[crop] for crop in coloured.classes[order]])
    frame.draw_scale_bar(round_length(BAR_SHARE * (east - west)))
    frame.draw_north_arrow()
    page.save(path, made)
