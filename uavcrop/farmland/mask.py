"""`farmland`: imagery, temperature and height to a mask by the rule, tile by tile."""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from uavcrop.farmland.fit import fit_rule
from uavcrop.farmland.layers import Layers, MeasureSource, require_ndvi
from uavcrop.farmland.options import FarmlandOptions
from uavcrop.farmland.protocol import Sources
from uavcrop.farmland.readings import read_at_samples
from uavcrop.farmland.rule import PRESETS, Reason, Rule, clean, decide, is_farmland
from uavcrop.farmland.sensors import score_sensor_sets
from uavcrop.farmland.writing import EvidenceFile, MaskResult, MaskTile, write_mask
from uavcrop.geo.grid import Window
from uavcrop.geo.polygons import M2_PER_HECTARE
from uavcrop.io.imagery.image import Image, ImageSource
from uavcrop.io.paths import PathLike, optional_path
from uavcrop.io.provenance import record
from uavcrop.io.rasters.geotiff import RASTER_SUFFIXES
from uavcrop.io.staging import require_suffix, staged
from uavcrop.io.tables.sheets import write_csv
from uavcrop.runtime.errors import require
from uavcrop.runtime.memory import reusing_memory
from uavcrop.runtime.runner import LOCAL, Runner
from uavcrop.samples.options import SampleOptions

log = logging.getLogger(__name__)

# A speck is at most this many times as long as a square of the minimum area. It is a judgement:
# anything longer is a ditch or a row, and some bound is needed for the halo.
SPECK_ELONGATION = 3
MAX_SPECK_SIDE_PX = 512  # keeps a tile with its halo to four times the memory of a bare one


@dataclass(frozen=True)
class FarmlandResult(MaskResult):
    """What `farmland` wrote."""

    farmland_ha: float
    """The area of the farmland, in hectares."""
    rule: Rule
    """The thresholds that were used."""
    pixels_by_reason: dict[str, int]
    """How many pixels each test decided."""


@dataclass(frozen=True)
class RuleFinder:
    """The rule as a `Finder`."""

    options: FarmlandOptions
    """Its thresholds."""

    def check(
        self, image: Image, *, has_thermal: bool, has_height: bool, has_samples: bool
    ) -> None:
        """See `Finder.check`."""
        require_ndvi(image)
        if self.options.ndvi_only:
            return
        _require_more_than_ndvi(has_thermal=has_thermal, has_height=has_height)
        will_be_fitted = has_samples and not self.options.preset
        if not will_be_fitted:
            choose_rule(self.options, None, thermal=has_thermal, chm=has_height)

    def find(
        self, sources: Sources, output: PathLike, *, overwrite: bool, runner: Runner
    ) -> FarmlandResult:
        """See `Finder.find`."""
        return farmland(
            sources.image,
            output,
            self.options,
            thermal=None if self.options.ndvi_only else sources.thermal,
            chm=None if self.options.ndvi_only else sources.chm,
            samples=sources.samples,
            sample_options=sources.sample_options,
            overwrite=overwrite,
            runner=runner,
        )


def farmland(
    image: ImageSource,
    output: PathLike,
    options: FarmlandOptions = FarmlandOptions(),
    *,
    thermal: MeasureSource | None = None,
    chm: MeasureSource | None = None,
    samples: PathLike | None = None,
    sample_options: SampleOptions = SampleOptions(),
    reasons_out: PathLike | None = None,
    compare_out: PathLike | None = None,
    overwrite: bool = False,
    runner: Runner = LOCAL,
) -> FarmlandResult:
    """Write 1 for farmland, 0 for other land and 255 for no data, on the image's grid.

    Args:
        image: An orthomosaic of reflectance, with a red and a near-infrared band.
        output: The GeoTIFF to write.
        options: The thresholds.
        thermal: The flight's temperatures: a file, or one opened to read in °C.
        chm: Its canopy heights: a file, or one opened to read in metres.
        samples: Ground samples. Unless a preset is named, the thresholds are fitted to them.
        sample_options: How to read them.
        reasons_out: A GeoTIFF to write, of the `Reason` for each pixel.
        compare_out: A CSV file to write, which scores each set of sensors on the samples.
        overwrite: Whether to replace outputs that exist.
        runner: Who works on the tiles, and who hears of the progress.
    """
    output = Path(output)
    samples_path = optional_path(samples)
    reasons_path = optional_path(reasons_out)
    scores_path = optional_path(compare_out)
    require_suffix(output, RASTER_SUFFIXES)
    require_suffix(reasons_path, RASTER_SUFFIXES)
    require_suffix(scores_path, [".csv"])
    require(samples_path or not scores_path, "--compare-out needs --samples.")
    if options.ndvi_only:
        require(not (thermal or chm), "--ndvi-only takes no --thermal or --chm.")
    else:
        _require_more_than_ndvi(has_thermal=bool(thermal), has_height=bool(chm))

    layers = Layers.open(image, thermal, chm, options.thermal_unit, options.z_unit)
    readings = read_at_samples(layers, samples_path, sample_options) if samples_path else None
    fitted = fit_rule(readings) if readings and not options.preset else None
    rule = choose_rule(options, fitted, thermal=bool(thermal), chm=bool(chm))

    grid = layers.image.grid
    inputs = [*layers.paths, samples_path]
    provenance = record("farmland", inputs, rule=rule, min_area_m2=options.min_area_m2)
    by_reason: Counter[str] = Counter()
    with staged([output, reasons_path, scores_path], inputs, overwrite=overwrite) as staging:
        if scores_path and readings:
            # Samples must not judge thresholds that were fitted to them.
            given_rule = None if rule == fitted else rule
            write_csv(score_sensor_sets(readings, given_rule), staging[scores_path])
        evidence = _reasons_file(staging[reasons_path]) if reasons_path else None
        tiles = _mask_tiles(layers, rule, options, runner, by_reason)
        with reusing_memory():
            pixels = write_mask(staging[output], grid, tiles, provenance, evidence)
        require(pixels.with_data, f"{layers.image} and the other layers have no data in common.")

    share = pixels.farmland / pixels.with_data
    log.info("%.0f%% of the image is farmland, by %s.", 100 * share, rule)
    area_ha = pixels.farmland * grid.pixel_m**2 / M2_PER_HECTARE
    return FarmlandResult(output, share, area_ha, rule, dict(by_reason))


def choose_rule(options: FarmlandOptions, fitted: Rule | None, *, thermal: bool, chm: bool) -> Rule:
    """The thresholds that were given, and for the rest the preset's or else the fitted ones.

    Args:
        options: What the user gave.
        fitted: The thresholds fitted to samples, if there are any.
        thermal: Whether there are temperatures, which then need a threshold.
        chm: Whether there are canopy heights, likewise.
    """
    base = fitted or Rule()
    if options.preset:
        base = PRESETS[options.preset]
    rule = Rule(
        ndvi=base.ndvi if options.ndvi is None else options.ndvi,
        temperature_c=options.temperature_c or base.temperature_c,
        heights_m=options.heights_m or base.heights_m,
    )
    if thermal:
        require(rule.temperature_c, _no_threshold("--temperature"))
    if chm:
        require(rule.heights_m, _no_threshold("--height"))
    return rule


def _no_threshold(flag: str) -> str:
    return (
        f"Thresholds differ by site and month. Name a --preset ({', '.join(PRESETS)}), "
        f"give {flag} LO HI, or give --samples to fit them to."
    )


def _require_more_than_ndvi(*, has_thermal: bool, has_height: bool) -> None:
    require(
        has_thermal or has_height,
        "NDVI alone drops every bare field. Add --thermal or --chm, or ask for it "
        "with --ndvi-only.",
    )


def _reasons_file(path: Path) -> EvidenceFile:
    names = {reason.value: reason.name.lower() for reason in Reason}
    return EvidenceFile(path, "reason", "uint8", legend={"reasons": names})


def _mask_tiles(
    layers: Layers, rule: Rule, options: FarmlandOptions, runner: Runner, by_reason: Counter[str]
) -> Iterator[MaskTile]:
    """The mask's tiles. Their pixels are counted into `by_reason` as they pass."""
    grid = layers.image.grid
    windows = grid.window.tiles(options.tile_px)
    min_area_px = options.min_area_m2 / grid.pixel_m**2
    work = partial(_reasons_in, layers, rule, min_area_px)
    for window, reasons in zip(windows, runner.map(work, windows, "Farmland"), strict=True):
        for reason in Reason:
            by_reason[reason.name.lower()] += int(np.count_nonzero(reasons == reason.value))
        yield MaskTile(window, is_farmland(reasons), reasons != Reason.NO_DATA.value, reasons)


def _reasons_in(layers: Layers, rule: Rule, min_area_px: float, core: Window) -> np.ndarray:
    grid = layers.image.grid
    speck_side_px = math.ceil(SPECK_ELONGATION * math.sqrt(min_area_px))
    speck_side_px = min(speck_side_px, MAX_SPECK_SIDE_PX)
    # A speck may hang on a pinhole, so the halo holds one of each, and their rims.
    halo_px = 2 * (speck_side_px + 1)
    window = core.padded(halo_px).intersection(grid.window)
    values = layers.read(grid.part(window))
    reasons = decide(rule, values.ndvi, values.temperature, values.height)
    if min_area_px > 1:
        clean(reasons, min_area_px, speck_side_px)
    return reasons[core.within(window).slices]
