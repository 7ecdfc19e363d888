"""Segment Anything: the networks, and the policies that prompt them. Imports no GDAL."""
