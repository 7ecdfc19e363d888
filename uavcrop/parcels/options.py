"""The options of `segment` and `sweep`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from uavcrop.runtime.errors import require
from uavcrop.runtime.options import Device, Options, device_option, option, options_of, seed_option

TILE_PX = 1024  # the size of SAM's input

SAM_MODELS = {"guided": "facebook/sam2.1-hiera-tiny", "paper": "facebook/sam-vit-base"}
SAM_PRESETS: dict[str, dict[str, float]] = {
    "guided": {"points_per_side": 10, "pred_iou_thresh": 0.5, "stability_score_thresh": 0.75},
    "paper": {
        "points_per_side": 128,
        "pred_iou_thresh": 0.86,
        "stability_score_thresh": 0.92,
        "crop_n_layers": 1,
        "crop_n_points_downscale_factor": 2,
        "min_mask_region_area": 80,
    },
}
"""Under the names of SamAutomaticMaskGenerator, which `paper` runs with the paper's Table 3."""
FIRST_SAM_THRESHOLDS = {"pred_iou_thresh": 0.8, "stability_score_thresh": 0.85}
"""In place of those of `guided`. The first SAM thinks better of its masks than SAM 2.1 does."""

MIN_BOUNDARY = 0.5  # a border stays if it is more likely than not


def _from_preset(name: str, help: str, **details: Any) -> Any:
    """An option whose default depends on the preset."""
    defaults = []
    for preset, values in SAM_PRESETS.items():
        if name in values:
            defaults.append(f"{values[name]:g} for {preset}")
    if name in FIRST_SAM_THRESHOLDS:
        defaults[0] += f" ({FIRST_SAM_THRESHOLDS[name]:g} with the first SAM)"
    return option(None, help, unset=", ".join(defaults), **details)


@dataclass(frozen=True)
class SegmentOptions(Options):
    """How parcels are outlined."""

    method: Literal["sam", "fast", "mrs"] = option(
        "sam",
        "Outline parcels with SAM, with the boundary network alone, or by multiresolution "
        "segmentation.",
    )
    res_m: float | None = option(
        None,
        "The pixel size to work at.",
        unit="m",
        unset="0.25, or the image's if that is coarser",
        above=0,
    )
    min_area_m2: float | None = option(
        None,
        "The area of the smallest parcel.",
        unit="m²",
        unset="500 working pixels, and at most 20 for drone imagery",
        at_least=0,
    )
    min_width_m: float = option(
        4.0, "Narrower strips are no parcels of their own.", unit="m", at_least=0
    )
    tile_offset_px: int = option(
        0,
        "Shift the tiles, to check that parcels do not depend on them.",
        unit="pixels",
        at_least=0,
    )
    model: str | None = option(
        None,
        "A SAM or SAM 2.1 model: its name, its folder, or one of Meta's .pth files.",
        unset=", ".join(f"{model} for {preset}" for preset, model in SAM_MODELS.items()),
        metavar="NAME|FILE",
        parse=str,
    )
    device: Device = device_option()
    preset: Literal["guided", "paper"] = option(
        "guided", "Use SAM with the boundary network, or alone as the paper does."
    )
    points_per_side: int | None = _from_preset(
        "points_per_side", "How many points along a tile's side SAM is asked about.", at_least=1
    )
    pred_iou_thresh: float | None = _from_preset(
        "pred_iou_thresh", "Drop masks that SAM rates lower than this.", at_least=0, at_most=1
    )
    stability_score_thresh: float | None = _from_preset(
        "stability_score_thresh",
        "Drop masks whose edge is less certain than this.",
        at_least=0,
        at_most=1,
    )
    crop_n_layers: int | None = _from_preset(
        "crop_n_layers", "How many times SAM looks again at parts of the tile.", at_least=0
    )
    crop_n_points_downscale_factor: int | None = _from_preset(
        "crop_n_points_downscale_factor",
        "How many times fewer points a side each of those looks takes.",
        at_least=1,
    )
    min_mask_region_area: int | None = _from_preset(
        "min_mask_region_area",
        "Smaller islands and holes in a mask are cleaned away.",
        unit="pixels",
        at_least=0,
    )
    # The paper's values for its baseline.
    mrs_scale: float = option(200.0, "For mrs: a larger scale gives larger parcels.", above=0)
    mrs_shape: float = option(
        0.1, "For mrs: the weight of shape against colour.", at_least=0, at_most=1
    )
    mrs_compactness: float = option(
        0.5, "For mrs: the weight of compactness against smoothness.", at_least=0, at_most=1
    )
    network: Path | None = option(
        None, "A boundary network from `segment-train`.", unset="the one that is shipped"
    )
    min_boundary: float | None = option(
        None,
        "Neighbours are one parcel if the chance of a boundary between them is below this.",
        unset=f"{MIN_BOUNDARY:g}",
        at_least=0,
        at_most=1,
    )
    all_land: bool = option(False, "Keep woods, roads and yards as parcels too.")

    @property
    def uses_network(self) -> bool:
        """Whether the boundary network takes part, and so whether other dates can."""
        return self.method == "fast" or (self.method, self.preset) == ("sam", "guided")

    @property
    def sam_model(self) -> str:
        """`model`, or the preset's."""
        return self.model or SAM_MODELS[self.preset]

    @property
    def faintest_boundary(self) -> float:
        """`min_boundary`, or its default."""
        return MIN_BOUNDARY if self.min_boundary is None else self.min_boundary

    def check(self) -> None:
        """Refuse an option that the preset would not use."""
        require(
            self.uses_network or (self.network is None and self.min_boundary is None),
            "--network and --min-boundary do not go with --method mrs or --preset paper.",
        )
        paper_only = SAM_PRESETS["paper"].keys() - SAM_PRESETS[self.preset].keys()
        for described in options_of(type(self)):
            if described.name in paper_only:
                is_unset = getattr(self, described.name) is None
                require(is_unset, f"{described.flag} needs --preset paper.")

    def sam_parameters(self, *, is_sam2: bool) -> dict[str, float]:
        """The preset's values for the model, which `is_sam2` or not, unless others were given."""
        parameters = dict(SAM_PRESETS[self.preset])
        if self.preset == "guided" and not is_sam2:
            parameters |= FIRST_SAM_THRESHOLDS
        for name in parameters:
            if getattr(self, name) is not None:
                parameters[name] = getattr(self, name)
        return parameters


@dataclass(frozen=True)
class TeachingOptions(Options):
    """How the boundary network is tuned on a site."""

    start: Path | None = option(
        None, "The boundary network to start from.", unset="the one that is shipped"
    )
    steps: int = option(150, "How many times the weights are updated.", at_least=1)
    learning_rate: float = option(3e-4, "The learning rate at the end of the warm-up.", above=0)
    res_m: float | None = option(
        None,
        "The --res that you will give to `segment`.",
        unit="m",
        unset="that of `segment`",
        above=0,
    )
    seed: int = seed_option()
    device: Device = device_option()
