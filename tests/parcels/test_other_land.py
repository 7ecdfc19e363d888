"""Which land becomes a parcel: fields by default, and whatever the user vouches for."""

import geopandas as gpd
import numpy as np
import pytest
import shapely

from tests.builders import UTM, plot, transform, write_raster, write_vector
from tests.parcels.fields import chequerboard
from uavcrop.parcels.other_land import fields_of

FAST = ("--method", "fast")
JUNE = "2022-06-14"


@pytest.fixture(scope="module")
def image(season):
    return season / JUNE / "bands.tif"


@pytest.fixture(scope="module")
def truth(season):
    return gpd.read_file(season / "truth.gpkg")


@pytest.fixture(scope="module")
def outlined(cli, image, tmp_path_factory):
    def run(*options):
        output = tmp_path_factory.mktemp("parcels") / "p.gpkg"
        return gpd.read_file(cli("segment", image, *FAST, *options, "-o", output)["path"])

    return run


@pytest.fixture(scope="module")
def fields(outlined):
    return outlined()


def covered(plots, parcels):
    """The share of the plots' land that lies in a parcel."""
    return plots.intersection(parcels.union_all()).area.sum() / plots.area.sum()


def samples_file(path, plots, crops):
    points = gpd.GeoDataFrame({"crop": crops}, geometry=plots.representative_point().values)
    points.to_file(path)
    return path


def test_woods_and_yards_are_left_out(fields, truth):
    is_other = truth["crop"] == "other"
    assert covered(truth[is_other], fields) < 0.05
    assert covered(truth[~is_other], fields) > 0.97
    assert fields["parcel_id"].tolist() == list(range(1, len(fields) + 1))


def test_all_land_adds_them_and_changes_no_field(outlined, fields, truth):
    land = outlined("--all-land")
    assert covered(truth[truth["crop"] == "other"], land) > 0.9
    assert land[: len(fields)].equals(fields)
    assert land["farmland"][len(fields) :].max() < fields["farmland"].min()
    assert shapely.coverage_is_valid(land.geometry.to_numpy())


def test_a_parcel_that_holds_a_crops_sample_stays(outlined, fields, truth, tmp_path):
    others = truth[truth["crop"] == "other"].iloc[[0, -1]]
    samples = samples_file(tmp_path / "s.gpkg", others, ["hops", "other"])
    parcels = outlined("--samples", samples)
    assert len(parcels) == len(fields) + 1
    assert others.representative_point().within(parcels.union_all()).tolist() == [True, False]


def test_a_mask_is_trusted_and_a_boundary_only_limits_the_work(outlined, truth, tmp_path):
    west, south, east, north = truth.total_bounds
    farm = shapely.box(west, south, (west + east) / 2, north)
    gpd.GeoSeries([farm], crs=truth.crs).to_crs(4326).to_file(tmp_path / "farm.geojson")
    others = truth[truth["crop"] == "other"].clip(farm)
    masked = outlined("--mask", tmp_path / "farm.geojson")
    bounded = outlined("--boundary", tmp_path / "farm.geojson")
    assert covered(others, masked) > 0.85
    assert covered(others, bounded) < 0.1
    for parcels in (masked, bounded):
        assert parcels.difference(farm).area.sum() < 0.002 * farm.area


def test_polygons_of_another_site_are_refused(cli, tmp_path):
    image = write_raster(tmp_path / "a.tif", chequerboard(2, 2, 20)[0], transform=transform())
    far = write_vector(tmp_path / "far.gpkg", gpd.GeoSeries([plot(900, 0, 950, 50)], crs=UTM))
    assert "one site" in cli.refuses("segment", image, "--mask", far, "-o", tmp_path / "p.gpkg")


@pytest.mark.parametrize(
    ("farmland", "kept"),
    [([0.9, 0.4, 0.01], [1, 2]), ([0.02, 0.01, 0], [1, 2, 3]), ([np.nan] * 3, [1, 2, 3])],
)
def test_doubtful_land_stays_and_so_does_a_site_that_is_all_unfamiliar(farmland, kept):
    land = gpd.GeoDataFrame({"parcel_id": [1, 2, 3], "farmland": farmland})
    assert fields_of(land)["parcel_id"].tolist() == kept


def test_a_run_takes_in_sampled_land_without_outlining_again(cli, image, truth, tmp_path):
    crops = truth[truth["crop"].isin(["maize", "soybean", "millet"])]
    wood = truth[truth["crop"] == "other"][:1]
    season_file = tmp_path / "season.toml"
    head = "samples = 's.gpkg'\n[parcels]\nmethod = 'fast'\n[features]\nonly = 'indices'\n"
    season_file.write_text(f"{head}[[flight]]\ndate = {JUNE}\nimage = '{image}'\n")
    parcels = tmp_path / "out" / JUNE / "parcels.gpkg"

    def steps_done(sampled):
        samples_file(tmp_path / "s.gpkg", sampled, sampled["crop"].replace("other", "maize"))
        done = cli("run", season_file, "-o", tmp_path / "out", "--overwrite")["seconds"]
        return {step.split()[0] for step in done} & {"Land", "Parcels", "Features"}

    assert steps_done(crops[1:]) == {"Land", "Parcels", "Features"}
    before = gpd.read_file(parcels)
    assert steps_done(crops) == set()
    assert steps_done(truth.loc[[*crops.index, *wood.index]]) == {"Parcels", "Features"}
    assert gpd.read_file(parcels)[:-1].equals(before)

    before[1:].to_file(parcels)
    assert steps_done(crops) == {"Features"}
    assert len(gpd.read_file(parcels)) == len(before) - 1
