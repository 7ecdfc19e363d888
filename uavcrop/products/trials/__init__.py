"""What people who run field trials read.

grid       the command that lays out the plots; with preview, a picture to check them by
series     the command that merges the dates
followed   what it writes, and `run` too; with lines and chart, the picture of the curves
"""
