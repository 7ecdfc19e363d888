"""Scores of class maps, masks and parcels, and tests between methods."""
