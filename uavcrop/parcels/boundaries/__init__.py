"""The boundary network: a small U-Net that knows where a field ends. It needs no GDAL."""
