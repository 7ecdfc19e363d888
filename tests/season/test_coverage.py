"""Flights that each see a part of the farm, or lie beside its parcels."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from affine import Affine

from tests.builders import FIVE, write_raster
from tests.season.farm import CROPS, FIELD_HA, JULY, JUNE, MAY, Farm, fields_of, hectares, instead
from uavcrop import api

NEXT_DAY = "2024-06-13"
SIX_OF_EACH = dict.fromkeys(CROPS, 6)


@pytest.fixture
def farm(tmp_path):
    made = Farm(tmp_path)
    made.sample(made.sheet())
    return made


@pytest.mark.parametrize("seam_m", [48, 40])
def test_a_farm_that_takes_two_days_is_mapped_whole(farm, seam_m):
    farm.fly(JUNE, metres=(0, seam_m)), farm.fly(NEXT_DAY, metres=(seam_m, 96))
    result = farm.run(JUNE, NEXT_DAY, aligns=True)
    assert fields_of(result.areas) == SIX_OF_EACH
    assert result.overall_accuracy > 0.85


def test_each_days_samples_serve_the_other_day_too(farm):
    farm.fly(JUNE, metres=(0, 48)), farm.fly(NEXT_DAY, metres=(48, 96))
    farm.sample(farm.sheet()[np.arange(18) % 6 < 3])
    farm.run(JUNE, NEXT_DAY)
    assert farm.at_fields().tolist() == CROPS.tolist()
    assert set(farm.at_fields(f"{JUNE}/crops.gpkg")[np.arange(18) % 6 >= 3]) == {"unknown"}


def test_its_parcels_are_outlined_across_the_seam(farm):
    farm.fly(JUNE, metres=(0, 44)), farm.fly(NEXT_DAY, metres=(36, 96))
    result = farm.run(JUNE, NEXT_DAY, parcels="method = 'fast'", aligns=True)
    assert farm.at_fields().tolist() == CROPS.tolist()
    assert len(gpd.read_file(farm.out / "crops.gpkg")) == 18
    assert sum(hectares(result.areas).values()) == pytest.approx(18 * FIELD_HA, rel=0.1)


def test_a_greener_flight_over_half_the_farm_is_not_the_reference(farm):
    farm.fly(JUNE, cover=0.7), farm.fly(JULY, metres=(0, 48))
    assert str(farm.run(JUNE, JULY, parcels="method = 'fast'").parcel_date) == JUNE
    assert farm.at_fields().tolist() == CROPS.tolist()


def test_a_flight_of_another_site_is_refused(farm):
    farm.fly(JUNE), farm.fly(JULY, off=(5000, 0))
    with pytest.raises(api.InputError, match="does not overlap"):
        farm.run(JUNE, JULY)


@pytest.mark.parametrize("may_off", [(0, 0), (-2, 1)])
def test_flights_are_moved_on_to_the_parcels(farm, may_off):
    farm.fly(MAY, cover=0.7, off=may_off), farm.fly(JUNE, off=(1.5, -1))
    farm.run(MAY, JUNE, aligns=True)
    for date in (MAY, JUNE):
        table = gpd.read_parquet(farm.out / date / "features.parquet")
        assert table["seen_share"].min() > 0.98
        assert np.ptp(table["ndvi_sd"][CROPS == "peas"]) < 0.005  # none holds a neighbour's pixels


def test_plots_that_fit_anywhere_keep_to_the_flight_that_they_were_laid_on(cli, data, tmp_path):
    """The real trial's plots include their alleys, so their outlines cannot place a flight."""
    trial = data / "wheat-trial"
    lines = ["parcels = 'plots.gpkg'", f"bands = {list(FIVE)}", "features.only = 'ndvi'"]
    for date, east_m in (("06-17", 1.5), ("07-01", 0)):
        with rasterio.open(next(trial.glob(f"5band/*{date}*"))) as file:
            placed = {"transform": Affine.translation(east_m, 0) @ file.transform}
            write_raster(tmp_path / f"{date}.tif", file.read(), FIVE, crs=file.crs, **placed)
        lines += ["[[flight]]", f"date = 2021-{date}", f"image = '{date}.tif'"]
    (tmp_path / "trial.toml").write_text("\n".join(lines))
    corners = "755757.69,5176791.7 755775.29,5176791.7 755775.29,5176871.08 755757.69,5176871.08"
    layout = ("--rows", 20, "--columns", 11, "--like", tmp_path / "07-01.tif")
    cli("grid", "--corners", *corners.split(), *layout, "-o", tmp_path / "plots.gpkg")
    cli("run", tmp_path / "trial.toml", "-o", tmp_path / "out")

    unmoved = api.features(
        tmp_path / "07-01.tif",
        tmp_path / "unmoved.parquet",
        api.FeatureOptions(only=("ndvi",), margin_m=0.3),
        parcels=tmp_path / "plots.gpkg",
    )
    found = gpd.read_parquet(tmp_path / "out" / "2021-07-01" / "features.parquet")["ndvi"]
    np.testing.assert_allclose(found, gpd.read_parquet(unmoved.path)["ndvi"], atol=0.002)


def test_change_counts_only_land_that_was_seen(farm):
    maps = []
    for date, crops in ((MAY, CROPS), (JULY, instead(wheat="beet"))):
        table = farm.folder / f"{date}.parquet"
        api.features(
            farm.fly(date, crops, metres=(0, 88)), table, parcels=farm.folder / "fields.gpkg"
        )
        farm.sample(farm.sheet(crops))
        maps.append(farm.folder / f"{date}.gpkg")
        api.classify(table, maps[-1], samples=farm.folder / "samples.csv", validation="none")
    changed = api.change(*maps, farm.folder / "change.gpkg")
    assert changed.changed_ha == pytest.approx(5.5 * FIELD_HA, rel=0.01)
    assert changed.not_compared_ha == pytest.approx(1.5 * FIELD_HA, rel=0.01)
