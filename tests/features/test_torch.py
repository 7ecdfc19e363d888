import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from tests.builders import FIVE, plot, read_raster, reflectance, write_raster, write_vector
from uavcrop.features import on_gpu, pixels, torch_pixels, torch_texture
from uavcrop.features.extract import features
from uavcrop.features.options import FeatureOptions
from uavcrop.features.pixels import Recipe
from uavcrop.runtime.errors import SetupError
from uavcrop.vocabulary.indices import FORMULAS

CPU = torch.device("cpu")
RANGES = {"red": (0.0, 0.4), "nir": (-0.1, 0.8)}


def gappy_bands():
    random = np.random.default_rng(0)
    values = random.uniform(-0.05, 0.9, (5, 19, 23)).astype(np.float32)
    values[:, :6, :7] = 0.25
    values[:, random.random(values.shape[1:]) < 0.15] = np.nan
    return dict(zip(FIVE, values, strict=True)) | {"swir1": values[0]}


@pytest.mark.parametrize(
    ("levels", "window", "shift", "squared"),
    [
        (64, (3, 3), (1, 1), True),
        (4, (5, 7), (-2, 1), False),
        (3, (11, 9), (0, -3), True),
        (256, (63, 63), (1, 0), True),
        (2, (1, 1), (0, 0), True),
    ],
)
def test_torch_equals_the_kernels(monkeypatch, levels, window, shift, squared):
    monkeypatch.setattr(torch_texture, "PAIRS_AT_ONCE", 2000)
    recipe = Recipe(tuple(FORMULAS), RANGES, levels, window, shift, squared)
    expected = pixels.pixel_features(gappy_bands(), recipe)
    found = torch_pixels.pixel_features(gappy_bands(), recipe, CPU)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("plants_only", [False, True])
def test_the_gpu_path_gives_the_same_table_and_stack(monkeypatch, tmp_path, plants_only):
    monkeypatch.setattr(on_gpu, "gpu_for", lambda name: CPU)
    values = reflectance()
    values[4, ::3] *= 0.2
    values[:, 5:9, 5:9] = np.nan
    image = write_raster(tmp_path / "a.tif", values, FIVE)
    parcels = write_vector(tmp_path / "p.gpkg", [plot(0, 0, 30, 20), plot(9, 9, 48, 22)])

    def measured(device, tile_px):
        options = FeatureOptions(tile_px=tile_px, plants_only=plants_only, device=device)
        stack = tmp_path / "s.tif"
        features(
            image, tmp_path / "t.parquet", options, parcels=parcels, stack=stack, overwrite=True
        )
        table = pd.read_parquet(tmp_path / "t.parquet").drop(columns="geometry")
        return table, read_raster(stack, None)

    expected_table, expected_stack = measured("cpu", None)
    table, stack = measured("cuda", 29)
    pd.testing.assert_frame_equal(table, expected_table, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(stack, expected_stack, rtol=1e-5, atol=1e-6)


class TypesSeen(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.types = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.types.add(getattr(result, "dtype", None))
        return result


@pytest.mark.parametrize("name", ["cuda", "mps"])
@pytest.mark.parametrize("window", [(3, 3), (9, 9)])
def test_every_tensor_stays_on_the_device_and_none_is_float64(name, window):
    recipe = Recipe(tuple(FORMULAS), {"nir": (0.0, 0.8)}, window=window)
    bands = pixels.with_empty_halo(gappy_bands(), recipe.halo)
    left_out = np.zeros((19, 23), bool)
    rows = np.arange(3)
    with FakeTensorMode(allow_non_fake_inputs=True), TypesSeen() as seen:
        groups = list(torch_pixels.tile_features(bands, recipe, torch.device(name, 0), left_out))
        sums = [torch_pixels.run_sums(values, rows, rows, rows + 5) for _, values in groups]
    assert {values.device.type for values in sums} == {name}
    assert sum(len(values) for values in sums) == recipe.count
    assert torch.float32 in seen.types and torch.float64 not in seen.types


def test_a_missing_gpu_is_named_and_auto_does_without(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    image = write_raster(tmp_path / "a.tif", reflectance(), FIVE)
    with pytest.raises(SetupError, match="--device cpu"):
        features(image, None, FeatureOptions(device="cuda"), stack=tmp_path / "s.tif")
    assert not (tmp_path / "s.tif").exists()
    assert on_gpu.gpu_for("auto") is None


def test_the_kernels_import_no_gdal_and_the_command_no_torch():
    program = """
import sys, uavcrop.features.pixels
print(*{"rasterio", "shapely", "geopandas", "pyproj"} & set(sys.modules))
import uavcrop.features.extract
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["False"]
