"""`segment-train`: tune the boundary network on parcels that the user has corrected."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import shapely

from uavcrop.geo.grid import Grid, Window, require_one_site
from uavcrop.geo.overlapping import tiles_with_cores
from uavcrop.geo.polygons import burn
from uavcrop.io.imagery.image import ImageSource, open_image
from uavcrop.io.imagery.picture import Picture
from uavcrop.io.paths import PathLike, as_path
from uavcrop.io.provenance import record
from uavcrop.io.staging import staged
from uavcrop.io.tables.parcels import read_parcels
from uavcrop.learning.checkpoints import FILE_NAME, file_of, save_checkpoint
from uavcrop.learning.loop import Trainer
from uavcrop.learning.options import Recipe
from uavcrop.parcels.boundaries.evidence import shrinkage
from uavcrop.parcels.boundaries.examples import (
    NO_DATA,
    UNSURE,
    Examples,
    LabelledScene,
    ViewOptions,
)
from uavcrop.parcels.boundaries.fit import FindFields
from uavcrop.parcels.boundaries.network import SHIPPED, from_checkpoint
from uavcrop.parcels.job import Job
from uavcrop.parcels.options import SegmentOptions, TeachingOptions
from uavcrop.runtime.devices import out_of_memory_as_error, pick_device
from uavcrop.runtime.errors import require
from uavcrop.runtime.progress import Progress, silent

# Judgements. Small views keep a step short on a laptop, and the made-up land keeps the network
# from forgetting what the user's parcels do not show.
VIEWS = ViewOptions(view_px=192, zoom_range=2, made_up_share=0.15, altered_share=0.1)
BATCH_SIZE = 8
WARMUP_STEPS = 10
SAVE_EVERY = 50
RIM_PX = 7  # land this near to a parcel is taken for no field, unless another parcel covers it
MARGIN_PX = 16  # of unknown land, which the network sees around the known
MIN_PARCELS = 3
SCENE_PX = 1024


@dataclass(frozen=True)
class TeachingResult:
    """What `segment_train` wrote."""

    path: Path
    """The checkpoint's folder, for `SegmentOptions.network`."""
    parcels: int
    """How many parcels lie on the image, and were learnt from."""


def segment_train(
    image: ImageSource,
    parcels: PathLike,
    output: PathLike,
    options: TeachingOptions = TeachingOptions(),
    *,
    encoding: str | None = None,
    layer: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> TeachingResult:
    """Teach the boundary network where the parcels of a site end. The same call resumes a run.

    Args:
        image: The orthomosaic.
        parcels: A vector file of right parcels. Land that is far from all of them is left out.
        output: The folder for the checkpoint.
        options: Where to start from, and how long to learn.
        encoding: The encoding of the text in `parcels`.
        layer: Its layer, if it has several.
        overwrite: Whether to replace a checkpoint, or another job's unfinished run.
        progress: Who hears of the progress.
    """
    image = open_image(image)
    parcels = as_path(parcels)
    output = Path(output)
    job = Job.plan(image, (), SegmentOptions("fast", res_m=options.res_m))
    grid = job.grid.coarser(shrinkage(job.grid.pixel_m, job.enlargement))
    shapes = _parcels_on(grid, read_parcels(parcels, encoding, layer).geometry)
    require_one_site(len(shapes), parcels, image)
    require(
        len(shapes) >= MIN_PARCELS,
        f"Only {len(shapes)} of the parcels in {parcels} lie on {image}. "
        f"Give at least {MIN_PARCELS}, and best some dozens that border on one another.",
    )

    recipe = Recipe(
        steps=options.steps,
        batch_size=BATCH_SIZE,
        learning_rate=options.learning_rate,
        warmup_steps=WARMUP_STEPS,
        validate_every=SAVE_EVERY,
        cached_views=0,
        seed=options.seed,
    )
    start = file_of(options.start or SHIPPED)
    target = output / FILE_NAME
    inputs = [*image.paths, parcels, start]
    training = record("segment-train", inputs, options=options)
    trainer = Trainer(recipe, pick_device(options.device), output, progress)
    with ExitStack() as stack:
        if trainer.is_main:
            staging = stack.enter_context(staged([target], inputs, overwrite=overwrite))
        network = from_checkpoint(start)
        scenes = _labelled_scenes(job.picture, grid, shapes)
        require(scenes, f"The parcels in {parcels} lie where {image} has no data.")
        examples = Examples(scenes, VIEWS, options.seed)
        trainer.begin(training, overwrite=overwrite)
        with out_of_memory_as_error(trainer.device):
            trainer.fit(network, examples, FindFields(examples))
        if trainer.is_main:
            save_checkpoint(network.half(), staging[target], network.config, training)
    trainer.finish()
    return TeachingResult(output, len(shapes))


def _parcels_on(grid: Grid, shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    shapes = shapes.to_crs(grid.crs)
    return shapes[shapes.intersects(shapely.box(*grid.bounds))]


def _labelled_scenes(picture: Picture, grid: Grid, shapes: gpd.GeoSeries) -> list[LabelledScene]:
    """The squares of the image that hold a parcel."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * RIM_PX + 1, 2 * RIM_PX + 1))
    scenes = []
    for tile in tiles_with_cores(grid.window, SCENE_PX, min_overlap_px=VIEWS.view_px):
        square = grid.part(tile.window)
        nearby = shapes.iloc[np.sort(shapes.sindex.query(shapely.box(*square.bounds)))]
        if nearby.empty:
            continue
        numbers = burn(nearby.to_numpy(), square)
        rgb, has_data = picture.read(square)
        is_known = has_data & cv2.dilate((numbers > 0).view(np.uint8), disc).view(bool)
        if not (is_known & (numbers > 0)).any():
            continue
        fields = np.select([is_known, has_data], [numbers, UNSURE], NO_DATA).astype(np.int32)
        # Views are placed anywhere on a scene, so it is cut to what is known.
        col, row, width, height = cv2.boundingRect(is_known.view(np.uint8))
        known = Window(row, col, height, width).padded(MARGIN_PX).intersection(square.window).slices
        scenes.append(LabelledScene(rgb[known], fields[known], weight=float(is_known.sum())))
    return scenes
