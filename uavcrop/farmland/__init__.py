"""The farmland mask from NDVI, temperature and height."""
