"""CSV and Excel tables as people save them, and CSV that a spreadsheet opens safely."""

import csv
import io
import re
import warnings
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from uavcrop.io.tables.cells import FORMULA_START, Cells
from uavcrop.io.tables.sizes import check_text_rows, check_workbook_rows, has_many_lines
from uavcrop.io.tables.text import read_text
from uavcrop.runtime.errors import InputError
from uavcrop.vocabulary.text import as_text

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
SHEET_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES)
SEPARATORS = ",;\t|"
LINES_TO_TELL_SEPARATOR = 60
COLUMNS_IN_MESSAGE = 20
CACHED_NAMES = 4096
MANY_CELLS = 500_000
"""pandas takes a second over so many. Arrow is far faster, but puts all text in quotes."""


def read_text_cells(
    path: Path, encoding: str | None, subject: str, text_columns: list[str] | None = None
) -> Cells:
    """The cells of a file whose values are separated by commas, semicolons, tabs or bars.

    Args:
        path: The file.
        encoding: Its encoding. Without one, it is UTF-8.
        subject: The file, for messages.
        text_columns: Those that hold text, if we wrote the file and so know.
    """
    if has_many_lines(path):
        _check_length(path, encoding, subject)
    text = read_text(path, encoding, subject)
    # The outline of a parcel can be longer than the csv module allows a cell to be.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    separator = _separator(text.splitlines()[:LINES_TO_TELL_SEPARATOR])
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    ends_mid_line = not text.endswith("\n")
    return Cells(list(rows), subject, separator, ends_mid_line, text_columns)


def read_workbook_cells(path: Path, subject: str) -> tuple[dict[str, Cells], set[str]]:
    """The cells of each sheet by its name, and the names of the hidden sheets.

    Args:
        path: An Excel workbook.
        subject: The file, for messages.
    """
    try:
        check_workbook_rows(path, subject)
        with warnings.catch_warnings():
            # openpyxl tells of styles and drop-down lists that it does not read.
            warnings.filterwarnings("ignore", module="openpyxl")
            with pd.ExcelFile(path, engine="openpyxl") as workbook:
                hidden = {sheet.title for sheet in workbook.book if sheet.sheet_state != "visible"}
                sheets = pd.read_excel(
                    workbook, None, header=None, dtype=str, keep_default_na=False
                )
    except (BadZipFile, ParseError, ValueError, KeyError) as error:
        raise InputError(
            f"{subject} cannot be read as an Excel workbook. Save it again as .xlsx."
        ) from error

    cells = {}
    for name, sheet in sheets.items():
        place = f"{subject}, sheet {name!r}" if len(sheets) > 1 else subject
        cells[name] = Cells(sheet.fillna("").to_numpy().tolist(), place)
    return cells, hidden


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write UTF-8 with the mark that Excel needs, and an apostrophe before text that it would run.

    Args:
        table: The table. Its index is left out.
        path: The file to write.
    """
    safe = table.rename(columns=_kept_as_text)
    for name in safe.select_dtypes(exclude="number"):
        safe[name] = safe[name].astype(object).map(_kept_as_text)
    is_large = safe.size > MANY_CELLS
    by_pandas = safe.head(0) if is_large else safe
    by_pandas.to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\n")
    if is_large:
        texts = dict.fromkeys(safe.select_dtypes(exclude="number"), "str")
        rows = pa.Table.from_pandas(safe.astype(texts), preserve_index=False)
        with path.open("ab") as file:
            arrow_csv.write_csv(rows, file, arrow_csv.WriteOptions(include_header=False))


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """The first of these columns that exists, whatever its case, spacing or bracketed unit.

    Args:
        table: The table.
        names: The names that the column may have, the likeliest first.
    """
    columns = [str(column) for column in table.columns]
    for name in names:
        for simplify in (str, column_key, key_without_unit):  # the closest match wins
            for column in columns:
                if simplify(column) == simplify(name):
                    return column
    return None


def texts_in(table: pd.DataFrame, *names: str) -> pd.Series:
    """The first of these columns as text, which is empty if the `table` has none of the `names`."""
    column = find_column(table, *names)
    return pd.Series(as_text(table[column]) if column else "", table.index, dtype=object)


def require_column(table: pd.DataFrame, name: str, subject: object, option: str) -> str:
    """Like `find_column`, with an error that lists the columns if there is none.

    Args:
        table: The table.
        name: The column's name, as the user typed it.
        subject: The file, for the message.
        option: The flag that names the column, such as `--label`.
    """
    column = find_column(table, name)
    if column is None:
        raise InputError(
            f"{subject} has no column {name!r} for {option}. It has {column_list(table)}."
        )
    return column


def column_list(table: pd.DataFrame) -> str:
    """The first columns' names, for a message.

    Args:
        table: The table.
    """
    return ", ".join(map(str, table.columns[:COLUMNS_IN_MESSAGE]))


@lru_cache(maxsize=CACHED_NAMES)
def column_key(name: str) -> str:
    """What is left of a name without its case, spaces and punctuation.

    Args:
        name: A column's name.
    """
    return re.sub(r"[\W_]+", "", name.casefold())


@lru_cache(maxsize=CACHED_NAMES)
def key_without_unit(name: str) -> str:
    """The same for a `name` up to its first bracket."""
    return column_key(re.sub(r"[(（\[].*", "", name))


def _kept_as_text(value: object) -> object:
    if isinstance(value, str) and re.match(f"'*{FORMULA_START}", value):
        return f"'{value}"
    return value


def _check_length(path: Path, encoding: str | None, subject: str) -> None:
    # Whatever else is wrong with the file is reported when it is read.
    with (
        suppress(UnicodeError, LookupError, csv.Error),
        path.open(encoding=encoding or "UTF-8") as file,
    ):
        start = list(islice(file, LINES_TO_TELL_SEPARATOR))
        check_text_rows(chain(start, file), _separator(start), subject)


def _separator(lines: list[str]) -> str:
    """The one that cuts the most lines into the same number of cells."""

    def merit(separator: str) -> tuple[int, bool]:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        lines_by_width = Counter(len(row) for row in rows if len(row) > 1)
        agreeing = max(lines_by_width.values(), default=0)
        # In a tie, the commas are taken to be decimal marks.
        wins_ties = agreeing > 0 and separator != ","
        return agreeing, wins_ties

    return max(SEPARATORS, key=merit)
