"""A season's monthly maps, sequences and areas, on a farm small enough to check by hand."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from rasterio.features import rasterize

from tests.builders import UTM, plot, sample_sheet, transform, write_raster

BANDS = ("green", "red", "nir")
SOIL = (0.14, 0.18, 0.21)
GREEN, DARK, PALE, YELLOW = (
    (0.07, 0.04, 0.5),
    (0.05, 0.05, 0.33),
    (0.12, 0.09, 0.4),
    (0.17, 0.07, 0.5),
)
DATES = APRIL, JUNE, AUGUST = "2022-04-20", "2022-06-10", "2022-08-20"
LOOKS = {
    "wheat": (GREEN, GREEN, YELLOW),  # buckwheat follows it
    "maize": (SOIL, DARK, GREEN),
    "peas": (SOIL, PALE, SOIL),
}
CROPS = np.tile(list(LOOKS), 8)
SHAPES = [
    plot(10 * (n % 6), 10 * (n // 6), 10 * (n % 6) + 10, 10 * (n // 6) + 10) for n in range(24)
]
FIELDS = gpd.GeoDataFrame(geometry=SHAPES, crs=UTM)
IS_SAMPLED = np.arange(24) < 18
EIGHT_FIELDS_HA = 0.08


def fly(folder, looks=LOOKS):
    numbers = rasterize(zip(SHAPES, range(24), strict=True), (40, 60), transform=transform())
    for flight, date in enumerate(DATES):
        colours = np.array([looks[crop][flight] for crop in CROPS])
        noise = np.random.default_rng(flight).normal(1, 0.04, (3, 40, 60))
        write_raster(folder / f"{date}.tif", np.float32(colours.T[:, numbers] * noise), BANDS)
    FIELDS.to_file(folder / "fields.gpkg")
    samples = sample_sheet(FIELDS, CROPS)[IS_SAMPLED]
    wheat = samples[samples["crop"] == "wheat"]
    second = wheat.assign(**{"crop": "buckwheat", "from": "2022-07-01"})
    rows = [samples.drop(wheat.index), wheat.assign(to="2022-06-20"), second]
    pd.concat(rows).to_csv(folder / "samples.csv", index=False)
    return folder


def season_file(farm, name, head, parcels="file = 'fields.gpkg'"):
    flights = "".join(f"[[flight]]\ndate = {date}\nimage = '{date}.tif'\n" for date in DATES)
    text = f"register_dates = false\n{head}\n[parcels]\n{parcels}\n{flights}"
    (farm / f"{name}.toml").write_text(text)
    return farm / f"{name}.toml"


def column(path, name="crop"):
    return gpd.read_file(path)[name].tolist()


def by_crop(**names):
    return [names[crop] for crop in CROPS]


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    return fly(tmp_path_factory.mktemp("farm"))


@pytest.fixture(scope="module")
def summary(cli, farm):
    return cli("run", season_file(farm, "sampled", "samples = 'samples.csv'"), "-o", farm / "out")


@pytest.mark.parametrize(
    ("date", "standing"),
    [
        (APRIL, by_crop(wheat="wheat", maize="bare", peas="bare")),
        (JUNE, by_crop(wheat="wheat", maize="maize", peas="peas")),
        (AUGUST, by_crop(wheat="buckwheat", maize="maize", peas="harvested")),
    ],
)
def test_each_dates_map_shows_what_stood_then(farm, summary, date, standing):
    assert column(farm / "out" / date / "crops.gpkg") == standing
    assert (farm / "out" / date / "crops.png").stat().st_size


def test_a_parcel_counts_once_for_each_crop_that_it_bore(farm, summary):
    sequences = by_crop(wheat="wheat > buckwheat", maize="maize", peas="peas")
    assert column(farm / "out" / "crops.gpkg", "sequence") == sequences
    hectares = {row["crop"]: row["area_ha"] for row in summary["areas"]}
    assert hectares == pytest.approx(
        dict.fromkeys([*LOOKS, "buckwheat"], EIGHT_FIELDS_HA), rel=0.01
    )
    assert summary["cropping_intensity"] == pytest.approx(4 / 3)
    changes = pd.read_csv(farm / "out" / "changes.csv").set_index(["crop_before", "crop_after"])
    assert changes["area_ha"]["wheat", "buckwheat"] == pytest.approx(EIGHT_FIELDS_HA, rel=0.01)


def test_the_map_says_which_crops_were_observed(farm, summary):
    sources = np.where(IS_SAMPLED, "observed", "predicted").tolist()
    assert column(farm / "out" / "crops.gpkg", "crop_source") == sources


def test_a_correction_shows_on_the_map_but_does_not_lift_the_accuracy(cli, farm, summary, tmp_path):
    samples = pd.read_csv(farm / "samples.csv")
    samples.loc[0, "crop"] = "peas"  # on a field that looks like maize
    samples.to_csv(tmp_path / "s.csv", index=False)
    table = farm / "out" / JUNE / "features.parquet"
    result = cli("classify", table, "--samples", tmp_path / "s.csv", "-o", tmp_path / "c.gpkg")
    assert column(tmp_path / "c.gpkg")[1] == "peas"
    assert result["errors"]["classifier"] >= 1


def test_a_saved_model_maps_every_date_and_says_that_nothing_was_validated(cli, farm, summary):
    season = season_file(farm, "saved", "[classify]\nload_model = 'out/model.safetensors'")
    result = cli("run", season, "-o", farm / "again")
    assert result["overall_accuracy"] is None and result["areas"] == summary["areas"]
    assert any("Nothing was validated" in note for note in result["notes"])
    for date in DATES:
        assert column(farm / "again" / date / "crops.gpkg") == column(
            farm / "out" / date / "crops.gpkg"
        )


def test_without_samples_the_parcels_are_grouped_by_their_looks(cli, farm):
    result = cli("run", season_file(farm, "unsampled", ""), "-o", farm / "first")
    kinds = pd.Series(CROPS).groupby(np.array(column(farm / "first" / "kinds.gpkg", "kind")))
    assert (kinds.nunique() == 1).all()
    assert result["areas"] == [] and "uavcrop survey" in result["notes"][-1]
    assert "survey" in (farm / "first" / "report.html").read_text("utf-8")


def test_the_earliest_date_needs_fields_that_could_be_outlined_by_then(
    cli, farm, summary, tmp_path
):
    tint = {crop: np.multiply(PALE, (1, 1, 1 + 0.025 * n)) for n, crop in enumerate(LOOKS)}
    fly(tmp_path, {crop: (tint[crop], *looks[1:]) for crop, looks in LOOKS.items()})
    cli(
        "features",
        tmp_path / f"{APRIL}.tif",
        "--parcels",
        farm / "fields.gpkg",
        "--margin",
        0.3,
        "-o",
        tmp_path / "faint.parquet",
    )

    def earliest(april, *options):
        june = farm / "out" / JUNE / "features.parquet"
        samples = ["--samples", farm / "samples.csv", "--classifiers", "rf", "--overwrite"]
        return cli("compare", april, june, *samples, *options, "-o", tmp_path)["earliest"]["wheat"]

    assert earliest(tmp_path / "faint.parquet") == APRIL
    assert earliest(tmp_path / "faint.parquet", "--parcel-date", JUNE) == JUNE
    assert earliest(farm / "out" / APRIL / "features.parquet", "--parcel-date", JUNE) == APRIL
