"""Canopy height from point clouds or surface models, and alignment of clouds."""
