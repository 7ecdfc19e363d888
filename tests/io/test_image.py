import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import FIVE, plot, read_raster, reflectance, write_raster, write_vector
from uavcrop.io.imagery.image import open_image
from uavcrop.io.rasters.measures import THERMAL_UNITS, open_heights, open_thermal
from uavcrop.runtime.errors import InputError
from uavcrop.vocabulary.bands import band_in

SCENE = reflectance()
GAP = np.zeros(SCENE.shape[1:], bool)
GAP[:6, :9] = GAP[-2:, :3] = True
ALPHA = np.where(GAP, 0, 255)


def pix4dmapper(folder):
    for name, band in zip(("blue", "green", "red", "red edge", "nir"), SCENE, strict=True):
        path = folder / "4_index" / "reflectance" / f"red farm_transparent_reflectance_{name}.tif"
        write_raster(path, np.where(GAP, -10000, band))
        write_raster(path.parent / "tiles" / path.name.replace(".tif", "_1_1.tif"), band)
    write_raster(folder / "3_dsm_ortho" / "1_dsm" / "farm_dsm.tif", SCENE[0])
    return [folder]


def pix4dfields(folder):
    names = ("Blue", "Green", "Red", "Red edge", "NIR", "Alpha")
    write_raster(folder / "Orthomosaic.data.tif", np.float32([*SCENE, ALPHA / 255]), names)
    write_raster(folder / "Orthomosaic.rgb.tif", np.uint8(SCENE[:3] * 255))
    return [folder]


def terra(folder):
    for name, band in zip(("Blue", "Green", "Red", "RedEdge", "NIR"), SCENE, strict=True):
        write_raster(folder / "map" / f"result_{name}.tif", np.where(GAP, np.nan, band))
    write_raster(folder / "map" / "result.tif", np.uint8(SCENE[:4] * 255), cell=0.5)
    return [folder]


def metashape(folder):
    bands = np.uint16([*SCENE[:2], SCENE[1], *SCENE[2:]] * np.array(32768))
    write_raster(folder / "ortho.tif", np.concatenate([bands, np.uint16(ALPHA[None] * 257)]))
    return [folder, "--bands", "Blue, green, pan, red, red edge, NIR", "--scale", 32768]


def opendronemap(folder):
    names = ("Red", "Green", "Blue", "NIR", "Rededge", None)
    write_raster(
        folder / "odm_orthophoto" / "odm_orthophoto.tif",
        np.float32([*SCENE[[2, 1, 0, 4, 3]], ALPHA]),
        names,
    )
    write_raster(folder / "odm_dem" / "dsm.tif", SCENE[0])
    return [folder]


def black_borders(folder):
    for name, band in zip(FIVE, SCENE, strict=True):
        write_raster(folder / f"{name}.tif", np.uint16(band * 1024 * ~GAP))
    return [folder, "--scale", 1024]


def camera_order(folder):
    return [
        write_raster(folder / "a.tif", np.where(GAP, np.nan, SCENE[[0, 1, 2, 4, 3]])),
        "--sensor",
        "RedEdge MX",
    ]


def scale_tag(folder):
    names = ("475 nm", "560 nm", "668 nm", "717 nm", "842 nm")
    return [
        write_raster(
            folder / "a.tif", np.uint16(SCENE * 1024 * ~GAP), names, scales=[1 / 1024] * 5, nodata=0
        )
    ]


@pytest.mark.parametrize(
    "export",
    [
        pix4dmapper,
        pix4dfields,
        terra,
        metashape,
        opendronemap,
        black_borders,
        camera_order,
        scale_tag,
    ],
)
def test_every_export_gives_the_same_features(cli, tmp_path, export):
    parcels = write_vector(tmp_path / "p.gpkg", [plot(0, 0, 20, 20), plot(20, 10, 48, 40)])
    clean = write_raster(tmp_path / "clean.tif", np.where(GAP, np.nan, SCENE), FIVE)
    cli("features", clean, "--parcels", parcels, "-o", tmp_path / "clean.parquet")
    cli(
        "features",
        *export(tmp_path / "导出 folder"),
        "--parcels",
        parcels,
        "-o",
        tmp_path / "t.parquet",
    )
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(tmp_path / name) for name in ("t.parquet", "clean.parquet"))
    )


@pytest.mark.parametrize(
    ("text", "band"),
    [
        ("site_red edge", "rededge"),
        ("RedEdge", "rededge"),
        ("red_farm_nir", "nir"),
        ("Band 3 (660nm)", "red"),
        ("predict", None),
        ("红边", "rededge"),
    ],
)
def test_band_names(text, band):
    assert band_in(text) == band


@pytest.mark.parametrize(
    ("values", "names", "option"),
    [
        (SCENE, None, "--bands"),
        (np.uint16(SCENE * 10000), FIVE, "--scale"),
        (SCENE / 1000, FIVE, "--scale"),
        (np.uint8(SCENE * 255), FIVE, "--scale"),
    ],
)
def test_ambiguous_imagery_names_the_option(cli, tmp_path, values, names, option):
    image = write_raster(tmp_path / "a.tif", values, names)
    assert option in cli.refuses("features", image, "--stack", tmp_path / "s.tif")
    assert option in cli("info", image)["inputs"][0]["needs"][0]


def test_a_wrong_scale_is_refused(cli, tmp_path):
    image = write_raster(tmp_path / "a.tif", np.uint16(SCENE * 10000), FIVE)
    assert "Check --scale" in cli.refuses(
        "features", image, "--scale", 255, "--stack", tmp_path / "s.tif"
    )


def test_colour_tags_do_not_name_a_multispectral_file(tmp_path):
    with pytest.raises(InputError, match="--bands"):
        open_image(write_raster(tmp_path / "a.tif", np.uint16(SCENE * 1000), photometric="RGB"))


@given(st.sampled_from(list(THERMAL_UNITS)), st.floats(-10, 55))
def test_thermal_units_convert_to_celsius(tmp_path_factory, unit, celsius):
    gain, offset = THERMAL_UNITS[unit]
    path = write_raster(
        tmp_path_factory.mktemp("t") / "t.tif",
        np.full((4, 4), (celsius - offset) / gain, np.float32),
    )
    thermal = open_thermal(path, None if "kelvin" in unit or unit == "celsius" else unit)
    assert thermal.read(thermal.raster.grid) == pytest.approx(celsius, abs=1e-3)


def test_tenths_of_a_degree_are_not_taken_for_kelvin(tmp_path):
    with pytest.raises(InputError, match="--thermal-unit"):
        open_thermal(
            write_raster(tmp_path / "t.tif", np.arange(250, 350, dtype=np.uint16).reshape(10, 10))
        )


def test_a_colour_rendering_holds_no_temperatures(tmp_path):
    with pytest.raises(InputError, match="colour rendering"):
        open_thermal(write_raster(tmp_path / "t.tif", np.uint8(SCENE[:3] * 255)))


def test_heights_on_a_grid_in_feet_need_their_unit(tmp_path):
    path = write_raster(tmp_path / "h.tif", np.full((4, 4), 10, np.float32), crs="EPSG:2992")
    with pytest.raises(InputError, match="--z-unit"):
        open_heights(path)
    heights = open_heights(path, "ft")
    assert heights.read(heights.raster.grid) == pytest.approx(3.048)


def test_public_rasters(cli, data, tmp_path):
    folder = data / "raster-formats"
    image = folder / "test_multispectral.tif"
    assert "--bands" in cli.refuses("features", image, "--stack", tmp_path / "s.tif")
    cli(
        "features",
        image,
        "--bands",
        "blue,green,red,nir,rededge",
        "--scale",
        65535,
        "--only",
        "ndvi",
        "--stack",
        tmp_path / "s.tif",
    )
    np.testing.assert_allclose(
        read_raster(tmp_path / "s.tif"), read_raster(folder / "ndvi_validation.tif"), atol=1e-5
    )
    assert open_thermal(folder / "ExampleImage_Trad_am.tif").unit == "kelvin"
    assert open_thermal(data / "flanders-season" / "l8_thermal_20190618.tif").unit == "kelvin"
    assert cli("info", folder / "orthophoto.tif")["inputs"][0]["values"] == "8-bit colour"
