"""What the stages agree on about tables: their format, and how their features were measured."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from uavcrop.runtime.errors import require

TABLE_FORMAT = 1

CLASSIFIER_COLUMNS = ("crop", "confidence", "crop_source", "observed", "predicted", "sequence")
MU_PER_HECTARE = 15


SAME_PIXEL_RATIO = 1.05  # flights planned at one height differ by a few per cent
MAX_DIFFERENCES_SHOWN = 3


def check_format(found: int, newest: int, subject: object) -> None:
    """Refuse a file from a later release.

    Args:
        found: The format that the file states.
        newest: The newest format that this release reads.
        subject: What the message calls the file.
    """
    require(
        found <= newest,
        f"{subject} is in format {found}, from a later uavcrop. Upgrade to read it.",
    )


def same_pixel_size(first_m: float, second_m: float) -> bool:
    """Whether pixels of `first_m` and of `second_m` metres show texture alike."""
    return max(first_m, second_m) <= SAME_PIXEL_RATIO * min(first_m, second_m)


@dataclass(frozen=True)
class FeatureSettings:
    """All that decides what a feature's number means."""

    values: str
    """`reflectance`, or `brightness` for 8-bit colour."""
    ranges: dict[str, tuple[float, float]]
    """The grey-level range of each band."""
    levels: int
    """How many grey levels that range is cut into."""
    window: tuple[int, int]
    """Rows and columns."""
    shift: tuple[int, int]
    """Columns and rows."""
    homogeneity: str
    """`squared` or `absolute`."""
    texture_res_m: float | None = None
    """The pixel size at which texture was measured. None if it is not known, or none was."""
    plants_only: bool = False
    """Whether the indices leave out the soil."""
    plant_threshold: float | None = None
    """The index between plants and soil, if the user gave it. Flights may differ in this."""
    indices: dict[str, str] = field(default_factory=dict)
    """Those beyond the default, by column: the name of each, or its formula."""

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> FeatureSettings | None:
        """The settings in a table's or a model's `record`, or None if it has none."""
        stored = record.get("settings")
        if not stored:
            return None
        return cls(
            values=stored["values"],
            ranges={band: (low, high) for band, (low, high) in stored["ranges"].items()},
            levels=stored["levels"],
            window=tuple(stored["window"]),
            shift=tuple(stored["shift"]),
            homogeneity=stored["homogeneity"],
            texture_res_m=stored.get("texture_res_m"),
            plants_only=stored.get("plants_only", False),
            plant_threshold=stored.get("plant_threshold"),
            indices=stored.get("indices", {}),
        )

    def differences(self, other: FeatureSettings) -> list[str]:
        """In words, what keeps these features from being combined with the `other`'s."""
        names = ("values", "levels", "window", "shift", "homogeneity")
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in names}
        for band in self.ranges:
            if band in other.ranges:
                pairs[f"grey-level range of {band}"] = self.ranges[band], other.ranges[band]
        for name in self.indices:
            if name in other.indices:
                pairs[name] = self.indices[name], other.indices[name]
        found = [f"{name} {own} against {its}" for name, (own, its) in pairs.items() if own != its]
        if self.plants_only != other.plants_only:
            found.append("only one has --plants-only")
        own_m = self.texture_res_m
        other_m = other.texture_res_m
        if own_m and other_m and not same_pixel_size(own_m, other_m):
            found.insert(0, f"texture in pixels of {own_m:g} m against {other_m:g} m")
        return found


def require_same_settings(named: Iterable[tuple[object, FeatureSettings | None]]) -> None:
    """Refuse features that mean different things.

    Args:
        named: Each table's or model's name, and its settings if it records any.
    """
    known = [(name, settings) for name, settings in named if settings]
    # Every pair is compared, since one that records no pixel size fits any.
    for (first, first_settings), (second, second_settings) in combinations(known, 2):
        differences = first_settings.differences(second_settings)
        remedy = f"Compute the features again with --like {first}."
        if differences and differences[0].startswith("texture"):
            coarser_m = max(first_settings.texture_res_m or 0, second_settings.texture_res_m or 0)
            remedy = f"Measure both at the coarser size, with --texture-res {coarser_m:g}."
        require(
            not differences,
            f"{first} and {second} were measured differently "
            f"({'; '.join(differences[:MAX_DIFFERENCES_SHOWN])}). {remedy}",
        )
