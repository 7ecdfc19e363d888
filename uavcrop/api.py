"""The public Python API: one function per command, with its options."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from uavcrop.accuracy.assess import assess
from uavcrop.canopy.chm import chm
from uavcrop.canopy.from_dsm import chm_from_dsm
from uavcrop.canopy.ground.find import stable_ground
from uavcrop.canopy.options import ChmOptions
from uavcrop.crops.classify import classify
from uavcrop.crops.options import ModelOptions
from uavcrop.crops.selection import select
from uavcrop.farmland.mask import farmland
from uavcrop.farmland.options import FarmlandOptions
from uavcrop.farmland.vlm.options import ModelConfig
from uavcrop.features.extract import features
from uavcrop.features.options import FeatureOptions
from uavcrop.features.texture import glcm
from uavcrop.info import info
from uavcrop.io.imagery.image import open_image
from uavcrop.io.paths import PathLike
from uavcrop.learning.options import Recipe
from uavcrop.parcels.options import SegmentOptions, TeachingOptions
from uavcrop.parcels.segment import segment
from uavcrop.parcels.sweep import sweep
from uavcrop.products.change import change
from uavcrop.products.change_options import ChangeOptions
from uavcrop.products.comparison import compare
from uavcrop.products.export import export
from uavcrop.register.clouds import align_cloud
from uavcrop.register.images import Registration, register_image
from uavcrop.runtime.cluster_runner import cluster_runner
from uavcrop.runtime.errors import InputError, LimitError, OutputError, SetupError, UavcropError
from uavcrop.runtime.runner import LOCAL, Runner
from uavcrop.samples.options import SampleOptions
from uavcrop.season.run import run
from uavcrop.simulate.options import SampleSeason
from uavcrop.simulate.sample import sample
from uavcrop.survey.command import survey
from uavcrop.trials.plots.grid import grid
from uavcrop.trials.plots.options import GridOptions
from uavcrop.trials.series.options import SeriesOptions
from uavcrop.trials.series.series import series

if TYPE_CHECKING:
    from uavcrop.farmland.vlm.evaluate import vlm_eval
    from uavcrop.farmland.vlm.segment import vlm_segment
    from uavcrop.farmland.vlm.train import vlm_train
    from uavcrop.parcels.teach import segment_train

__all__ = [
    "ChangeOptions",
    "ChmOptions",
    "FarmlandOptions",
    "FeatureOptions",
    "GridOptions",
    "InputError",
    "LimitError",
    "ModelConfig",
    "ModelOptions",
    "OutputError",
    "Recipe",
    "Runner",
    "SampleOptions",
    "SampleSeason",
    "SegmentOptions",
    "SeriesOptions",
    "SetupError",
    "TeachingOptions",
    "UavcropError",
    "assess",
    "change",
    "chm",
    "chm_from_dsm",
    "classify",
    "cluster_runner",
    "compare",
    "export",
    "farmland",
    "features",
    "glcm",
    "grid",
    "info",
    "open_image",
    "register_cloud",
    "register_image",
    "run",
    "sample",
    "segment",
    "segment_train",
    "select",
    "series",
    "survey",
    "sweep",
    "vlm_eval",
    "vlm_segment",
    "vlm_train",
]

_ON_FIRST_USE = {
    "segment_train": "uavcrop.parcels.teach",
    "vlm_eval": "uavcrop.farmland.vlm.evaluate",
    "vlm_segment": "uavcrop.farmland.vlm.segment",
    "vlm_train": "uavcrop.farmland.vlm.train",
}


def register_cloud(
    moving: PathLike,
    reference: PathLike,
    output: PathLike,
    *,
    crs: str | None = None,
    z_unit: str | None = None,
    overwrite: bool = False,
    runner: Runner = LOCAL,
) -> Registration:
    """Write a cloud after the rigid motion that fits its ground to that of another.

    Args:
        moving: The LAS or LAZ file to move, or a folder of them.
        reference: The cloud that stays in place.
        output: The LAS or LAZ file to write.
        crs: Overrules the CRS that both clouds state.
        z_unit: Overrules the unit of their heights: `m`, `ft` or `us-ft`.
        overwrite: Replace the output if it exists.
        runner: Works on the tiles.
    """
    # No stage imports another, so the ground filter meets the registration here.
    return align_cloud(
        moving,
        reference,
        output,
        stable_ground,
        crs=crs,
        z_unit=z_unit,
        overwrite=overwrite,
        runner=runner,
    )


def __getattr__(name: str) -> Any:
    """torch and transformers take seconds to import, and many programs never need them."""
    if name not in _ON_FIRST_USE:
        raise AttributeError(name)
    return getattr(import_module(_ON_FIRST_USE[name]), name)
