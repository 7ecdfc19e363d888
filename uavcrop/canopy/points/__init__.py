"""A cloud's points on disk: sorted into squares, with strips levelled and outliers marked."""
