"""Small inputs with known answers."""

import geopandas as gpd
import laspy
import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine
from pyproj import CRS

UTM = "EPSG:32648"
WEST, NORTH = 500_000.0, 4_000_100.0
FIVE = ("blue", "green", "red", "rededge", "nir")


def transform(cell=1.0):
    return Affine(cell, 0, WEST, 0, -cell, NORTH)


def write_raster(path, values, names=None, cell=1.0, *, scales=None, **profile):
    values = np.asarray(values)
    values = values.reshape(-1, *values.shape[-2:])
    path.parent.mkdir(parents=True, exist_ok=True)
    count, height, width = values.shape
    profile = {"crs": UTM, "transform": transform(cell), "driver": "GTiff", **profile}
    with rasterio.open(
        path, "w", count=count, height=height, width=width, dtype=values.dtype, **profile
    ) as file:
        file.write(values)
        if names:
            file.descriptions = names
        if scales:
            file.scales = scales
    return path


def read_raster(path, band=1):
    with rasterio.open(path) as file:
        return file.read(band)


def plot(left, top, right, bottom):
    """A rectangle in metres from the rasters' north-west corner."""
    return shapely.box(WEST + left, NORTH - bottom, WEST + right, NORTH - top)


def write_vector(path, shapes, crs=UTM, **columns):
    gpd.GeoDataFrame(columns, geometry=list(shapes), crs=UTM).to_crs(crs).to_file(path)
    return path


def reflectance(rows=40, cols=48, seed=0):
    """Five bands in steps of 1/1024, which every vendor's number format holds exactly."""
    random = np.random.default_rng(seed)
    levels = np.array([40, 90, 60, 220, 420])[:, None, None] + random.integers(
        0, 60, (5, rows, cols)
    )
    return (levels / 1024).astype(np.float32)


def write_cloud(path, x, y, z, classes=None, crs=UTM, scale=0.001, origin=(WEST, NORTH - 100)):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = np.array([scale, scale, 0.001]), np.array([*origin, 0])
    if crs:
        header.add_crs(CRS(crs))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = x + origin[0], y + origin[1], z
    cloud.intensity = np.arange(len(x)) % 60_000
    if classes is not None:
        cloud.classification = classes
    path.parent.mkdir(parents=True, exist_ok=True)
    cloud.write(path)
    return path


def slope(x, y):
    return 1300 + 0.15 * x + 0.08 * y


def terraces(x, y):
    return 1300 + 1.2 * np.floor((x + 0.2 * y) / 13) + 0.02 * y


def hills(x, y):
    return 1300 + 0.02 * x + 0.8 * np.sin(x / 6) * np.cos(y / 8)


def crop_field(height, ground=slope, *, noise=0.02, gaps=0.2, density=300, seed=0):
    """Points over 40×30 m, with a crop from 8 to 32 m east and 8 to 22 m north."""
    random = np.random.default_rng(seed)
    count = int(density * 1200)
    x, y = random.uniform(0, 40, count), random.uniform(0, 30, count)
    leaf = (abs(x - 20) < 12) & (abs(y - 15) < 7) & (random.random(count) >= gaps)
    z = ground(x, y) + leaf * height * (1 - 0.4 * random.random(count) ** 2)
    return x, y, z + random.normal(0, noise, count)


def in_field(path, bare=False):
    """A raster's values well inside the crop of `crop_field`, or on the bare strip south of it."""
    with rasterio.open(path) as file:
        south, north = (0.5, 6) if bare else (10, 20)
        return file.read(
            1, window=file.window(WEST + 10, NORTH - 100 + south, WEST + 30, NORTH - 100 + north)
        )


def crop_table(per_crop=12, crops=("maize", "millet", "wheat"), noise=0.15, seed=0):
    """Square parcels whose `ndvi` and `nir_mean` tell the crops apart; the rest is noise."""
    random = np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(crops)), per_crop)
    columns = {"parcel_id": np.arange(len(codes)) + 1, "area_m2": 100.0}
    columns |= {name: codes + random.normal(0, noise, len(codes)) for name in ("ndvi", "nir_mean")}
    columns |= {
        f"red_{name}": random.normal(size=len(codes)) for name in ("mean", "var", "hom", "con")
    }
    shapes = [
        plot(12 * (n % 10), 12 * (n // 10), 12 * (n % 10) + 10, 12 * (n // 10) + 10)
        for n in range(len(codes))
    ]
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=UTM), np.array(crops, object)[codes]


def sample_sheet(parcels, crops):
    points = parcels.centroid.to_crs(4326)
    return pd.DataFrame(
        {"longitude": points.x.round(7), "latitude": points.y.round(7), "crop": crops}
    )
