"""`run` from the files to the report. The journal and the structure have their own tests."""

import shutil

import geopandas as gpd
import pandas as pd
import pytest
import rasterio
import shapely
from rasterio.features import shapes

from uavcrop.io.scratch import claimed

JUNE = "2022-06-14"
FILE_NAMES = {"image": "bands.tif", "thermal": "thermal.tif", "cloud": "cloud.laz"}


def season_file(folder, season, dates, tables="", layers=(), samples=None):
    lines = [f"samples = '{samples or season / 'samples.csv'}'", tables]
    for date in dates:
        lines += ["[[flight]]", f"date = {date}"]
        lines += [f"{key} = '{season / date / FILE_NAMES[key]}'" for key in ("image", *layers)]
    (folder / "season.toml").write_text("\n".join(lines))
    return folder / "season.toml"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("out")


@pytest.fixture(scope="module")
def summary(cli, season, out):
    return cli("run", season / "season.toml", "-o", out)


def test_the_synthetic_season_is_mapped(cli, season, out, summary):
    written = ["crops.shp", "crops.png", "report.html", "farmland_sensors.csv"]
    written += [f"{JUNE}/mask.tif", "2022-09-20/chm.tif", "2022-04-30/crops.png"]
    for name in written:
        assert (out / name).stat().st_size
    truth = ["--truth", season / "truth.gpkg"]
    assert cli("assess", out / "crops.shp", *truth)["accuracy_off_training_parcels"] > 0.85
    assert cli("assess", out / JUNE / "parcels.gpkg", *truth)["f1"] > 0.85


def test_wheat_stands_in_april_and_buckwheat_after_it(out, summary):
    sequences = gpd.read_file(out / "crops.gpkg")["sequence"]
    double_cropped = sequences == "wheat > buckwheat"
    assert double_cropped.sum() >= 5
    for date, crop in {"2022-04-30": "wheat", "2022-08-15": "buckwheat"}.items():
        standing = gpd.read_file(out / date / "crops.gpkg")["crop"]
        assert set(standing[double_cropped]) == {crop}


def test_the_timeline_follows_the_known_phenology(out, summary):
    assert summary["earliest"]["wheat"] == "2022-04-30"
    assert summary["earliest"]["buckwheat"] == "2022-07-20"
    accuracy = pd.read_csv(out / "periods.csv").set_index("period")["overall_accuracy"]
    assert accuracy["2022-04-30"] < 0.7 < accuracy["2022-07-20"]


def test_offsets_are_measured_and_reported(summary):
    offsets = [note for note in summary["notes"] if note.startswith("Offset of")]
    assert len(offsets) == 5
    assert any(note.endswith("; corrected.") for note in offsets)


def test_a_second_run_does_only_what_is_missing(cli, season, out, summary):
    (out / "crops.png").unlink()
    again = cli("run", season / "season.toml", "-o", out)
    assert list(again["seconds"]) == ["Picture"]
    assert again["overall_accuracy"] == summary["overall_accuracy"]


def test_two_runs_cannot_share_a_folder(cli, season, out, summary):
    with claimed(out / "run"):
        assert "Another run" in cli.refuses("run", season / "season.toml", "-o", out)


def test_changed_settings_need_overwrite_and_never_replace_edits(
    cli, season, out, summary, tmp_path
):
    copy = shutil.copytree(out, tmp_path / "out")
    changed = season_file(tmp_path, season, [JUNE], "[parcels]\nmethod = 'mrs'")
    parcels = copy / JUNE / "parcels.gpkg"
    before = parcels.read_bytes()
    assert "--overwrite" in cli.refuses("run", changed, "-o", copy)
    assert parcels.read_bytes() == before

    gpd.read_file(parcels)[1:].to_file(parcels)
    edited = parcels.read_bytes()
    for _ in range(2):
        notes = cli("run", changed, "-o", copy, "--overwrite")["notes"]
        assert any("was edited" in note for note in notes)
        assert parcels.read_bytes() == edited
    assert len(gpd.read_file(copy / "crops.gpkg")) == len(gpd.read_file(parcels))


@pytest.mark.parametrize("other_is_sampled", [True, False])
def test_with_no_mask_woods_and_yards_are_no_crop(cli, season, tmp_path, other_is_sampled):
    samples = pd.read_csv(season / "samples.csv")
    samples = samples[(samples["crop"] != "other") | other_is_sampled]
    samples.to_csv(tmp_path / "samples.csv", index=False)
    parcels = f"parcels = '{season / 'truth.gpkg'}'"
    path = season_file(
        tmp_path, season, [JUNE, "2022-08-15"], parcels, samples=tmp_path / "samples.csv"
    )
    cli("run", path, "-o", tmp_path / "out")

    mapped = gpd.read_file(tmp_path / "out" / "crops.gpkg")
    has_crop = ~mapped["crop"].isin(["other", "unknown"])
    is_field = mapped["crop_in"] != "other"
    assert not has_crop[~is_field].any()
    assert has_crop[is_field].mean() > 0.9


def test_a_mask_that_drops_the_crops_stops_the_run(cli, season, tmp_path):
    path = season_file(tmp_path, season, [JUNE], "[farmland]\npreset = 'april'", ["cloud"])
    assert "crop samples" in cli.refuses("run", path, "-o", tmp_path / "out")
    assert not (tmp_path / "out" / "crops.gpkg").exists()


def test_the_mask_can_come_from_the_model(cli, season, tmp_path):
    tables = "[farmland]\nmethod = 'vlm'\n[parcels]\nmethod = 'mrs'"
    path = season_file(tmp_path, season, ["2022-07-20"], tables)
    # On a synthetic scene, that mask may well fail the samples' check.
    cli.invoke("run", path, "-o", tmp_path / "out")
    with rasterio.open(tmp_path / "out" / "2022-07-20" / "mask.tif") as mask:
        assert "vlm-segment" in mask.tags()["UAVCROP"]


def test_a_real_season_with_few_fields(cli, data, tmp_path):
    folder = data / "flanders-season"
    with rasterio.open(folder / "crop_type.tif") as file:
        codes = file.read(1)
        outlines = shapes(codes, codes > 0, transform=file.transform)
        rows = [(int(code), shapely.geometry.shape(shape)) for shape, code in outlines]
        fields = gpd.GeoDataFrame(rows, columns=["crop", "geometry"], crs=file.crs)
    fields[fields.area > 1500].to_file(tmp_path / "fields.gpkg")
    lines = ["samples = 'fields.gpkg'", "parcels = 'fields.gpkg'", "scale = 10000"]
    for date in ("20190401", "20190516", "20190630", "20190824"):
        lines += ["[[flight]]", f"date = '{date}'", f"image = '{folder}/s2_{date}.tif'"]
    (tmp_path / "season.toml").write_text("\n".join(lines))

    result = cli("run", tmp_path / "season.toml", "-o", tmp_path / "out")
    assert sum(row["is_crop"] and row["area_ha"] > 0 for row in result["areas"]) >= 4
    assert any("too few for a firm accuracy" in note for note in result["notes"])
