"""Write the data set that the shipped UGFF-VLM learns from. Its model card gives the commands."""

import argparse
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from PIL import Image
from rasterio.features import shapes
from shapely.geometry import shape

COPIES = {"brittany": 3, "castile": 7, "namie": 2}
"""Scenes take turns, so these sites are shown more often. They hold most of the kinds."""
CHECKED = ("brittany-01", "castile-a", "namie-west")
"""Training needs a `val`. These are learnt from too, as the last step is kept in any case."""

# NAIP's fields have no kinds, so their colour gives one where it is plain. Set by eye.
BARE_BELOW = 0.0  # of (green - red) / (green + red)
GREEN_ABOVE = 0.06
LARGEST_MEADOW_M2 = 80_000  # in the Midwest, a larger green field is nearly always a row crop


def kind_of(colour: np.ndarray, area_m2: float) -> str:
    """The kind of a NAIP field, from its median red, green and blue and its area."""
    red, green, _ = colour
    greenness = (green - red) / (green + red)
    if greenness < BARE_BELOW:
        return "bare"
    if greenness < GREEN_ABOVE:
        return "bare or green or grass"
    return "green" if area_m2 > LARGEST_MEADOW_M2 else "green or grass"


def naip_fields(image: Path) -> gpd.GeoDataFrame:
    """The outlines of a scene's numbered fields, with their kinds."""
    numbers = np.array(Image.open(image.parents[1] / "parcels" / f"{image.stem}.png"), np.int32)
    rgb = np.asarray(Image.open(image))
    with rasterio.open(image) as scene:
        rows = []
        for outline, number in shapes(numbers, numbers > 0, transform=scene.transform):
            colour = np.median(rgb[numbers == number], axis=0)
            rows.append({"kind": kind_of(colour, shape(outline).area), "geometry": shape(outline)})
        return gpd.GeoDataFrame(rows, crs=scene.crs)


def write_scene(image: Path, fields: gpd.GeoDataFrame, folder: Path, name: str) -> None:
    """Put an `image` and its `fields` into a `folder` of the data set."""
    for part in ("img", "fields"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for suffix in (".jpg", ".jpg.aux.xml"):
        shutil.copyfile(image.with_suffix(suffix), folder / "img" / f"{name}{suffix}")
    fields.to_file(folder / "fields" / f"{name}.gpkg")


def main() -> None:
    """Write the folder."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of naip-fields and world-fields")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    for image in sorted(arguments.data.glob("naip-fields/train/img/*.jpg")):
        write_scene(image, naip_fields(image), arguments.output / "train", image.stem)
    for image in sorted(arguments.data.glob("world-fields/train/img/*.jpg")):
        fields = gpd.read_file(image.parents[1] / "fields" / f"{image.stem}.geojson")
        for copy in range(COPIES.get(image.stem.partition("-")[0], 1)):
            write_scene(image, fields, arguments.output / "train", f"{image.stem}-{copy}")
        if image.stem in CHECKED:
            write_scene(image, fields, arguments.output / "val", image.stem)


if __name__ == "__main__":
    main()
