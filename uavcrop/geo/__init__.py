"""Grids, rasters, clouds, vectors and safe writing. Knows nothing of crops."""
