"""CSV that a spreadsheet opens as text and numbers, never as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from counterplay.core.text import printable

# Where the list separator is a semicolon, a spreadsheet also starts a cell after one.
FORMULA_START = re.compile(r"(^|;)(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    for row in rows:
        writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in row)
    return "\ufeff" + text.getvalue()  # Without the mark, Excel does not read UTF-8.


def _as_text(cell: str) -> str:
    return FORMULA_START.sub(r"\1'", printable(cell).replace("\n", " "))
