"""A large CSV file of features that we wrote, read many times faster than a sheet of any kind."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from uavcrop.io.tables.cells import Cells
from uavcrop.io.tables.sizes import has_many_lines
from uavcrop.vocabulary.features import is_feature

LARGE_BYTES = 200_000  # a smaller file takes a tenth of a second either way
FIRST_LINE_OF_DATA = 2


def read_own_features(path: Path, subject: str, text_columns: list[str]) -> pd.DataFrame | None:
    """The table, or None if it is small, holds no features, or was saved again in another form.

    Arrow reads the features, which are plain numbers. The few other columns are read as any
    sheet's are.

    Args:
        path: A CSV file with our record beside it.
        subject: The file, for messages.
        text_columns: Those that the record says hold text.
    """
    if path.stat().st_size < LARGE_BYTES or has_many_lines(path):
        return None
    parsing = arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
    try:
        with arrow_csv.open_csv(path, parse_options=parsing) as start:
            names = start.schema.names
        features = [name for name in names if is_feature(name) and name not in text_columns]
        if not features or "parcel_id" not in names or len(set(names)) < len(names):
            return None
        types = dict.fromkeys(names, pa.string()) | dict.fromkeys(features, pa.float64())
        converting = arrow_csv.ConvertOptions(column_types=types)
        table = arrow_csv.read_csv(path, None, parsing, converting).to_pandas()
    except (pa.ArrowInvalid, UnicodeError):
        return None

    table.index += FIRST_LINE_OF_DATA
    others = table.drop(columns=features)
    rows = [list(others), *others.to_numpy().tolist()]
    attributes = Cells(rows, subject, text_columns=text_columns).table()
    if list(attributes) != list(others) or len(attributes) != len(table):
        return None
    return attributes.join(table[features])[names]
