"""Parcels against a scene's label image, pooled over the scenes of a site."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
from PIL import Image

from uavcrop.geo.grid import Grid
from uavcrop.geo.polygons import burn

MIN_OBJECT_PX = 256  # smaller objects are not judged, on either side
UNSURE = 255  # land of this label is left out


@dataclass(frozen=True)
class SiteScores:
    """A parcel matches a field when their IoU is above one half."""

    f1: float
    """Parcels that lie mostly outside the fields count neither way."""
    strict_f1: float
    """They count as errors."""
    coverage: float
    """The share of the fields' land that lies in a parcel."""
    mean_iou: float
    """Of the matches."""
    vertices: float
    """Their median."""
    wrong_in_worst_fifth: int
    """How many of the parcels that match no field are in the fifth of lowest `quality`."""
    wrong: int


def site_scores(parcels_by_image: dict[Path, Path]) -> SiteScores:
    """The scores of the files of parcels in `parcels_by_image`."""
    compared = [_compared(image, parcels) for image, parcels in parcels_by_image.items()]
    parcels = pd.concat([table for table, _ in compared])
    field_px = np.concatenate([areas for _, areas in compared])
    fields = (field_px >= MIN_OBJECT_PX).sum()

    judged = parcels.query("known_px >= @MIN_OBJECT_PX and known_px > unsure_px")
    on_fields = judged.query("2 * field_px >= known_px")
    matches = on_fields.query("iou > 0.5")
    is_wrong = judged.sort_values("quality", kind="stable")["iou"].to_numpy() <= 0.5
    return SiteScores(
        f1=2 * len(matches) / (len(on_fields) + fields),
        strict_f1=2 * len(matches) / (len(judged) + fields),
        coverage=parcels["field_px"].sum() / field_px.sum(),
        mean_iou=matches["iou"].mean(),
        vertices=matches["vertices"].median(),
        wrong_in_worst_fifth=int(is_wrong[: round(len(judged) / 5)].sum()),
        wrong=int(is_wrong.sum()),
    )


def _compared(image: Path, parcels_file: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each parcel, and the size of each field in pixels."""
    with rasterio.open(image) as file:
        grid = Grid(file.crs, file.transform, file.height, file.width)
    parcels = gpd.read_file(parcels_file).to_crs(grid.crs)
    truth = np.asarray(Image.open(image.parents[1] / "parcels" / f"{image.stem}.png"))
    shared = np.zeros((len(parcels) + 1, UNSURE + 1))
    np.add.at(shared, (burn(parcels.geometry.to_numpy(), grid), truth), 1)

    field_px = shared[:, 1:UNSURE].sum(axis=0)
    known_px = shared[1:, :UNSURE].sum(axis=1)
    in_fields = shared[1:, 1:UNSURE]
    ious = in_fields / (known_px[:, None] + field_px - in_fields).clip(min=1)
    columns = {
        "known_px": known_px,
        "unsure_px": shared[1:, UNSURE],
        "field_px": in_fields.sum(axis=1),
        "iou": (ious * (field_px >= MIN_OBJECT_PX)).max(axis=1),
        "vertices": parcels.count_coordinates() - 1,
        "quality": parcels["quality"],
    }
    return pd.DataFrame(columns), field_px
