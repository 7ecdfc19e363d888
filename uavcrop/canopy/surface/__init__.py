"""The canopy's top, from the highest returns."""
