"""Find the imagery and the clouds in the folders that photogrammetry programs export."""

import re
from collections.abc import Sequence
from pathlib import Path

from uavcrop.io.imagery.blocks import are_blocks
from uavcrop.io.rasters.raster import Raster
from uavcrop.runtime.errors import require
from uavcrop.vocabulary.bands import REFLECTIVE, band_in

# Best first: calibrated bands before pictures. Matched against the lower-case file name.
# Pix4Dmapper calls the output of a colour camera group1, group2 and so on.
IMAGE_PATTERNS = (
    r".*_transparent_reflectance_(?!group\d).*\.tiff?",  # Pix4Dmapper
    r".*_noalpha_reflectance_(?!group\d).*\.tiff?",
    r".*orthomosaic.*\.data\.tiff?",  # Pix4Dfields
    r"result_(blue|green|red|rededge|nir)\.tiff?",  # DJI Terra
    r"odm_orthophoto\.tiff?",  # OpenDroneMap
    r".*_transparent_mosaic_group\d+\.tiff?",
    r".*_mosaic_group\d+\.tiff?",
    r".*_transparent_reflectance_group\d+\.tiff?",
    r".*_noalpha_reflectance_group\d+\.tiff?",
    r"result\.tiff?",
)
CLOUD_PATTERNS = (
    r"cloud_merged\.la[sz]",  # DJI Terra writes it beside the blocks that it joins
    r"odm_georeferenced_model\.laz",
    r".*_densified_point_cloud\.la[sz]",
    r".*\.la[sz]",
)
NOT_IMAGERY = re.compile(
    r"(?<![a-z])(dsm|dtm|dem|chm|mask|thermal|preview|[a-z]?ndvi|ndre)(?![a-z])"
)
EXPORT_SUBFOLDERS = ("odm_orthophoto", "map", "4_index", "reflectance", "3_dsm_ortho", "2_mosaic")
"""The folders that those programs make on the way to the imagery."""
MAX_LISTED = 8


def image_files(paths: Sequence[Path]) -> list[Path]:
    """The files that the user's `paths` stand for: themselves, or a folder's imagery."""
    require(paths, "No image was given.")
    files = []
    for path in paths:
        files += _images_in(path) if path.is_dir() else [path]
    return files


def cloud_files(paths: Sequence[Path]) -> list[Path]:
    """The LAS and LAZ files that the user's `paths` stand for, each once."""
    require(paths, "No point cloud was given.")
    files: list[Path] = []
    for path in paths:
        found = _first_match(path, CLOUD_PATTERNS) if path.is_dir() else [path]
        require(found, f"{path} holds no .las or .laz file. Name the cloud itself.")
        _require_one_folder(path, found)
        files += {file.stem: file for file in found}.values()  # a.las and a.laz are one cloud
    return list({file.resolve(): file for file in files}.values())


def _images_in(folder: Path) -> list[Path]:
    found = _first_match(folder, IMAGE_PATTERNS) or _plain_images_in(folder)
    _require_one_folder(folder, found)
    return found


def _plain_images_in(folder: Path) -> list[Path]:
    """In a folder of no known layout: one file per band, the only image, or a mosaic's blocks."""
    tiffs = _first_match(folder, [r".*\.tiff?"])
    images = [file for file in tiffs if not NOT_IMAGERY.search(file.stem.lower())]
    named = [file for file in images if band_in(file.stem) in REFLECTIVE]
    if len(named) > 1:
        return named
    listed = ", ".join(file.name for file in images[:MAX_LISTED]) or "no GeoTIFF"
    require(
        len(images) == 1 or _are_blocks(images),
        f"It is not clear which image {folder} stands for ({listed}). Name the files.",
    )
    return images


def _are_blocks(files: list[Path]) -> bool:
    return bool(files) and are_blocks([Raster.open(file, georeferenced=False) for file in files])


def _require_one_folder(folder: Path, files: list[Path]) -> None:
    places = sorted({str(file.parent) for file in files})
    require(
        len(places) == 1,
        f"{folder} holds several exports ({', '.join(places[:MAX_LISTED])}). Name one of them.",
    )


def _first_match(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """The files under the folder that match the first pattern which any of them does."""
    files = [file for file in sorted(folder.rglob("*")) if _is_listed(file.relative_to(folder))]
    for pattern in patterns:
        found = [file for file in files if re.fullmatch(pattern, file.name.lower())]
        if found:
            return found
    return []


def _is_listed(relative: Path) -> bool:
    """Hidden files are not. Nor is Pix4D's `tiles`, which repeats the mosaic in pieces."""
    return not any(part.startswith(".") or part == "tiles" for part in relative.parts)
