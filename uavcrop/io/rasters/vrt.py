"""Adjoining files as one raster, by way of a GDAL VRT that exists only as text."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from rasterio.dtypes import dtype_rev, typename_fwd

from uavcrop.geo.grid import Window
from uavcrop.io.rasters.datasets import absolute_name
from uavcrop.io.remote import Fingerprint


@dataclass(frozen=True)
class Block:
    """One file of a mosaic."""

    path: Path
    """The file."""
    window: Window
    """Its place in the mosaic, in pixels."""
    version: Fingerprint
    """The file as it was when the mosaic was laid out."""


@dataclass(frozen=True)
class Mosaic:
    """Files with the same bands and pixels, and where each lies."""

    blocks: tuple[Block, ...]
    """Where two overlap, the later one's data shows."""
    dtype: str
    """The type of the stored values."""
    background: tuple[float, ...]
    """For each band, the stored value that a block holds where it has no data."""
    nodata: float | None
    """The blocks' nodata tag."""
    has_masks: bool
    """Whether the blocks carry masks beside their bands."""
    compression: str
    """How the blocks are compressed, by GDAL's name for it."""

    def vrt(self) -> str:
        """The VRT's text, for GDAL to open. It may hold a secret, so never show it."""
        return _vrt(self)

    def between_blocks(self, window: Window) -> np.ndarray:
        """Which pixels of `window` lie in no block."""
        outside = np.ones((window.height, window.width), bool)
        for block in self.blocks:
            shared = block.window.intersection(window)
            if not shared.is_empty:
                outside[shared.within(window).slices] = False
        return outside


@lru_cache(maxsize=32)
def _vrt(mosaic: Mosaic) -> str:
    width = max(block.window.right for block in mosaic.blocks)
    height = max(block.window.bottom for block in mosaic.blocks)
    root = Element("VRTDataset", rasterXSize=str(width), rasterYSize=str(height))
    structure = SubElement(root, "Metadata", domain="IMAGE_STRUCTURE")
    SubElement(structure, "MDI", key="COMPRESSION").text = mosaic.compression
    # Open datasets are found by this text, so it must change when a block does.
    versions = [block.version for block in mosaic.blocks]
    SubElement(SubElement(root, "Metadata"), "MDI", key="VERSIONS").text = str(versions)
    data_type = typename_fwd[dtype_rev[mosaic.dtype]]
    for index, background in enumerate(mosaic.background, 1):
        band = SubElement(root, "VRTRasterBand", dataType=data_type, band=str(index))
        SubElement(band, "NoDataValue").text = repr(background)
        if mosaic.nodata is None:
            SubElement(band, "HideNoDataValue").text = "1"
        for block in mosaic.blocks:
            source = _add_source(band, block, str(index))
            if mosaic.has_masks:
                SubElement(source, "UseMaskBand").text = "true"
            else:
                SubElement(source, "NODATA").text = repr(background)
    if mosaic.has_masks:
        mask = SubElement(SubElement(root, "MaskBand"), "VRTRasterBand", dataType="Byte")
        for block in mosaic.blocks:
            SubElement(_add_source(mask, block, "mask,1"), "NODATA").text = "0"
    return tostring(root, encoding="unicode")


def _add_source(band: Element, block: Block, source_band: str) -> Element:
    window = block.window
    size = {"xSize": str(window.width), "ySize": str(window.height)}
    source = SubElement(band, "ComplexSource")
    SubElement(source, "SourceFilename", relativeToVRT="0").text = absolute_name(block.path)
    SubElement(source, "SourceBand").text = source_band
    SubElement(source, "SrcRect", size, xOff="0", yOff="0")
    SubElement(source, "DstRect", size, xOff=str(window.col), yOff=str(window.row))
    return source
