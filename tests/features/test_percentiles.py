import numpy as np
import pandas as pd
import pytest

from tests.builders import FIVE, plot, reflectance, write_raster, write_vector
from uavcrop.features.extract import features
from uavcrop.features.options import FeatureOptions
from uavcrop.runtime.runner import Runner

RANDOM = np.random.default_rng(0)
SHAPE = 80, 96
HEIGHTS = RANDOM.gamma(2, 0.3, SHAPE) - 0.05
LAYERS = {
    "crop": (HEIGHTS, 0.002),
    "strays": (np.where(RANDOM.random(SHAPE) < 0.02, RANDOM.normal(0, 900, SHAPE), HEIGHTS), 0.002),
    "trees": (np.where(RANDOM.random(SHAPE) < 0.3, 30 + HEIGHTS, HEIGHTS), 0.004),
    "elevation": (4321 + HEIGHTS, 0.0045),
    "kelvin": (300 + HEIGHTS, 0.004),
    "share": (RANDOM.random(SHAPE), 5e-4),
    "tiny": (RANDOM.random(SHAPE) * 1e-6, 5e-10),
    "counts": (RANDOM.integers(29_000, 65_000, SHAPE), 0.01),
    "gappy": (np.where(RANDOM.random(SHAPE) < 0.5, np.nan, -HEIGHTS), 0.002),
}


def measured(folder, shapes, layers, cell, image_cell=1.0, tile_px=None, workers=1):
    image = write_raster(folder / "a.tif", reflectance(), FIVE, image_cell)
    extras = {
        name: write_raster(folder / f"{name}.tif", np.float32(values), cell=cell)
        for name, values in layers.items()
    }
    features(
        image,
        folder / "t.parquet",
        FeatureOptions(only=("ndvi",), tile_px=tile_px),
        parcels=write_vector(folder / "p.gpkg", shapes),
        extras=extras,
        overwrite=True,
        runner=Runner(workers),
    )
    return pd.read_parquet(folder / "t.parquet").filter(regex="_p[59]0")


def test_percentiles_are_those_of_the_rasters_own_cells_on_any_scale(tmp_path):
    shapes = [plot(1, 2, 45, 38), plot(10, 10, 12, 11), plot(100, 0, 110, 10)]
    layers = {name: values for name, (values, _) in LAYERS.items()}
    table = measured(tmp_path, shapes, layers, cell=0.5)
    for name, (values, within) in LAYERS.items():
        found = table[[f"extra_{name}_p50", f"extra_{name}_p90"]].to_numpy()
        parts = values[4:76, 2:90], values[20:22, 20:24]
        expected = [np.nanpercentile(part, [50, 90]) for part in parts]
        np.testing.assert_allclose(found[:2], expected, rtol=0, atol=within, err_msg=name)
    assert table.iloc[2].isna().all()


def test_tiles_and_workers_change_no_percentile(tmp_path):
    shapes = [plot(1, 2, 45, 38), plot(5, 5, 30, 30).buffer(3)]
    whole = measured(tmp_path, shapes, {"height": HEIGHTS}, cell=0.5)
    tiled = measured(tmp_path, shapes, {"height": HEIGHTS}, cell=0.5, tile_px=23, workers=3)
    pd.testing.assert_frame_equal(tiled, whole, check_exact=True)


def test_large_cells_count_by_the_part_that_a_plot_holds(tmp_path):
    mostly_first = plot(0.5, 0, 2.5, 2)
    table = measured(tmp_path, [mostly_first], {"heat": [[20, 30]]}, cell=2, image_cell=0.1)
    assert table.iloc[0].tolist() == pytest.approx([20, 30])


def test_a_rim_of_heights_is_not_its_fields_height(tmp_path):
    heights = np.ones(SHAPE)
    heights[4:76, 4:44] = np.nan  # a field whose ground is unknown
    heights[:, 48::3] = heights[:, 49::3] = np.nan  # rows of plants, with the soil masked
    shapes = [plot(0, 0, 24, 40), plot(24, 0, 48, 40)]
    table = measured(tmp_path, shapes, {"height": heights, "heat": heights}, cell=0.5)
    np.testing.assert_allclose(table["extra_height_p90"], [np.nan, 1], atol=0.005)
    np.testing.assert_allclose(table["extra_heat_p90"], [1, 1], atol=0.005)
