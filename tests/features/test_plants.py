import numpy as np
import pandas as pd
import pytest

from tests.builders import FIVE, plot, read_raster, write_raster, write_vector
from uavcrop.crops.dataset import load_dataset
from uavcrop.crops.growth import Growth
from uavcrop.features.extract import features
from uavcrop.features.options import FeatureOptions
from uavcrop.features.plants import PlantSplit, levels_for
from uavcrop.io.imagery.image import open_image
from uavcrop.runtime.errors import InputError

# Reflectance in blue, green, red, red edge and near infrared.
LOAM = np.array([0.09, 0.13, 0.17, 0.2, 0.25])
DARK_SOIL = np.array([0.056, 0.046, 0.04, 0.07, 0.105])  # NDVI 0.45
PEAT = np.array([0.03, 0.045, 0.055, 0.1, 0.16])  # NDVI 0.49
RED_SOIL = np.array([0.04, 0.1, 0.2, 0.24, 0.28])
SAND = np.array([0.14, 0.27, 0.35, 0.38, 0.42])
ROAD = np.array([0.12, 0.12, 0.12, 0.12, 0.125])
WATER = np.array([0.05, 0.048, 0.025, 0.015, 0.008])
LUSH = np.array([0.025, 0.08, 0.03, 0.24, 0.5])
PALE = np.array([0.06, 0.13, 0.1, 0.25, 0.38])  # NDVI 0.58
BLUISH = np.array([0.06, 0.09, 0.05, 0.22, 0.4])
SHADE = np.array([0.3, 0.25, 0.2, 0.2, 0.22])  # skylight is blue

CAMERAS = {
    "five bands": (FIVE, False),
    "no blue": (FIVE[1:], False),
    "red and nir": (("red", "nir"), False),
    "colour reflectance": (FIVE[:3], False),
    "colour picture": (FIVE[:3], True),
}
SCENES = {
    "one soil": ([LOAM], []),
    "dark soil": ([DARK_SOIL], []),
    "two soils": ([LOAM, LOAM, PEAT], []),
    "every soil": ([LOAM, DARK_SOIL, RED_SOIL, SAND, PEAT], []),
    "wet and shaded soil": ([LOAM, 0.5 * LOAM, SHADE * LOAM], []),
    "water and a road": ([DARK_SOIL, WATER, ROAD], []),
    "one crop": ([], [LUSH]),
    "a pale crop": ([], [PALE]),
    "three crops": ([], [LUSH, PALE, BLUISH]),
    "a crop in shade": ([], [LUSH, SHADE * LUSH]),
    "crops on loam": ([LOAM, ROAD], [LUSH, PALE]),
    "crops on dark soil": ([DARK_SOIL], [LUSH, PALE]),
    "two soils and a crop": ([RED_SOIL, PEAT], [LUSH]),
    "a crop by water": ([WATER], [LUSH]),
    "one small plot": ([LOAM] * 300, [LUSH]),
    "one small gap": ([DARK_SOIL], [LUSH] * 300),
}


def seen(surfaces, names, is_picture, count):
    """Bands of (surfaces, count), under uneven light and with the camera's noise."""
    random = np.random.default_rng(0)
    values = np.array(surfaces).T[:, :, None] * random.normal(1, 0.08, (len(surfaces), count))
    values = values * random.normal(1, 0.02, values.shape) + random.normal(0, 5e-4, values.shape)
    values = values.clip(0)
    if is_picture:
        values = np.round(255 * (2 * values) ** (1 / 2.2)) / 255
    return {name: np.float32(values[FIVE.index(name)]) for name in names}


def shares_of_plants(bands, is_picture=False):
    levels = levels_for(bands, is_picture)
    split = PlantSplit.of_scene(levels, {name: band.ravel() for name, band in bands.items()})
    return np.nanmean(split.plants(bands), axis=1)


@pytest.mark.parametrize("camera", CAMERAS)
def test_neither_plants_nor_soil_are_invented(camera):
    names, is_picture = CAMERAS[camera]
    wrong = {}
    for scene, (soils, crops) in SCENES.items():
        bands = seen(soils + crops, names, is_picture, count=60_000 // len(soils + crops))
        shares = shares_of_plants(bands, is_picture)
        errors = np.abs(shares - np.repeat([0, 1], [len(soils), len(crops)]))
        if not errors.max() < 0.03:
            wrong[scene] = errors.max().round(3), errors.argmax()
    assert not wrong


def test_an_uncalibrated_camera_with_a_low_ndvi():
    gains = np.array([1, 1, 1, 0.4, 0.16])
    bands = seen([LOAM * gains, LUSH * gains], FIVE, False, 5000)
    assert shares_of_plants(bands) == pytest.approx([0, 1], abs=0.01)


def test_noise_in_deep_shade_is_no_plant_and_no_soil():
    for surface, cover in ((LOAM, 0), (LUSH, 1)):
        bands = seen([surface, surface, surface, 0.005 * surface], FIVE, False, 5000)
        assert (
            shares_of_plants({name: band.reshape(1, -1) for name, band in bands.items()}) == cover
        )


def test_blue_shade_in_a_picture_makes_no_soil_of_grass_and_no_plants_of_soil():
    grass = [(130, 170, 110), (130, 170, 110), (64, 81, 86)]
    soil = [(190, 160, 130), (190, 160, 130), (72, 74, 88)]
    colours = np.float32([grass, soil]).repeat(100, axis=1) / 255
    bands = dict(zip(("red", "green", "blue"), np.moveaxis(colours, 2, 0), strict=True))
    assert shares_of_plants(bands, is_picture=True).tolist() == [1, 0]


@pytest.fixture
def measure(tmp_path):
    """Rows of a crop fill none, a quarter and all of three plots of 20 by 40 m."""
    is_plant = np.zeros((40, 60), bool)
    is_plant[::4, 20:40] = True
    is_plant[:, 40:] = True
    values = np.where(is_plant, LUSH[:, None, None], DARK_SOIL[:, None, None])
    values *= np.random.default_rng(0).normal(1, 0.02, values.shape)
    image = write_raster(tmp_path / "a.tif", np.float32(values), FIVE)
    plots = [plot(left, 0, left + 20, 40) for left in (0, 20, 40)]

    def table(name="t", shapes=plots, stack=None, **options):
        parcels = write_vector(tmp_path / "p.gpkg", shapes)
        path = tmp_path / f"{name}.parquet"
        chosen = FeatureOptions(**options)
        features(image, path, chosen, parcels=parcels, stack=stack, overwrite=True)
        return pd.read_parquet(path)

    return table


def test_cover_is_the_share_of_plants_whatever_the_tiles_and_parcels(measure):
    assert measure()["cover"].tolist() == [0, 0.25, 1]
    assert measure(tile_px=17, only="cover")["cover"].tolist() == [0, 0.25, 1]
    assert measure(shapes=[plot(20, 0, 40, 40)])["cover"].tolist() == [0.25]


def test_the_stack_shows_the_plants_if_asked_by_name(measure, tmp_path):
    measure(only="cover", stack=tmp_path / "s.tif")
    assert read_raster(tmp_path / "s.tif")[:5, 30].tolist() == [1, 0, 0, 0, 1]
    assert "cover" not in measure(only="paper")


def test_plants_only_leaves_the_soil_out_of_the_indices_alone(measure):
    usual = measure()
    plants = measure(plants_only=True)
    assert plants["ndvi"].tolist() == pytest.approx([np.nan, 0.887, 0.887], abs=2e-3, nan_ok=True)
    assert plants["ndvi_sd"][1] < 0.01 < usual["ndvi_sd"][1]
    pd.testing.assert_frame_equal(plants[["cover", "nir_con"]], usual[["cover", "nir_con"]])
    assert measure(shapes=[plot(0, 0, 20, 40)], plants_only=True, only="ndvi")["ndvi"].isna().all()


def test_like_copies_how_plants_are_found_and_unlike_tables_do_not_mix(measure, tmp_path):
    first = measure("first", plants_only=True, plant_threshold=0.2)
    assert first["cover"].tolist() == [1, 1, 1]
    pd.testing.assert_frame_equal(measure(like=tmp_path / "first.parquet"), first)
    measure("usual")
    with pytest.raises(InputError, match="--plants-only"):
        load_dataset([tmp_path / "first.parquet", tmp_path / "usual.parquet"])


def test_cover_is_classified_by_only_where_the_indices_do_not_show_the_soil(measure, tmp_path):
    for options, is_used in (({}, False), ({"plants_only": True}, True), ({"only": "cover"}, True)):
        measure(**options)
        dataset = load_dataset([tmp_path / "t.parquet"])
        assert ("cover" in dataset.features) == is_used
        assert "cover" not in dataset.parcels


def test_cover_tells_a_bare_field_where_the_indices_are_of_plants_only(measure, tmp_path):
    measure(plants_only=True)
    flights = load_dataset([tmp_path / "t.parquet"]).flights
    assert Growth.of(flights).is_bare.tolist() == [[True, False, False]]


def test_an_attribute_called_cover_in_an_older_table_is_no_feature(tmp_path):
    table = pd.DataFrame(
        {"parcel_id": [1, 2], "cover": ["film", "none"], "area_m2": 9, "ndvi": 0.5}
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    dataset = load_dataset([tmp_path / "t.csv"])
    assert list(dataset.features) == ["ndvi"]
    assert dataset.parcels["cover"].tolist() == ["film", "none"]


def test_bands_that_cannot_show_plants_give_no_cover(tmp_path):
    image = write_raster(tmp_path / "nir.tif", np.full((9, 9), 0.3, np.float32))
    parcels = write_vector(tmp_path / "p.gpkg", [plot(0, 0, 5, 5)])
    assert "cover" not in features(image, tmp_path / "a.csv", parcels=parcels).features
    with pytest.raises(InputError, match="cannot tell plants from soil"):
        features(image, tmp_path / "b.csv", FeatureOptions(plants_only=True), parcels=parcels)


@pytest.mark.parametrize("flight", ["EX_7_", "EX_11_"])
def test_cover_follows_fieldimager_on_the_wheat_trial(data, tmp_path, flight):
    trial = data / "wheat-trial"
    image = open_image(next(trial.glob(f"5band/{flight}*")), bands=FIVE)
    options = FeatureOptions(only=("cover",))
    features(image, tmp_path / "t.csv", options, parcels=trial / "plots.shp", date="2021-07-01")
    reference = pd.read_csv(trial / "fieldimager.csv")
    reference = reference[reference["Date"].str.startswith(flight)]
    both = pd.read_csv(tmp_path / "t.csv").merge(reference, on="PLOT")
    assert both["cover"].corr(both["Canopy"]) > 0.7
    assert both["cover"].mean() == pytest.approx(both["Canopy"].mean(), abs=0.05)
