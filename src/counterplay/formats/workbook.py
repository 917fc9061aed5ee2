"""Excel workbooks. Each sheet becomes CSV, a line for a row, so that one reader serves both."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

from counterplay.core.archives import checked_zip
from counterplay.core.errors import InputError, quoted

MAX_WORKBOOK_BYTES, MAX_CELLS = 128 * 2**20, 5_000_000
MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]{1,3}[0-9]{1,7}):[A-Z]{1,3}([0-9]{1,7})"')
# A program that writes a formula does not work it out. An empty text that Excel worked out has t="str".
UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


class Book(NamedTuple):
    sheets: dict[str, str]  # those that hold anything, by name
    hidden: set[str]

    @property
    def shown(self) -> dict[str, str]:
        return {name: text for name, text in self.sheets.items() if name not in self.hidden} or self.sheets


def open_book(data: bytes) -> Book:
    import openpyxl  # Slow to import, and most runs have no workbook.

    if "xl/workbook.xml" not in checked_zip(io.BytesIO(data), len(data), MAX_WORKBOOK_BYTES).namelist():
        raise InputError("this zip is no Excel workbook. Save a workbook as XLSX, and unpack an archive.")
    try:
        with warnings.catch_warnings(action="ignore"):  # They concern features that it would not save.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            sheets = {sheet.title: _as_csv(sheet) for sheet in book.worksheets}
    except InputError:
        raise
    except Exception as error:  # A damaged workbook raises errors of every kind.
        raise InputError(f"the workbook is damaged ({quoted(error, 120)}). Save it again.") from None
    if not (filled := {name: text for name, text in sheets.items() if text.strip(',"\r\n ')}):
        raise InputError("the workbook is empty.")
    return Book(filled, {sheet.title for sheet in book.worksheets if sheet.sheet_state != "visible"})


def _as_csv(sheet: Any) -> str:
    text, cells = io.StringIO(), 0
    writer = csv.writer(text)
    for row in _rows(sheet):
        if (cells := cells + len(row) + 1) > MAX_CELLS:
            raise InputError(
                f"the sheet {quoted(sheet.title)} spans more than the limit of {MAX_CELLS:,} cells."
            )
        writer.writerow(row)
    return text.getvalue()


def _rows(sheet: Any) -> Iterator[list[str]]:
    """A cell that is merged down stands in each of its rows."""
    from openpyxl.utils import coordinate_to_tuple

    # The streaming reader shows neither merges nor formulas beside values.
    with sheet._get_source() as source:
        xml = source.read()
    merged = {coordinate_to_tuple(first.decode()): int(last) for first, last in MERGED_DOWN.findall(xml)}
    uncalculated = {coordinate_to_tuple(name.decode()) for name in UNCALCULATED.findall(xml)}
    sheet.reset_dimensions()  # Many programs state them wrongly.
    carried: dict[int, tuple[int, str]] = {}
    for number, cells in enumerate(sheet.iter_rows(), 1):
        row = list(map(_shown, cells))
        carried = {column: item for column, item in carried.items() if item[0] >= number}
        row += [""] * (max(carried, default=0) - len(row))
        for column, (_, value) in carried.items():
            row[column - 1] = value
        for column in range(1, len(row) + 1) if merged or uncalculated else ():
            if (number, column) in uncalculated:
                row[column - 1] = "a formula that Excel has not yet worked out"
            if (number, column) in merged:
                carried[column] = merged[number, column], row[column - 1]
        yield row


def _shown(cell: Any) -> str:
    value = cell.value
    if type(value) not in (int, float):
        return "" if value is None else " ".join(str(value).split())
    if "%" in cell.number_format:
        # A percent sign in quotes is only text, and does not multiply.
        is_scaled = "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format)
        return f"{value * (100 if is_scaled else 1):.10f}".rstrip("0").rstrip(".") + "%"
    return f"{value:.15g}"
