"""Write flights of synthetic sites as labelled scenes, for `train_boundaries.py` to learn from.

No test, benchmark or demo uses these seeds.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from uavcrop.geo.polygons import burn
from uavcrop.simulate.layout import make_site
from uavcrop.simulate.phenology import BANDS, DATES, NOT_FARMED
from uavcrop.simulate.render import make_scene
from uavcrop.simulate.site import SITE_CRS

FIRST_SEED = 100
HECTARES = 6.5  # one tile
PIXEL_M = 0.25
SAMPLES = 2  # along a pixel, so that edges are mixed as in a camera
TRUE_COLOUR = ("red", "green", "blue")
FALSE_COLOUR = ("nir", "red", "green")
CLIPPED_PERCENT = 0.1


def write_scene(folder: Path, number: int) -> None:
    """Write one site, on the date and in the colours that its `number` gives."""
    seed = FIRST_SEED + number
    site = make_site(HECTARES, np.random.default_rng(seed))
    scene = make_scene(site, number % len(DATES), seed)
    grid = site.grid(PIXEL_M)
    bands = scene.reflectance(
        scene.cover(site.grid(PIXEL_M / SAMPLES)), np.random.default_rng(seed)
    )
    names = FALSE_COLOUR if number % 5 == 4 else TRUE_COLOUR
    rgb = np.dstack([bands[BANDS.index(name)] for name in names])
    white = np.percentile(rgb, 100 - CLIPPED_PERCENT, axis=(0, 1))
    picture = Image.fromarray((255 * rgb / white).clip(0, 255).astype(np.uint8)).reduce(SAMPLES)

    image = folder / "img" / f"simulated-{number:02}.jpg"
    picture.save(image, quality=98, subsampling=0)
    transform = ", ".join(map(str, grid.transform.to_gdal()))
    georeference = f"<SRS>{SITE_CRS}</SRS><GeoTransform>{transform}</GeoTransform>"
    Path(f"{image}.aux.xml").write_text(f"<PAMDataset>{georeference}</PAMDataset>")
    fields = burn(site.plots[~np.isin(site.uses, NOT_FARMED)], grid)
    Image.fromarray(fields.astype(np.uint8)).save(folder / "parcels" / f"{image.stem}.png")


def main() -> None:
    """Write the folder."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--scenes", type=int, default=12)
    arguments = parser.parse_args()
    for name in ("img", "parcels"):
        (arguments.output / name).mkdir(parents=True)
    for number in range(arguments.scenes):
        write_scene(arguments.output, number)


if __name__ == "__main__":
    main()
