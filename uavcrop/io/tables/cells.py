"""Find the table among a sheet's cells: below any title, and above any notes."""

import re
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from uavcrop.io.tables.numbers import with_numbers
from uavcrop.runtime.errors import require
from uavcrop.vocabulary.text import MISSING

FORMULA_START = "[=+\\-@\t\r]"
"""A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first."""
BLANKS = ("", "-", "--", "–", "—")
TOTALS = ("total", "totals", "合计", "总计")
COMMENT = r"#\s"
NUMERAL = r"[-+\d.,]+"
HEADER_FILL = 0.6
"""A header fills at least this share of the cells of a usual row, and a title does not.

It was chosen by trial on the sheets in the tests.
"""
UNIT = re.compile(
    r"[(\[（].*[)\]）]"
    r"|(decimal |dec\.? ?)?(°|º|deg\.?|degrees?|degrés?|dd|度)[ _]?(n|s|e|w|c|f|north|east)?"
    r"|[cmkn]?m[2²]?|met(er|re)s?|ft|feet|in|inch(es)?|ha|mu|%|k?g|t/ha|kg/ha|米|厘米|亩"
    r"|units?|wgs ?84|[ymd]{2,4}([-/.][ymd]{2,4}){2}",
    re.IGNORECASE,
)
OTHER_LENGTHS = ("cm", "mm", "ft", "feet", "in", "inch", "inches")


@dataclass(frozen=True)
class Cells:
    """The text of a CSV file, or of one sheet of a workbook."""

    rows: list[list[str]]
    """As they stand in the file, empty ones too."""
    subject: str
    """The file and sheet, for messages."""
    separator: str = ","
    """What stood between the cells."""
    ends_mid_line: bool = False
    """Whether a text file lacks its last line break, as one that was cut short does."""
    text_columns: list[str] | None = None
    """The columns that hold text, if we wrote the file and so know."""

    @cached_property
    def text(self) -> pd.DataFrame:
        """The table as text, indexed by line number. It is empty if there is none."""
        if len(self._lines) < 2:
            return pd.DataFrame()
        names = self._lines.loc[self._header_line]
        body = self._lines.loc[self._header_line + 1 :]
        is_header_again = (body == names).all(axis=1)  # where two files were joined
        body = body[~is_header_again]
        if not self._is_our_row(body.tail(1)).all():
            body = _without_notes(body, (self._lines != "").sum(axis=1).max())

        if len(body) > 1 and _holds_units(body.iloc[0], body.iloc[1:]):
            units = body.iloc[0]
            names = names.combine(units, _with_unit)
            body = body[(body != units).any(axis=1)]

        is_named = names != ""
        return body.loc[:, is_named].set_axis(list(names[is_named]), axis=1)

    def table(self) -> pd.DataFrame:
        """The same table, checked, and with its columns of numbers converted."""
        require(len(self.text), f"{self.subject} holds no rows of data.")
        self._check_widths()
        twice = self.text.columns[self.text.columns.duplicated()]
        require(
            twice.empty,
            f"{self.subject}: two columns are called {', '.join(twice)}. "
            "The first row must name each column once.",
        )
        return with_numbers(self.text, self.subject, self.separator, self.text_columns or ())

    @cached_property
    def _lines(self) -> pd.DataFrame:
        """Trimmed cells by line number, without empty lines and comments."""
        numbers = range(1, len(self.rows) + 1)
        width = max(map(len, self.rows), default=0)
        padded = [row + [""] * (width - len(row)) for row in self.rows]
        cells = pd.DataFrame(padded, index=numbers, dtype="str")
        if not cells.size:
            return pd.DataFrame()
        cells = cells.apply(_trimmed)
        is_filled = ~cells.isin(BLANKS).all(axis=1)
        is_comment = cells.iloc[:, 0].str.match(COMMENT) & ~self._is_our_row(cells)
        return cells[is_filled & ~is_comment]

    def _is_our_row(self, cells: pd.DataFrame) -> pd.Series:
        """In our own file, a row that is filled to its end is data, even if its id is `Total`."""
        return (cells.iloc[:, -1] != "") & (self.text_columns is not None)

    @cached_property
    def _header_line(self) -> int:
        filled = (self._lines != "").sum(axis=1)
        enough = max(HEADER_FILL * filled.median(), 2)
        enough = min(enough, filled.max())  # a table may have one column
        return int(filled.index[filled >= enough][0])

    def _check_widths(self) -> None:
        header = self.rows[self._header_line - 1]
        lines = self.text.index
        for line in lines:
            surplus = self.rows[line - 1][len(header) :]
            require(
                not any(cell.strip() for cell in surplus),
                f"{self.subject}, line {line}: more values than the header's {len(header)}. "
                "Quote text that holds the separator.",
            )

        if self.ends_mid_line:
            *earlier, last = [len(self.rows[line - 1]) for line in lines]
            require(
                last >= min([len(header), *earlier]),
                f"{self.subject} ends in the middle of line {lines[-1]}. "
                "If it was cut short, copy it again.",
            )


def _trimmed(column: pd.Series) -> pd.Series:
    """Without stray spaces, or the apostrophe that keeps text from being a formula."""
    return column.str.strip().str.replace(f"^'(?='*{FORMULA_START})", "", regex=True)


def _without_notes(body: pd.DataFrame, columns: int) -> pd.DataFrame:
    """Without the notes and totals under a table. Beside two columns, they may be rows."""
    if columns <= 2:
        return body
    while len(body) and _is_note(body.iloc[-1]):
        body = body.iloc[:-1]
    return body


def _is_note(row: pd.Series) -> bool:
    filled = row[row != ""]
    first = filled.iloc[0]
    if len(filled) == 1:
        return not re.fullmatch(NUMERAL, first)
    return first.lower().rstrip(":：") in TOTALS


def _holds_units(row: pd.Series, below: pd.DataFrame) -> bool:
    """Whether a row has no number, and nothing but units above the columns of numbers."""
    if row.str.fullmatch(NUMERAL).where(row != "-", False).any():
        return False
    first_rows = below.head(20)
    is_numeric = first_rows.apply(lambda column: column.str.match(r"[-+−]?[.,]?\d")).any()
    stated = [cell for cell in row[is_numeric] if cell.lower() not in MISSING]
    return bool(stated) and all(UNIT.fullmatch(cell) for cell in stated)


def _with_unit(name: str, unit: str) -> str:
    """A length that is not in metres keeps its unit, so that it cannot pass for one that is."""
    unit = unit.strip("()[]（） ").lower()
    if name and unit in OTHER_LENGTHS:
        return f"{name} ({unit})"
    return name
