"""The headings that breeders and their programs give to a plot's number and its position."""

import re

import pandas as pd

from uavcrop.io.tables.sheets import column_key


def _heading(words: str) -> re.Pattern[str]:
    """For a name without its case and punctuation, such as `fieldrowno` for `Field row no.`."""
    return re.compile(f"(field|plot|grid)?({words})(n|no|nr|num|number|id|index|号)?")


ROW = _heading("row|reihe|zeile|fila|linha|riga|rij|行")
COLUMN = _heading("col|column|pass|spalte|columna|coluna|colonn[ae]|kolom|列")
RANGE = _heading("range")
"""Breeders' word for a line of plots between two alleys. Their rows then run across the ranges."""
COORDINATE = re.compile(".*positioncoordinate([xy])")
"""BrAPI's, alone or after the path to it."""
PLACE = _heading("(pos|position|coord)?[xy](pos|coord)?|r|c|pos|position|bed|tier|rang|rowcol")
"""These may hold a position, but do not say which."""
PLOT = re.compile(
    "(plot|observationunit|parcela|parcelle|parzelle|小区)(n|no|nr|num|number|id|dbid|name|code|号)?"
)
TREATMENT = _heading(
    "(variety|cultivar|genotype|germplasm|accession|hybrid|line|entry|treatment|trt)(name)?|品种|处理"
)
DESIGN = _heading("block|rep|replicate|replication|区组|重复")
NAMING = re.compile("parcelid|id|names?|label|crop|名称|编号")


def headed(table: pd.DataFrame, heading: re.Pattern[str]) -> list[str]:
    """The columns of a `table` that have such a `heading`, and hold anything."""
    names = [str(name) for name in table if heading.fullmatch(column_key(str(name)))]
    return [name for name in names if table[name].notna().any()]


def is_heading(cell: str) -> bool:
    """Whether a `cell` holds one of the usual headings of a field book."""
    kinds = (ROW, COLUMN, RANGE, COORDINATE, PLOT, TREATMENT, DESIGN, NAMING)
    return any(kind.fullmatch(column_key(cell)) for kind in kinds)


def is_field_book(table: pd.DataFrame) -> bool:
    """Whether a `table` places its parcels in rows and columns, or treats numbered plots."""
    is_placed = sum(bool(headed(table, heading)) for heading in (ROW, COLUMN, RANGE)) > 1
    return is_placed or bool(headed(table, PLOT) and headed(table, TREATMENT))
