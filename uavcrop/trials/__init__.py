"""Field trials: plots from their corners and a field book, and their curves over a season."""
