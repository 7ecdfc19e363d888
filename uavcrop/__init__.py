"""Drone flights to maps of parcels and crops. `uavcrop.api` has one function per stage."""

__version__ = "0.2.0"
