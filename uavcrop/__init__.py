"""Drone flights to maps of parcels and crops."""

__version__ = "0.1.0"
