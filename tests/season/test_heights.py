import datetime
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pytest
import rasterio

from benchmarks import heights as benchmark
from tests.builders import NORTH, WEST, hills, plot, transform, write_cloud, write_vector
from tests.canopy.surface_scenes import CLOSED, chequered, noise
from uavcrop.canopy import flights as flight_heights
from uavcrop.canopy.result import NoGroundError
from uavcrop.io.rasters.measures import open_measure
from uavcrop.runtime.runner import Runner
from uavcrop.season.checks import open_inputs
from uavcrop.season.file import read_season
from uavcrop.season.journal import Journal
from uavcrop.season.step import notes_in
from uavcrop.season.steps import season_steps

APRIL = "2023-04-10"
JULY = "2023-07-10"
UNALIGNED = "register_dates = false"
GROWN = replace(chequered([[1.8, 0.6, 0], [0.9, 0, 2.1]]), soil=hills)
BARE = replace(GROWN, plots=(), seed=3)


def measure(season_file, until="Features"):
    """Do a season's steps as far as the one named, and return their notes."""
    folder = season_file.parent / "out"
    journal = Journal(folder, Runner(1), overwrite=False)
    for step in season_steps(open_inputs(read_season(season_file, "cpu")), folder):
        if step.name.startswith(until):
            break
        journal.do(step)
    return notes_in(list(journal.results.values()))


def write_season(folder, flights, head=""):
    """`flights` maps each date to what it shows, and its files by key."""
    outlines = [plot(*edges).buffer(-0.5) for *edges, _ in GROWN.plots]
    write_vector(folder / "plots.gpkg", outlines, crop=list("ababab"))
    lines = ["samples = 'plots.gpkg'", "parcels = 'plots.gpkg'", head]
    for date, (fields, files) in flights.items():
        files = {"image": fields.write_image(folder / f"{date}.tif"), **files}
        lines += ["[[flight]]", f"date = {date}"]
        lines += [f"{key} = '{path.name}'" for key, path in files.items()]
    (folder / "season.toml").write_text("\n".join(lines))
    return folder / "season.toml"


def scan(fields, path, lift=0.0, off=(0, 0)):
    """A cloud of 64 points per m², none of which gets through a crop."""
    fine = replace(fields, cell=0.125)
    x, south = fine.places
    z = fine.surface() + lift
    return write_cloud(path, x.ravel() + off[0], 100 - south.ravel() + off[1], z.ravel())


def heights_error(folder, date, fields):
    """The worst of the plots' median heights, read where the plots truly are."""
    with rasterio.open(folder / "out" / date / "chm.tif") as file:
        errors = []
        for west, north, east, south, _ in GROWN.plots:
            window = file.window(*plot(west, north, east, south).buffer(-1).bounds)
            true = fields.crop[int((north + 6) / fields.cell), int((west + 6) / fields.cell)]
            errors.append(np.nanmedian(file.read(1, window=window)) - true)
    return np.max(np.abs(errors))


@pytest.fixture
def decoded(monkeypatch):
    """The name of each cloud, every time that it is modelled."""
    names = []

    def counted(clouds, *arguments, chm=flight_heights.chm, **keywords):
        names.append(clouds[0].stem)
        return chm(clouds, *arguments, **keywords)

    monkeypatch.setattr(flight_heights, "chm", counted)
    return names


def test_surface_models_alone_give_the_terrain(tmp_path):
    x, y = GROWN.places
    april = BARE.write(tmp_path / "a.tif", BARE.surface() - 0.004 * y)
    july = GROWN.write(tmp_path / "j.tif", GROWN.surface() + 3 + 0.01 * x)
    flights = {APRIL: (BARE, {"dsm": april}), JULY: (GROWN, {"dsm": july})}
    notes = measure(write_season(tmp_path, flights))
    assert heights_error(tmp_path, APRIL, BARE) < 0.02
    assert heights_error(tmp_path, JULY, GROWN) < 0.03
    assert any(
        f"{JULY} stand on the terrain of {APRIL}" in note and "tilt" in note for note in notes
    )


def test_surface_models_without_soil_ask_for_a_terrain(tmp_path):
    dsm = CLOSED.write(tmp_path / "j.tif", CLOSED.surface())
    with pytest.raises(NoGroundError, match="`dtm`"):
        measure(write_season(tmp_path, {JULY: (CLOSED, {"dsm": dsm})}))
    assert not (tmp_path / "out" / JULY / "chm.tif").exists()


def test_one_supplied_terrain_serves_every_surface_model(tmp_path):
    first = {
        "dsm": GROWN.write(tmp_path / "a.tif", GROWN.surface()),
        "dtm": GROWN.write(tmp_path / "dtm.tif", GROWN.ground),
    }
    second = {"dsm": GROWN.write(tmp_path / "j.tif", GROWN.surface() - 1)}
    flights = {APRIL: (GROWN, first), JULY: (GROWN, second)}
    notes = measure(write_season(tmp_path, flights, UNALIGNED))
    assert heights_error(tmp_path, JULY, GROWN) < 0.03
    assert any("a supplied terrain, less an offset of -1.00 m" in note for note in notes)


def test_a_cloud_is_decoded_again_only_for_a_better_terrain(tmp_path, decoded):
    flights = {
        APRIL: (BARE, {"cloud": scan(BARE, tmp_path / "april.las")}),
        "2023-05-10": (BARE, {"cloud": scan(BARE, tmp_path / "may.las", lift=0.2)}),
        JULY: (GROWN, {"cloud": scan(GROWN, tmp_path / "july.las", lift=-0.5)}),
    }
    measure(write_season(tmp_path, flights, UNALIGNED))
    assert decoded == ["april", "may", "july", "july"]
    assert heights_error(tmp_path, JULY, GROWN) < 0.05


def test_a_closed_crop_at_a_clouds_edge_stands_on_another_flights_ground(tmp_path, caplog):
    closed = replace(GROWN, plots=((29, 0, 44, 30, 1.2),))
    flights = {
        APRIL: (BARE, {"cloud": scan(BARE, tmp_path / "april.las")}),
        JULY: (closed, {"cloud": scan(closed, tmp_path / "july.las", lift=0.3)}),
    }
    measure(write_season(tmp_path, flights, UNALIGNED))
    assert heights_error(tmp_path, JULY, closed) < 0.05
    assert "no height" not in caplog.text


def test_clouds_and_surfaces_together_interpolate_no_riser(tmp_path):
    def banks(x, y):
        return 300 + np.interp(y, [13, 14.4], [0.9, 0])

    closed = replace(GROWN, plots=((12, 12.5, 32, 25, 0.8),), soil=banks)
    flights = {
        APRIL: (closed, {"cloud": scan(closed, tmp_path / "april.las")}),
        JULY: (closed, {"dsm": closed.write(tmp_path / "j.tif", closed.surface())}),
    }
    measure(write_season(tmp_path, flights, UNALIGNED))
    for date in flights:
        heights = open_measure(tmp_path / "out" / date / "chm.tif")
        heights = heights.read(open_measure(tmp_path / "j.tif").grid)
        assert np.isnan(heights[closed.crop > 0]).mean() > 0.8
        assert np.isnan(heights[closed.crop == 0]).mean() < 0.05


def test_a_cloud_without_soil_is_not_decoded_on_a_rerun(tmp_path, decoded):
    closed = replace(CLOSED, size=GROWN.size, soil=hills)
    flights = {
        APRIL: (BARE, {"dsm": BARE.write(tmp_path / "a.tif", BARE.surface())}),
        JULY: (closed, {"cloud": scan(closed, tmp_path / "july.las")}),
    }
    season = write_season(tmp_path, flights, UNALIGNED)
    with pytest.raises(NoGroundError, match="`offset`"):
        measure(season)
    with pytest.raises(NoGroundError):
        measure(season)
    assert decoded == ["july", "july", "july"]
    season.write_text(season.read_text() + "\noffset = 0")
    measure(season)
    assert heights_error(tmp_path, JULY, closed) < 0.05


@pytest.mark.parametrize("source", ["cloud", "dsm", "chm"])
def test_features_use_thermal_and_heights_moved_on_to_the_bands(tmp_path, source):
    off = (1.5, -2.0)
    fields = replace(GROWN, soil=lambda x, y: 300 + 0.02 * x)
    warmth = 31 - 7 * (fields.crop > 0) + 0.3 * noise(fields.crop.shape, 7)
    files = {"thermal": fields.write(tmp_path / "t.tif", warmth, off=(-2.25, 1.0))}
    if source == "cloud":
        files["cloud"] = scan(fields, tmp_path / "july.las", off=off)
    elif source == "dsm":
        files["dsm"] = fields.write(tmp_path / "j.tif", fields.surface(), off=off)
        files["dtm"] = fields.write(tmp_path / "dtm.tif", fields.ground)
    else:
        files["chm"] = fields.write(tmp_path / "j.tif", fields.surface() - fields.ground, off=off)
    notes = measure(write_season(tmp_path, {JULY: (fields, files)}), until="Crops")

    table = gpd.read_parquet(tmp_path / "out" / JULY / "features.parquet")
    true = np.array([height for *_, height in fields.plots])
    np.testing.assert_allclose(table["extra_height_mean"], true, atol=0.05)
    np.testing.assert_allclose(table["extra_temperature_mean"], 31 - 7 * (true > 0), atol=0.15)
    assert sum(note.endswith("; corrected.") for note in notes) == 2
    if source != "chm":
        with rasterio.open(tmp_path / "out" / JULY / "chm.tif") as file:
            assert (file.bounds.left, file.bounds.top) == pytest.approx((WEST, NORTH), abs=0.25)
            assert '"stage": "chm"' in file.tags()["UAVCROP"]


def test_heights_that_cannot_be_matched_stay_where_they_are(tmp_path):
    dsm = BARE.write(tmp_path / "a.tif", BARE.surface())
    notes = measure(write_season(tmp_path, {APRIL: (BARE, {"dsm": dsm})}))
    assert any("heights" in note and "georeference was trusted" in note for note in notes)
    with rasterio.open(tmp_path / "out" / APRIL / "chm.tif") as file:
        assert file.transform == transform(BARE.cell)


def test_real_surface_models_follow_the_ruler(data, tmp_path):
    plots = gpd.read_file(data / "wheat-trial" / "plots.shp")
    season = tmp_path / "season.toml"
    dates = benchmark.write_season(data / "wheat-trial", plots, season)
    # These flights lie on one another already, and matching them would take most of the time.
    season.write_text(f"{UNALIGNED}\n{season.read_text()}")
    measure(season)
    flights = [benchmark.score(tmp_path / "out" / str(date) / "chm.tif", plots) for date in dates]
    assert dates[-1] == datetime.date(2021, 7, 26)
    assert np.corrcoef(flights[-1].plot_tops, plots["HT"].astype(float))[0, 1] >= 0.74
    assert max(np.percentile(flight.alleys, 95) for flight in flights) < 0.05
