"""What `segment --also` gains on a synthetic site whose neighbours look alike in July."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely

from benchmarks.measure import row
from uavcrop import api
from uavcrop.accuracy.objects import score_parcels
from uavcrop.simulate.layout import BORDER_M, make_site
from uavcrop.simulate.phenology import BANDS
from uavcrop.simulate.render import OVERHANG_M, Scene, make_scene
from uavcrop.simulate.site import SITE_CRS
from uavcrop.simulate.surfaces import FIRST_PLOT, STRIPS

HECTARES = 6
PIXEL_M = 0.2
SEED = 7
MAY = 1
JULY = 3


def run(folder: Path) -> None:
    """Print each method's scores on July alone, and with May.

    Args:
        folder: An empty folder for the outputs.
    """
    site = make_site(HECTARES, np.random.default_rng(SEED))
    july_scene = make_scene(site, JULY, SEED)
    pairs = _make_neighbours_alike(july_scene)
    july = _write_image(july_scene, folder / "july.tif")
    may = _write_image(make_scene(site, MAY, SEED), folder / "may.tif")
    truth = gpd.GeoSeries(site.plots, crs=SITE_CRS)

    print(f"Of {len(truth)} plots, {pairs} pairs look alike in July.")
    row("Method", "F1 on July alone", "With May")
    for method in ("fast", "sam"):
        scores = []
        for also in ([], [may]):
            output = folder / "parcels.gpkg"
            api.segment(july, output, api.SegmentOptions(method), also=also, overwrite=True)
            scores.append(score_parcels(gpd.read_file(output).geometry, truth).f1)
        row(method, *(f"{f1:.3f}" for f1 in scores))


def _make_neighbours_alike(scene: Scene) -> int:
    """Give every fourth plot's look to the next, and close the border between them. Counts them."""
    plots = scene.site.plots
    is_field = ~np.isin(scene.site.uses, ["wood", "yard"])
    pairs = 0
    for first in range(0, len(plots) - 1, 4):
        both = slice(first, first + 2)
        if not (is_field[both].all() and shapely.dwithin(*plots[both], 2 * BORDER_M)):
            continue
        rows = FIRST_PLOT + STRIPS * first + np.arange(STRIPS)
        for column in vars(scene.surfaces).values():
            column[rows + STRIPS] = column[rows]
        scene.canopies[both] = shapely.buffer(plots[both], OVERHANG_M, join_style="mitre")
        pairs += 1
    return pairs


def _write_image(scene: Scene, path: Path) -> Path:
    grid = scene.site.grid(PIXEL_M)
    bands = scene.reflectance(scene.cover(grid), np.random.default_rng(scene.flight))
    size = {"count": len(bands), "height": grid.height, "width": grid.width, "dtype": "float32"}
    with rasterio.open(path, "w", crs=SITE_CRS, transform=grid.transform, **size) as file:
        file.write(bands)
        file.descriptions = BANDS
    return path
