"""The public Python API: one function per command, with its options."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from uavcrop.crops.classify import classify
from uavcrop.crops.model import ModelOptions
from uavcrop.crops.selection import select
from uavcrop.errors import InputError, LimitError, OutputError, SetupError, UavcropError
from uavcrop.export.export import export
from uavcrop.farmland.mask import FarmlandOptions, farmland
from uavcrop.features.extract import features
from uavcrop.features.plan import FeatureOptions
from uavcrop.features.texture import glcm
from uavcrop.geo.image import open_image
from uavcrop.geo.runner import Runner, cluster_runner
from uavcrop.lidar.chm import chm
from uavcrop.lidar.difference import chm_from_dsm
from uavcrop.lidar.options import ChmOptions
from uavcrop.parcels.options import SegmentOptions
from uavcrop.parcels.segment import segment
from uavcrop.parcels.sweep import sweep
from uavcrop.samples.read import SampleOptions
from uavcrop.season.assess import assess
from uavcrop.season.compare import compare
from uavcrop.season.info import info
from uavcrop.season.register import register_cloud, register_image
from uavcrop.season.run import run
from uavcrop.simulate.sample import SampleSeason, sample
from uavcrop.vlm.config import ModelConfig, Recipe

if TYPE_CHECKING:
    from uavcrop.vlm.evaluate import vlm_eval
    from uavcrop.vlm.segment import vlm_segment
    from uavcrop.vlm.train import vlm_train

__all__ = [
    "ChmOptions",
    "FarmlandOptions",
    "FeatureOptions",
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
    "SetupError",
    "UavcropError",
    "assess",
    "chm",
    "chm_from_dsm",
    "classify",
    "cluster_runner",
    "compare",
    "export",
    "farmland",
    "features",
    "glcm",
    "info",
    "open_image",
    "register_cloud",
    "register_image",
    "run",
    "sample",
    "segment",
    "select",
    "sweep",
    "vlm_eval",
    "vlm_segment",
    "vlm_train",
]

_ON_FIRST_USE = {"vlm_eval": "evaluate", "vlm_segment": "segment", "vlm_train": "train"}


def __getattr__(name: str) -> Any:
    """transformers takes seconds to import, and most programs never need it."""
    if name not in _ON_FIRST_USE:
        raise AttributeError(name)
    return getattr(import_module(f"uavcrop.vlm.{_ON_FIRST_USE[name]}"), name)
