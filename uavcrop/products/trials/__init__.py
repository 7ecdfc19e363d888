"""What people who run field trials read.

grid      lays out the plots; with preview, a picture to check them by
series    follows them through the dates; with chart and workbook, their curves and sheets
"""
