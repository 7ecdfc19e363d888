"""The terrain: the soil that was seen, interpolated, with its uncertainty, and over a season."""
