"""What `chm` takes and returns."""

from dataclasses import dataclass
from pathlib import Path

from uavcrop.errors import require

GROUND_METHODS = ("auto", "find", "classified", "pdal")
SURFACES = ("highest", "tin")


@dataclass(frozen=True)
class ChmOptions:
    res_m: float | None = None
    """None follows the point density, or the DSM."""
    ground: str = "auto"
    """`auto` uses the producer's ground class when every file has one."""
    surface: str = "highest"
    pipeline: Path | None = None
    """A PDAL pipeline to run in place of SMRF."""
    offset_m: float | None = None
    """How far the flight lies above a reused DTM. None measures it."""
    crs: str | None = None
    z_unit: str | None = None
    dtm_unit: str | None = None

    def __post_init__(self) -> None:
        require(self.res_m is None or self.res_m > 0, f"--res must be above 0, not {self.res_m}.")
        require(self.ground in GROUND_METHODS, f"--ground is one of {', '.join(GROUND_METHODS)}.")
        require(self.surface in SURFACES, f"--surface is one of {', '.join(SURFACES)}.")
        require(not self.pipeline or self.ground == "pdal", "--pipeline needs --ground pdal.")


@dataclass(frozen=True)
class ChmResult:
    path: Path
    res_m: float
    offset_m: float | None
    """Removed between the flight and a reused DTM."""
    ground: str | None = None
    ground_seen: float | None = None
    """The share of the cloud's area where this flight measured the ground."""
    points: int | None = None
    strays: int | None = None
    density: float | None = None
    noise_m: float | None = None
