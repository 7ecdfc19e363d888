"""The keys of the season file. Most are a stage's own options, under the same names."""

import datetime
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from uavcrop.canopy.options import ChmOptions
from uavcrop.crops.options import ClassifyOptions, CompareOptions, ModelOptions
from uavcrop.drawing.options import StyleOptions
from uavcrop.farmland.options import FarmlandOptions
from uavcrop.farmland.vlm.options import VlmOptions
from uavcrop.features.options import FeatureOptions
from uavcrop.io.options import ImageOptions, TableOptions, UnitOptions
from uavcrop.parcels.options import SegmentOptions
from uavcrop.runtime.errors import require
from uavcrop.runtime.options import Option, Options, option, options_of, seed_option
from uavcrop.samples.options import SampleOptions
from uavcrop.trials.series.options import SeriesOptions

SEASON_FORMAT = 1
REQUIRED = "required"
MARGIN_M = 0.3  # flights still differ by a pixel or two after alignment, which mixes up the edges


@dataclass(frozen=True)
class SeasonOptions(Options):
    """The keys at the top of the file."""

    name: str | None = option(None, "The title of the picture and the report.")
    boundary: Path | None = option(
        None, "Polygons of the farm. Only the fields within them are outlined."
    )
    seed: int = seed_option()
    register_dates: bool = option(
        True, "Align the flights to one another. With false, every georeference is trusted."
    )
    version: int = option(SEASON_FORMAT, "The format of this file.", at_least=1)


@dataclass(frozen=True)
class Flight(ImageOptions, UnitOptions):
    """One flight: its date, its files, and how to read them."""

    date: datetime.date = option(datetime.date.min, "The day of the flight.", unset=REQUIRED)
    image: tuple[Path, ...] = option(
        (), "The orthomosaic: a file, a list of files or an export folder.", unset=REQUIRED
    )
    thermal: Path | None = option(None, "A thermal image.")
    cloud: tuple[Path, ...] = option((), "A point cloud: a file, a list of files or a folder.")
    dsm: Path | None = option(None, "A surface model, in place of a cloud.")
    dtm: Path | None = option(
        None, "The terrain under this cloud or surface model.", unset="the season's terrain"
    )
    chm: Path | None = option(None, "Canopy heights that you already have.")
    offset_m: float | None = option(
        None, "How far the flight lies above its terrain.", unit="m", unset="measured"
    )

    def check(self) -> None:
        sources = [source for source in (self.cloud, self.dsm, self.chm) if source]
        require(len(sources) <= 1, "Give only one of `cloud`, `dsm` and `chm`.")
        require(not self.dtm or self.cloud or self.dsm, "A `dtm` needs a `cloud` or a `dsm`.")

    @property
    def reading(self) -> dict[str, Any]:
        """The keywords with which `open_image` opens this flight's image."""
        return {key.name: getattr(self, key.name) for key in options_of(ImageOptions)}

    @property
    def has_height(self) -> bool:
        return bool(self.cloud or self.dsm or self.chm)


@dataclass(frozen=True)
class SampleSource(Options):
    """Where the ground samples are."""

    file: Path = option(Path(), "The ground samples.", unset=REQUIRED)


@dataclass(frozen=True)
class FarmlandSource(Options):
    """Where the farmland mask comes from."""

    file: Path | None = option(None, "A mask that you already have.")
    method: Literal["rule", "vlm"] = option(
        "rule", "Find farmland as `farmland` does, or as `vlm-segment` does."
    )
    date: datetime.date | None = option(
        None, "The flight to find it in.", unset="that of the parcels"
    )
    fit: bool = option(False, "Fit the rule's thresholds to the ground samples.")


@dataclass(frozen=True)
class ParcelSource(Options):
    """Where the parcels come from."""

    file: Path | None = option(None, "Parcels that you already have.")
    date: datetime.date | None = option(
        None, "The flight to outline them in.", unset="the greenest that covers the site"
    )
    also: bool = option(
        True, "Count the boundaries that the other flights show, as `segment --also` does."
    )


@dataclass(frozen=True)
class ModelSource(Options):
    """A crop model from another season."""

    load_model: Path | None = option(None, "Map with this saved model, if there are no samples.")


@dataclass(frozen=True)
class Keys:
    """The options of one model that a table of the file takes."""

    model: type[Options]
    without: tuple[str, ...] = ()
    """Fields that `run` sets itself."""
    defaults: tuple[tuple[str, Any], ...] = ()
    """Fields whose default in a season is not the command's."""
    unset: tuple[tuple[str, str], ...] = ()
    """For the manual: what `run` does about fields that stay unset until the inputs are open."""

    @property
    def options(self) -> list[Option]:
        return [key for key in options_of(self.model) if key.name not in self.without]


TOP_LEVEL: tuple[Keys, ...] = (
    Keys(SeasonOptions),
    Keys(StyleOptions),
    Keys(ImageOptions),
    Keys(UnitOptions),
)
TABLES: dict[str, tuple[Keys, ...]] = {
    "flight": (Keys(Flight),),
    "samples": (Keys(SampleSource), Keys(SampleOptions)),
    "chm": (Keys(ChmOptions, without=("offset_m", "crs", "z_unit", "dtm_unit")),),
    "farmland": (
        Keys(FarmlandSource),
        Keys(FarmlandOptions, without=("thermal_unit", "z_unit")),
        Keys(VlmOptions, without=("pixel_m", "device")),
    ),
    "parcels": (Keys(ParcelSource), Keys(TableOptions), Keys(SegmentOptions, without=("device",))),
    "features": (Keys(FeatureOptions, unset=(("margin_m", f"that of `like`, or {MARGIN_M}"),)),),
    "series": (Keys(SeriesOptions, without=("dates", "id_column", "average", "allow_mismatch")),),
    "classify": (
        Keys(ModelOptions, without=("seed", "device")),
        Keys(CompareOptions, without=("title", "parcel_date"), defaults=(("classifiers", ()),)),
        Keys(ModelSource),
        Keys(ClassifyOptions, without=("validation",)),
    ),
}
ALIASES = {
    "flights": "flight",
    "imagery": "image",
    "images": "image",
    "lidar": "cloud",
    "clouds": "cloud",
    "path": "file",
    "colors": "colours",
    "indices": "index",
    "sowing": "sown",
    "sowing_date": "sown",
}
"""Other words that people use for a key."""
