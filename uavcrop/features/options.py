"""The options of `features`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from uavcrop.runtime.errors import require
from uavcrop.runtime.options import Device, Options, comma_list, one_or_two, option
from uavcrop.vocabulary.indices import indices_typed

MAX_LEVELS = 256  # a pair of grey levels then fits in 16 bits
MAX_WINDOW = 63  # sums over a window then fit in 32 bits

# A tile's side in pixels. A stack's tile holds all 59 features at once, so it is smaller.
TABLE_TILE = 1024
STACK_TILE = 512

# The paper's texture (section 3.1), which is also ENVI's default.
LEVELS = 64
WINDOW = (3, 3)
SHIFT = (1, 1)
HOMOGENEITY = "squared"


@dataclass(frozen=True)
class FeatureOptions(Options):
    """Which features are measured, and how. Settings that are left unset come from `like`."""

    levels: int | None = option(
        None,
        "How many grey levels the texture tells apart.",
        unset=str(LEVELS),
        at_least=2,
        at_most=MAX_LEVELS,
    )
    grey_range: tuple[float, float] | None = option(
        None,
        "The reflectances that those grey levels span.",
        unset="fixed for each band",
        key="range",
        metavar="LO HI",
    )
    window: tuple[int, int] | None = option(
        None,
        "The window in which texture is measured. Its sides are odd.",
        unit="pixels",
        unset="{}x{}".format(*WINDOW),
        at_least=1,
        at_most=MAX_WINDOW,
        metavar="N|ROWSxCOLS",
        parse=one_or_two,
    )
    shift: tuple[int, int] | None = option(
        None,
        "The step from a pixel to the one that it is paired with.",
        unit="pixels",
        unset="{} {}".format(*SHIFT),
        at_least=-MAX_WINDOW,
        at_most=MAX_WINDOW,
        metavar="COLS ROWS",
    )
    homogeneity: Literal["squared", "absolute"] | None = option(
        None, "ENVI's formula, 1/(1+d²), or the paper's, 1/(1+|d|).", unset=HOMOGENEITY
    )
    like: Path | None = option(
        None, "Measure as this table, or this saved model, was measured.", metavar="TABLE|MODEL"
    )
    only: tuple[str, ...] = option(
        (),
        "Measure only these features, or the groups paper, indices and texture.",
        metavar="NAME,...",
        parse=comma_list,
    )
    margin_m: float | None = option(
        None, "Leave out this much along each parcel's edge.", unit="m", unset="0", at_least=0
    )
    tile_px: int | None = option(
        None,
        "The side of a tile. It changes memory and speed, never results.",
        unit="pixels",
        unset=f"{TABLE_TILE}, or {STACK_TILE} for a stack",
        key="tile_size",
        at_least=1,
    )
    texture_res_m: float | None = option(
        None,
        "The pixel size at which texture is measured. A finer image is averaged to it.",
        unit="m",
        unset="the image's own",
        above=0,
    )
    plants_only: bool = option(
        False, "Take the indices over the pixels that show plants, and the extras too."
    )
    plant_threshold: float | None = option(
        None,
        "The NDVI above which a pixel is a plant. Without near infrared, it is the ExG.",
        unset="found for each image",
        at_least=-1,
        at_most=1,
    )
    # Not auto: looking for a GPU means importing torch, which takes longer than many whole tables.
    device: Device = option(
        "cpu",
        "Where indices and texture are computed. With auto, that is a CUDA GPU if one works.",
        changes_result=False,
    )

    index: tuple[str, ...] = option(
        (),
        "A further index by its name, such as osavi, or a formula, such as wet=green/nir.",
        metavar="NAME[=FORMULA]",
        parse=lambda typed: [typed] if isinstance(typed, str) else typed,
        repeats=True,
    )

    def check(self) -> None:
        """Refuse a formula, a range or a window that makes no sense."""
        indices_typed(self.index)
        if self.grey_range:
            low, high = self.grey_range
            require(low < high, "--range is LO and then a larger HI.")
            require(not self.like, "--like sets the range, so leave out --range.")
        require(
            all(side % 2 for side in self.window or ()),
            "--window takes odd sides, such as 3 or 5x7.",
        )
