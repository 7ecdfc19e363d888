"""Refuse a table with too many rows before it is loaded."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from uavcrop.runtime.errors import LimitError
from uavcrop.runtime.limits import LIMITS, check_limit

REMEDY = "Split it by area into smaller files, and work on each in turn."
CHUNK_BYTES = 1 << 20
SHEET_IN_WORKBOOK = re.compile(r"xl/worksheets/[^/]+\.xml")


def check_rows(count: int, subject: str) -> None:
    """Refuse a table whose length is known.

    Args:
        count: Its rows.
        subject: The file, for the message.
    """
    check_limit("parcels", count, subject, REMEDY)


def has_many_lines(path: Path) -> bool:
    """Whether a text file has more line breaks than a table may have rows.

    Args:
        path: The file.
    """
    breaks = 0
    with path.open("rb") as file:
        for chunk in _chunks(file):
            breaks += chunk.count(b"\n") or chunk.count(b"\r")
            if breaks > LIMITS["parcels"]:
                return True
    return False


def check_text_rows(lines: Iterable[str], separator: str, subject: str) -> None:
    """Refuse a CSV file with too many rows, holding one line at a time.

    Args:
        lines: The file's text.
        separator: What stands between the cells.
        subject: The file, for the message.
    """
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    _check_filled((len(row) - row.count("") for row in rows), subject)


def check_workbook_rows(path: Path, subject: str) -> None:
    """Refuse a workbook with too many rows on a sheet, without parsing its XML.

    Args:
        path: An Excel workbook.
        subject: The file, for the message.
    """
    with ZipFile(path) as workbook:
        for name in filter(SHEET_IN_WORKBOOK.fullmatch, workbook.namelist()):
            with workbook.open(name) as sheet:
                _check_filled(_values_by_row(sheet), f"A sheet of {subject}")


def check_elements(path: Path, tag: str, subject: str) -> None:
    """Refuse an XML file with too many elements of one kind, without parsing or decoding it.

    Args:
        path: A KML or GPX file.
        tag: The name of the elements that become rows.
        subject: The file, for the message.
    """
    start_tag = re.compile(rb"<(?:[\w.-]+:)?" + tag.encode() + rb"[\s/>]")
    most = LIMITS["parcels"]
    count = 0
    unfinished = b""
    with path.open("rb") as file:
        for chunk in _chunks(file):
            text = unfinished + chunk.replace(b"\0", b"")  # which makes UTF-16's tags plain too
            whole, bracket, unfinished = text.rpartition(b">")
            unfinished = unfinished[-CHUNK_BYTES:]
            count += len(start_tag.findall(whole + bracket))
            if count > most:
                raise _too_many_rows(subject)


def _values_by_row(sheet: IO[bytes]) -> Iterator[int]:
    unfinished = b""
    for chunk in _chunks(sheet):
        *rows, unfinished = (unfinished + chunk).split(b"</row>")
        unfinished = unfinished[-CHUNK_BYTES:]  # formatted empty rows have no closing tag
        for row in rows:
            yield row.count(b"</v>") - row.count(b"<v></v>") + row.count(b"</is>")


def _check_filled(values_by_row: Iterable[int], subject: str) -> None:
    """Empty rows do not count, and nor do titles and notes, which fill one cell."""
    most = LIMITS["parcels"]
    filled = (values for values in values_by_row if values > 1)
    beyond_limit = islice(filled, most + 1, None)  # the header is no row
    if next(beyond_limit, None):
        raise _too_many_rows(subject)


def _too_many_rows(subject: str) -> LimitError:
    most = LIMITS["parcels"]
    return LimitError(f"{subject} has more than {most:,} rows; the limit is {most:,}. {REMEDY}")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK_BYTES), b"")
