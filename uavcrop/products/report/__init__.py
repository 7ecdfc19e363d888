"""The report: one HTML file that needs no network.

    page       fills the templates, and inlines the stylesheet and the script
    site       what every section needs of the parcels: ids, hectares, colours, a frame
    answer     what grows where; with checks, what to look at again
    looks      before sampling: each kind of parcel in words
    layers     the map's season and dates; with frame and pictures, its outlines and imagery
    values     NDVI, cover and height on the map; with trial, each variety's mean and odd plots
    curves     greenness through the season; with flows, the hectares from crop to crop
               and with series_charts, greenness, cover and height by any attribute
    scores     validation's figures

The modules work out the figures, and the sentences around them stand in `templates`.
"""

from uavcrop.products.report.page import render_report

__all__ = ["render_report"]
