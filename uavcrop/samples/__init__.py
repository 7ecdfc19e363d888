"""Ground samples, and their join to parcels."""
