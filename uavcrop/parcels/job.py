"""What is fixed for a whole scene before its tiles are worked on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from uavcrop.geo.grid import Grid, require_one_site
from uavcrop.io.imagery.image import Image, ImageSource, open_image
from uavcrop.io.imagery.picture import Picture
from uavcrop.parcels.areas import Area
from uavcrop.parcels.options import TILE_PX, SegmentOptions
from uavcrop.parcels.protocol import Memory
from uavcrop.parcels.segmenters import segmenter_for
from uavcrop.runtime.errors import require
from uavcrop.runtime.limits import COARSEN

FIELD_RES_M = 0.25  # a 5 m plot is 20 pixels wide, and a tile spans 256 m
FINEST_RES_M = 0.1  # finer than this, SAM outlines plants

# These were chosen by trial on the NAIP training scenes, apart from the last.
MAX_ENLARGEMENT = 8
MAX_SHRINKAGE = 1.25  # a scene this little larger than a tile is shrunk to one, and has no seams
MIN_AREA_PX = 500  # working pixels: about 30 of the cells that SAM draws on
MIN_AREA_NATIVE_PX = 6  # the image's own pixels, for a coarse image that is enlarged
DRONE_MIN_AREA_M2 = 20.0  # a judgement, which keeps the plots of a field trial


@dataclass(frozen=True)
class Job:
    """A scene to outline. It holds no open file, so it can travel to a worker."""

    image: Image
    """The orthomosaic."""
    picture: Picture
    """How the segmenter sees it."""
    areas: tuple[Area, ...]
    """Parcels are wanted only on land that lies in all of these."""
    grid: Grid
    """The working grid: north up, with square pixels in metres."""
    options: SegmentOptions
    """The settings."""
    memory: Memory | None = None
    """What the segmenter keeps between the trials of a sweep."""
    other_dates: tuple[Picture, ...] = ()
    """Further flights, whose boundaries count too."""
    copies: Path | None = None
    """The folder of the working copies that the pictures and the areas are read from, if any."""

    @classmethod
    def plan(
        cls,
        image: Image,
        areas: Sequence[Area],
        options: SegmentOptions,
        also: Sequence[Image] = (),
    ) -> Job:
        """Choose the working grid and the stretch.

        Args:
            image: The orthomosaic.
            areas: Those that limit the work, such as its farmland.
            options: The settings.
            also: The orthomosaics of other dates.
        """
        segmenter = segmenter_for(options)
        res_m = options.res_m or working_resolution(
            image.grid, fill_a_tile=segmenter.enlarges_small_scenes
        )
        grid = image.grid.in_metres(res_m)
        grid.check_size(f"{image}, at {grid.pixel_m:.3g} m,", "working pixels", COARSEN)
        bands = image.names if segmenter.reads_all_bands else None
        weights = Path(options.sam_model)
        if weights.exists():  # it is text, so the runner does not know it for a path
            options = replace(options, model=str(weights.absolute()))
        other_dates = tuple(Picture.stretched(other) for other in also)
        picture = Picture.stretched(image, bands)
        return cls(image, picture, tuple(areas), grid, options, other_dates=other_dates)

    @property
    def enlargement(self) -> float:
        """How many working pixels lie along one of the image's own."""
        return self.image.grid.pixel_m / self.grid.pixel_m

    @property
    def min_area_m2(self) -> float:
        """The area of the smallest parcel: the user's, or one that suits the resolution."""
        if self.options.min_area_m2 is not None:
            return self.options.min_area_m2
        by_resolution = MIN_AREA_PX * self.grid.pixel_m**2
        native_m = self.image.grid.pixel_m
        is_drone_imagery = native_m <= FIELD_RES_M
        if is_drone_imagery:
            return min(by_resolution, DRONE_MIN_AREA_M2)
        return max(by_resolution, MIN_AREA_NATIVE_PX * native_m**2)


def working_resolution(grid: Grid, *, fill_a_tile: bool = True) -> float:
    """The pixel size to work at, in metres. It is usually no finer than fields need.

    Args:
        grid: The image's grid.
        fill_a_tile: Whether a scene of about one tile or less is made to fill exactly one.
    """
    native_m = grid.pixel_m
    usual_m = max(native_m, FIELD_RES_M)
    west, south, east, north = grid.bounds_in(grid.metric_crs)
    one_tile_m = max(east - west, north - south) / TILE_PX
    if not fill_a_tile or one_tile_m > MAX_SHRINKAGE * usual_m:
        return usual_m
    return max(one_tile_m, FINEST_RES_M, native_m / MAX_ENLARGEMENT)


def open_other_dates(
    sources: Sequence[ImageSource], image: Image, options: SegmentOptions
) -> list[Image]:
    """The images of other dates, checked to lie on the first.

    Args:
        sources: One for each date.
        image: The orthomosaic that is outlined.
        options: The settings.
    """
    require(
        options.uses_network or not sources,
        "--also does not go with --method mrs or --preset paper, which look at one date.",
    )
    if isinstance(sources, str | Path | Image):  # one date
        sources = [sources]
    others = [open_image(source) for source in sources]
    for other in others:
        require_one_site(other.grid.overlaps(image.grid), other, image)
    return others
