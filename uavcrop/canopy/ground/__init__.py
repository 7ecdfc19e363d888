"""How a cell comes to be soil.

1. `lidar.py` or `dsm.py` describes the lowest surface in each cell, as `Cells`.
2. `segments.py` joins the cells that no step parts, and makes a table of those segments.
3. `labels.py` calls each segment soil, vegetation, an object or unknown. Nothing else decides that.

`find.py` turns a cloud's labels into its ground, and adds the single returns that reach the soil
through `gaps.py`. Where SMRF or the producer gives the ground, the same labels check it.
"""
