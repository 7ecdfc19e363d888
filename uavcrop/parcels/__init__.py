"""Parcels from imagery, by SAM or by multiresolution segmentation."""
