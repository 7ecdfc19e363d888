"""Every reader of a `sequence` parts it alike, even if a crop's name holds the sign."""

from pathlib import Path

import geopandas as gpd

from tests.builders import UTM, plot
from uavcrop.accuracy.map_claims import CropMap
from uavcrop.products.report.palette import palette

TALL = "maize > 2 m"
EARLY = "rye > 1 m"


def test_a_crop_whose_name_holds_the_sign_is_one_crop():
    sequences = [TALL, f"{EARLY} > {TALL}", "wheat > maize"]
    expected = [[TALL], [EARLY, TALL], ["wheat", "maize"]]
    legend = [EARLY, TALL, "wheat", "maize"]
    columns = {"parcel_id": [1, 2, 3], "crop": [TALL, TALL, "maize"], "sequence": sequences}
    shapes = [plot(x, 0, x + 10, 10) for x in (0, 10, 20)]
    parcels = gpd.GeoDataFrame(columns | {"area_m2": 100.0}, geometry=shapes, crs=UTM)
    parcels.attrs = {"uavcrop": {"legend": legend}}

    crop_map = CropMap.read(parcels, Path("crops.gpkg"))
    assert crop_map.sequences == expected
    assert crop_map.earlier == [crops[:-1] for crops in expected]
    paints = palette(legend, sequences, legend)
    assert [paints[sequence].crops for sequence in sequences] == expected
