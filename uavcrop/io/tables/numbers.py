"""Numbers as people type them, with either decimal mark, and identifiers that look like numbers."""

import re
from collections.abc import Collection

import pandas as pd

from uavcrop.runtime.errors import InputError
from uavcrop.vocabulary.features import is_feature
from uavcrop.vocabulary.text import MISSING

NUMBER = {
    ".": r"[-+]?(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|[-+]?inf",
    ",": r"[-+]?(?:(?:\d{1,3}(?:\.\d{3})+|\d+)(?:,\d*)?|,\d+)(?:e[-+]?\d+)?|[-+]?inf",
}
"""By decimal mark. The other mark may separate thousands."""
THOUSANDS_MARK = {".": ",", ",": "."}
SPACED_THOUSANDS = "(?<=\\d)[ \u00a0\u202f\u2009'’](?=\\d{3})"
CODE = r"0\d+$|\d{16,}$"
"""Digits that a number would lose: a leading zero, or more than a float holds."""
LETTER_CODE = r"\d+e\d+$"
"""Such as `1E3`. Spreadsheets, R and Python give an exponent its sign."""
WHOLE_NUMBER = r"0|-?[1-9]\d{0,14}"
IDENTIFIER_NAME = re.compile(
    r"(.*[\W_])?(id|fid|oid|uid|no|nr|num|number|code)([\W_]\d+)?|id[\W_].*"
    r"|(object|parcel|plot|field|sample|point|feature)(id)?|row|col|column|index|#|unnamed: \d+"
    r"|.*编号|序号",
    re.IGNORECASE,
)
"""The headers of columns that say which parcel or sample a row is."""
NAMING = re.compile(r"(.*[\W_])?name|block|group|parcel_(id_in|before|after)", re.IGNORECASE)
"""Further headers under which digits are a name."""


def with_numbers(
    text: pd.DataFrame, subject: object, separator: str, text_columns: Collection[str] = ()
) -> pd.DataFrame:
    """The table with its columns of numbers converted, and empty cells as NaN.

    A column such as `1,234` fits both decimal marks. The other columns or the separator decide.

    Args:
        text: Cells of text, indexed by line number.
        subject: The file, for messages.
        separator: What stood between the cells.
        text_columns: Those that are known to hold text, whatever it looks like.
    """
    table = {}
    values = {}
    for name, column in text.items():
        if name in text_columns:
            table[name] = column.where(column != "")
        elif IDENTIFIER_NAME.fullmatch(name) or NAMING.fullmatch(name):
            table[name] = _identifiers(column)
        else:
            values[name] = _filled_cells(column)
    marks = {name: _fitting_marks(cells) for name, cells in values.items()}
    proven = {fitting[0] for fitting in marks.values() if len(fitting) == 1}

    for name, fitting in marks.items():
        if not fitting:
            table[name] = text[name].where(text[name] != "")
            continue
        if len(fitting) == 1:
            mark = fitting[0]
        elif len(proven) == 1:
            [mark] = proven
        else:
            _require_no_doubt(values[name], subject, separator)
            mark = "."
        digits = values[name].str.replace(THOUSANDS_MARK[mark], "").str.replace(mark, ".")
        table[name] = pd.to_numeric(digits).reindex(text.index)
    return pd.DataFrame({name: table[name] for name in text}, index=text.index)


def _identifiers(column: pd.Series) -> pd.Series:
    """As numbers only if each would be written again exactly as it is spelt."""
    filled = column[column != ""]
    if filled.str.fullmatch(WHOLE_NUMBER).all():
        kind = "int64" if len(filled) == len(column) else "Int64"
        return pd.to_numeric(filled).astype(kind).reindex(column.index)
    if filled.str.fullmatch(rf"(?:{WHOLE_NUMBER})\.0").all():  # from a GIS's field of reals
        return pd.to_numeric(filled).reindex(column.index)
    return filled.reindex(column.index)


def _filled_cells(column: pd.Series) -> pd.Series:
    """Those that hold a value, with plain digits and signs, and no spaces between thousands."""
    values = column.str.normalize("NFKC").str.lower()
    values = values.str.replace("−", "-")
    values = values.str.replace(SPACED_THOUSANDS, "", regex=True)
    return values[~values.isin(MISSING)]


def _fitting_marks(values: pd.Series) -> list[str]:
    """The decimal marks under which every value is a number."""
    if values.str.match(CODE).any():
        return []
    marks = [mark for mark, pattern in NUMBER.items() if values.str.fullmatch(pattern).all()]
    if marks and not is_feature(values.name) and _are_codes(values):
        return []
    return marks


def _are_codes(values: pd.Series) -> bool:
    """Whether the spelling carries meaning, as in `1E3`, or in `12.10` beside `12.1`."""
    if values.str.match(LETTER_CODE).any():
        return True
    if not values.str.fullmatch(r"\d+\.\d+").all():
        return False
    padded = values[values.str.contains(r"[1-9]0+$")]
    return bool(padded.str.rstrip("0").isin(values).any())


def _require_no_doubt(values: pd.Series, subject: object, separator: str) -> None:
    # Where commas separate the cells, a point is a decimal mark.
    doubtful_marks = "," if separator == "," else "[.,]"
    doubtful = values[values.str.contains(doubtful_marks)]
    if len(doubtful):
        raise InputError(
            f"{subject}, line {doubtful.index[0]}: in {values.name}, {doubtful.iloc[0]} could have "
            "a decimal mark or a thousands separator. Save the file without thousands separators."
        )
