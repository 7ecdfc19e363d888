"""A seeded synthetic season with known truth, after the crop-mapping paper's site."""
