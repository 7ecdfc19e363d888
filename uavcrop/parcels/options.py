"""The settings of `segment`."""

from dataclasses import dataclass, fields

from uavcrop.errors import require

METHODS = ("sam", "mrs")
TILE_PX = 1024

SAM_PRESETS: dict[str, dict[str, float]] = {
    "guided": {"points_per_side": 32, "pred_iou_thresh": 0.4, "stability_score_thresh": 0.4},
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


@dataclass(frozen=True)
class SegmentOptions:
    method: str = "sam"
    res_m: float | None = None
    """The pixel size at which the image is segmented. None chooses one from the image."""
    min_area_m2: float | None = None
    """None follows the resolution."""
    min_width_m: float = 4.0
    """Narrower strips are no parcels of their own."""
    tile_offset_px: int = 0
    model: str = "facebook/sam-vit-base"
    device: str = "auto"
    preset: str = "guided"
    points_per_side: int | None = None
    pred_iou_thresh: float | None = None
    stability_score_thresh: float | None = None
    crop_n_layers: int | None = None
    crop_n_points_downscale_factor: int | None = None
    min_mask_region_area: int | None = None
    mrs_scale: float = 200.0
    mrs_shape: float = 0.1
    mrs_compactness: float = 0.5

    def __post_init__(self) -> None:
        require(self.method in METHODS, f"--method is one of {', '.join(METHODS)}.")
        require(self.preset in SAM_PRESETS, f"--preset is one of {', '.join(SAM_PRESETS)}.")
        for name, value in ((field.name, getattr(self, field.name)) for field in fields(self)):
            option = "--" + name.removesuffix("_m2").removesuffix("_m").removesuffix("_px").replace(
                "_", "-"
            )
            if not isinstance(value, int | float):
                continue
            require(value >= 0, f"{option} cannot be negative.")
            if name in ("res_m", "points_per_side", "crop_n_points_downscale_factor", "mrs_scale"):
                require(value > 0, f"{option} must be above 0.")
            if name in (
                "pred_iou_thresh",
                "stability_score_thresh",
                "mrs_shape",
                "mrs_compactness",
            ):
                require(value <= 1, f"{option} is from 0 to 1.")
            if name in SAM_PRESETS["paper"]:
                require(name in SAM_PRESETS[self.preset], f"{option} needs --preset paper.")

    @property
    def sam_parameters(self) -> dict[str, float]:
        preset = SAM_PRESETS[self.preset]
        return {
            name: default if getattr(self, name) is None else getattr(self, name)
            for name, default in preset.items()
        }
