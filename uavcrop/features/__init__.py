"""Vegetation indices and GLCM texture, per pixel and per parcel."""
