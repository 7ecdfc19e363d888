"""Made-up land and made-up cameras, for networks to learn from. It needs no GDAL.

Every range and share of the painting was set by eye, to give a wide variety. None was fitted.
Lengths are in pixels of the view, and colours run from 0 to 1.
"""
