"""Hand a crop map to others: vector formats, an area table and a QGIS style."""
