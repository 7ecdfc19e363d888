"""The headings that breeders and their programs give to a plot's number and its position."""

import re

import pandas as pd

from uavcrop.io.tables.sheets import find_column, key_without_unit


def _heading(words: str) -> re.Pattern[str]:
    """For a name without its case and punctuation, such as `fieldrowno` for `Field row no.`."""
    return re.compile(f"(field|plot|grid)?({words})(n|no|nr|num|number|id|index|号)?")


ROW = _heading("row|reihe|zeile|fila|linha|riga|rij|行")
COLUMN = _heading("col|column|pass|spalte|columna|coluna|colonn[ae]|kolom|列")
RANGE = _heading("range")
"""Breeders' word for a line of plots between two alleys. Their rows then run across the ranges."""
COORDINATE = re.compile(".*positioncoordinate([xy])")
"""BrAPI's, alone or after the path to it."""
PLACE = _heading(
    "(pos|position|coord)?[xy](pos|coord)?|r|c|pos|position|bed|tier|rang|run|rowcol"
    "|location|lon|longitude|lat|latitude|easting|northing"
)
"""These may hold a position, but do not say which."""
PLOT = re.compile(
    "(plot|observationunit|parcela|parcelle|parzelle|小区)(n|no|nr|num|number|id|dbid|name|code|号)?"
)
VARIETY = _heading("(variety|cultivar|genotype|germplasm|accession|hybrid)(name)?|品种")
TREATMENT = _heading("(treatment|trt)(name)?|处理")
ENTRY = _heading("(entry|line)(name)?")
DESIGN = _heading("block|rep|replicate|replication|区组|重复")
NAMING = re.compile("parcelid|id|names?|label|crop|名称|编号")


def headed(table: pd.DataFrame, heading: re.Pattern[str]) -> list[str]:
    """The columns of a `table` that have such a `heading`, and hold anything."""
    names = [str(name) for name in table if heading.fullmatch(key_without_unit(str(name)))]
    return [name for name in names if table[name].notna().any()]


def sown_by(table: pd.DataFrame) -> list[str]:
    """The columns of a `table` that tell replicates from other plots: variety and treatment."""
    names = [*headed(table, VARIETY), find_column(table, "name"), *headed(table, ENTRY)]
    treatments = headed(table, TREATMENT)[:1]
    return [*filter(None, names)][:1] + treatments


def is_heading(cell: str) -> bool:
    """Whether a `cell` holds one of the usual headings of a field book."""
    kinds = (ROW, COLUMN, RANGE, COORDINATE, PLOT, VARIETY, TREATMENT, ENTRY, DESIGN, NAMING)
    return any(kind.fullmatch(key_without_unit(cell)) for kind in kinds)


def is_field_book(table: pd.DataFrame) -> bool:
    """Whether a `table` places its parcels in rows and columns, or treats numbered plots."""
    is_placed = sum(bool(headed(table, heading)) for heading in (ROW, COLUMN, RANGE)) > 1
    return is_placed or bool(headed(table, PLOT) and sown_by(table))
