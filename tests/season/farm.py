"""A farm of 18 fields, to fly on any date, sample, and map again and again."""

import geopandas as gpd
import numpy as np
import pandas as pd
from affine import Affine
from rasterio.features import rasterize

from tests.builders import UTM, plot, sample_sheet, transform, write_raster
from uavcrop import api

BANDS = ("green", "red", "nir")
SOIL = (0.14, 0.18, 0.21)
LOOKS = {
    "wheat": (0.07, 0.04, 0.5),
    "maize": (0.05, 0.07, 0.33),
    "peas": (0.13, 0.10, 0.4),
    "beet": (0.19, 0.06, 0.55),
    "soil": SOIL,
}
COLUMNS, ROWS, SIDE_M, PIXEL_M = 6, 3, 16, 0.5
WIDTH_M = COLUMNS * SIDE_M
PLACES = [(column, row) for row in range(ROWS) for column in range(COLUMNS)]
FIELDS = gpd.GeoDataFrame(
    geometry=[plot(*SIDE_M * np.array([x, y, x + 1, y + 1])) for x, y in PLACES], crs=UTM
)
CROPS = np.array([("wheat", "maize", "peas")[(x + y) % 3] for x, y in PLACES], object)
FIELD_HA = SIDE_M**2 / 10_000
IS_SAMPLED = np.arange(18) < 12
JANUARY, APRIL, MAY, JUNE, JULY = (f"2024-0{month}-12" for month in (1, 4, 5, 6, 7))


def instead(**others):
    """The fields' crops, with others in place of some."""
    return np.array([others.get(crop, crop) for crop in CROPS], object)


class Farm:
    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "out"
        FIELDS.to_file(folder / "fields.gpkg")
        self.sample(self.sheet()[IS_SAMPLED])

    def fly(self, date, crops=CROPS, *, looks=LOOKS, cover=1, metres=(0, WIDTH_M), off=(0, 0)):
        """`metres` is the part that is flown, from the west. The image lies so far `off`."""
        shape = round(ROWS * SIDE_M / PIXEL_M), round(WIDTH_M / PIXEL_M)
        numbered = zip(FIELDS.geometry, range(18), strict=True)
        numbers = rasterize(numbered, shape, transform=transform(PIXEL_M))
        random = np.random.default_rng(int(date.replace("-", "")))
        leaves = np.array([looks[crop] for crop in crops]) * random.normal(1, 0.02, (18, 3))
        colours = cover * leaves + (1 - cover) * np.array(SOIL)
        bands = colours.T[:, numbers] * random.normal(1, 0.04, (3, *shape))
        first, last = (round(edge / PIXEL_M) for edge in metres)
        placed = Affine.translation(metres[0] + off[0], off[1]) @ transform(PIXEL_M)
        path = self.folder / f"{date}.tif"
        return write_raster(path, np.float32(bands[..., first:last]), BANDS, transform=placed)

    def sheet(self, crops=CROPS, **columns):
        return sample_sheet(FIELDS, crops).assign(**columns)

    def sample(self, *sheets):
        pd.concat(sheets).to_csv(self.folder / "samples.csv", index=False)

    def season(self, dates, parcels="file = 'fields.gpkg'", samples="", aligns=False):
        flights = "".join(f"[[flight]]\ndate = {date}\nimage = '{date}.tif'\n" for date in dates)
        tables = f"[parcels]\n{parcels}\n[samples]\nfile = 'samples.csv'\n{samples}\n"
        path = self.folder / "season.toml"
        path.write_text(f"register_dates = {str(aligns).lower()}\n{tables}{flights}")
        return path

    def run(self, *dates, **settings):
        return api.run(self.season(dates, **settings), self.out, overwrite=True)

    def at_fields(self, name="crops.gpkg", column="crop"):
        """What a map says in the middle of each field."""
        mapped = gpd.read_file(self.out / name)
        found = gpd.GeoDataFrame(geometry=FIELDS.centroid).sjoin(mapped, how="left")
        return found[column].to_numpy(object)

    def type_in(self, name="crops.gpkg", **crops):
        """`field_3="rye"` types that crop into the parcel on field 3."""
        mapped = gpd.read_file(self.out / name)
        for field, crop in crops.items():
            middle = FIELDS.centroid[int(field.removeprefix("field_"))]
            mapped.loc[mapped.contains(middle), "crop"] = crop
        mapped.to_file(self.out / name, layer="crops")


def hectares(areas, column="area_ha"):
    """Of the crops, from a summary's rows."""
    return {row["crop"]: row[column] for row in areas if row["is_crop"] and row[column]}


def fields_of(areas):
    return {crop: round(area / FIELD_HA, 1) for crop, area in hectares(areas).items()}
