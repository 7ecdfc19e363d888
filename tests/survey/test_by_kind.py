import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from tests.builders import UTM, crop_table, plot, sample_sheet, write_vector
from uavcrop.crops.dataset import load_dataset
from uavcrop.crops.kinds import parcel_kinds
from uavcrop.geo.crs import LOCAL_GRID
from uavcrop.survey.placing import allocate, edge_distances, inner_points, random_points
from uavcrop.survey.walk import walk_length, walking_order

LOOKS = {
    "maize": (0.8, 0.5, 0.45, 0.05),
    "wheat": (0.3, 0.2, 0.3, 0.15),
    "soy": (0.6, 0.45, 0.35, 0.08),
    "sesame": (0.55, 0.15, 0.5, 0.12),
}
FEATURES = ["ndvi", "ndre", "nir_mean", "red_mean"]
RING = plot(0, 0, 40, 40).difference(plot(8, 8, 32, 32))
ELL = plot(0, 0, 60, 60).difference(plot(10, 10, 60, 60))


def site(seed=0, counts=(100, 60, 37, 3)):
    """200 parcels, of which three are sesame."""
    random = np.random.default_rng(seed)
    table, _ = crop_table(per_crop=sum(counts), crops=("any",), seed=seed)
    table["truth"] = random.permutation(np.repeat(list(LOOKS), counts))
    looks = np.array([LOOKS[crop] for crop in table["truth"]])
    table[FEATURES] = looks * random.normal(1, 0.04, looks.shape)
    return table


def saved(table, path):
    table.to_parquet(path)
    return path


def kinds_of(table, folder):
    kinds = parcel_kinds(load_dataset([saved(table, folder / "t.parquet")]), 0)
    return pd.Series(kinds, table.index)


def test_kinds_are_the_crops_numbered_by_area_in_any_row_order(tmp_path):
    table = site()
    kinds = kinds_of(table, tmp_path)
    assert (table.groupby(kinds)["truth"].nunique() == 1).all()
    assert kinds.value_counts().sort_index().is_monotonic_decreasing
    assert kinds_of(table.sample(frac=1, random_state=1), tmp_path).sort_index().equals(kinds)


def test_wild_values_and_gaps_make_no_kinds(tmp_path):
    table = site()
    common = table.index[table["truth"] != "sesame"]
    table.loc[common[0], "ndvi"] = 1e9
    table.loc[common[1:40], ["ndre", "nir_mean"]] = np.nan
    table.loc[common[40], [*FEATURES, "red_var", "red_hom", "red_con"]] = np.nan
    kinds = kinds_of(table, tmp_path)
    assert list(kinds.index[kinds == "unknown"]) == [common[40]]
    assert (table.drop(common[0]).groupby(kinds)["truth"].nunique() == 1).all()
    assert set(kinds[common[1:40]]) <= set(kinds[common[41:]])


@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_few_equal_parcels_are_one_kind(tmp_path, count):
    table = site().iloc[[0] * count].reset_index(drop=True)
    assert set(kinds_of(table, tmp_path)) == {"kind 1"}


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_kind_gets_several_points(cli, tmp_path, seed):
    table = site(seed)
    summary = cli(
        "survey", saved(table, tmp_path / "t.parquet"), "-n", 20, "-o", tmp_path / "p.csv"
    )
    points = pd.read_csv(summary["path"])
    visited = table.set_index("parcel_id").loc[points["parcel_id"]]
    assert visited.index.nunique() == summary["points"] == 20
    assert visited["truth"].value_counts().reindex(LOOKS).min() >= 3
    assert (visited["truth"] == "sesame").sum() == 3
    assert points["crop"].isna().all()
    centres = sample_sheet(visited, None)
    for axis in ("longitude", "latitude"):
        assert list(points[axis]) == pytest.approx(list(centres[axis]), abs=2e-7)


def test_only_the_seed_changes_a_survey(cli, tmp_path):
    def written(table, seed):
        path = saved(table, tmp_path / "t.parquet")
        cli("survey", path, "-n", 15, "--seed", seed, "-o", tmp_path / "p.csv", "--overwrite")
        return (tmp_path / "p.csv").read_bytes()

    assert written(site(), 1) == written(site().iloc[::-1], 1) != written(site(), 2)


def test_parcels_without_imagery_get_no_point(cli, tmp_path):
    table, _ = crop_table(per_crop=3)
    table.iloc[:2, 2:-1] = np.nan
    summary = cli("survey", saved(table, tmp_path / "t.parquet"), "-o", tmp_path / "p.gpkg")
    assert sorted(gpd.read_file(summary["path"])["parcel_id"]) == list(range(3, 10))
    assert "Only 7 parcels" in summary["notes"][0]

    table.iloc[:, 2:-1] = np.nan
    path = saved(table, tmp_path / "t.parquet")
    assert "imagery" in cli.refuses("survey", path, "-o", tmp_path / "q.csv")


def test_a_local_grid_gets_eastings_and_northings(cli, tmp_path):
    table, crops = crop_table(per_crop=4)
    path = saved(table.set_crs(LOCAL_GRID, allow_override=True), tmp_path / "t.parquet")
    assert "local grid" in cli.refuses("survey", path, "-o", tmp_path / "p.gpx")
    points = pd.read_csv(cli("survey", path, "-o", tmp_path / "p.csv")["path"])
    assert set(points["easting"]) == set(table.centroid.x)
    points.assign(crop=crops[points["parcel_id"] - 1]).to_csv(tmp_path / "p.csv", index=False)
    output = tmp_path / "c.gpkg"
    cli("classify", path, "--samples", tmp_path / "p.csv", "--validation", "none", "-o", output)
    assert list(gpd.read_file(output)["observed"]) == list(crops)


def test_requests_that_cannot_be_met(cli, tmp_path):
    table = saved(site(), tmp_path / "t.parquet")
    crops = write_vector(
        tmp_path / "m.gpkg", [plot(0, 0, 9, 9), plot(9, 0, 20, 9)], crop=["a", "b"]
    )
    output = ("-o", tmp_path / "p.csv")
    assert "either" in cli.refuses("survey", *output)
    assert "either" in cli.refuses("survey", table, "--map", crops, *output)
    assert "-n must be from 1" in cli.refuses("survey", table, "-n", 0, *output)
    assert "at least 4" in cli.refuses("survey", "--map", crops, "-n", 3, *output)
    assert "no crop map" in cli.refuses("survey", "--map", table, *output)
    assert ".gpx" in cli.refuses("survey", table, "-o", tmp_path / "p.shp")
    site().drop(columns="geometry").to_csv(tmp_path / "t.csv")
    assert "no outlines" in cli.refuses("survey", tmp_path / "t.csv", *output)


def test_a_map_is_sampled_on_the_land_that_counts(cli, tmp_path):
    """A plot lies within a field, half of another field was seen, and none of a third."""
    shapes = [plot(0, 0, 40, 40), plot(8, 8, 32, 32), plot(50, 0, 90, 50), plot(0, 50, 40, 90)]
    columns = {"crop": ["maize", "soy", "Maize ", "wheat"], "seen_share": [1, 1, 0.5, 0]}
    path = write_vector(tmp_path / "m.gpkg", shapes, "EPSG:4326", **columns)
    summary = cli("survey", "--map", path, "-n", 300, "-o", tmp_path / "p.gpkg")
    areas = [stratum["area_ha"] for stratum in summary["strata"]]
    assert areas == pytest.approx([0.2024, 0.0576], rel=0.002)
    points = gpd.read_file(summary["path"]).to_crs(UTM)
    assert points[points["parcel_id"] == 1].within(RING).all()
    counts = points["parcel_id"].value_counts()
    assert sorted(counts.index) == [1, 2, 3]
    assert counts[1] / counts[3] == pytest.approx(1.024, rel=0.3)


def test_points_lie_well_inside_awkward_parcels():
    two_parts = shapely.MultiPolygon([plot(0, 0, 2, 2), plot(30, 0, 42, 12)])
    shapes = np.array([RING, ELL, two_parts, plot(0, 0, 200, 3)])
    points = inner_points(shapes)
    assert shapely.contains(shapes, points).all()
    assert (edge_distances(points, shapes) >= [4, 5, 5, 1.5]).all()
    assert points[-1].equals(shapes[-1].centroid)


def test_random_points_reach_the_edges_as_often_as_they_should():
    points = random_points(ELL, 4000, np.random.default_rng(0))
    assert shapely.contains(ELL, points).all()
    for part in (ELL.difference(ELL.buffer(-1)), plot(0, 0, 10, 10), plot(40, 0, 60, 10)):
        assert shapely.contains(part, points).mean() == pytest.approx(part.area / 1100, abs=0.02)


def test_allocation():
    weights = np.array([70.0, 29, 1])
    room = np.array([99, 99, 2])
    assert list(allocate(2, weights, 3, room)) == [1, 1, 0]
    assert list(allocate(4, weights, 3, room)) == [1, 1, 2]
    assert list(allocate(52, weights, 3, room)) == [35, 15, 2]


@pytest.mark.parametrize("count", [1, 2, 3, 80])
def test_the_walk_visits_each_point_and_never_crosses_itself(count):
    positions = np.random.default_rng(count).uniform(0, 1000, (count, 2))
    order = walking_order(positions)
    assert sorted(order) == list(range(count))
    assert count == 1 or shapely.LineString(positions[order]).is_simple
    # The shortest tour of many random points is about 0.71 √(count × area).
    assert walk_length(positions[order]) < 900 * np.sqrt(count)
