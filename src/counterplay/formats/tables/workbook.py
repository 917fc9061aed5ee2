"""Excel workbooks. Each sheet becomes CSV, a line for a row, so that one reader serves both."""

import colorsys
import csv
import io
import re
import warnings
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

from counterplay.core.errors import InputError, did_you_mean, listed, quoted
from counterplay.core.io.archives import ZIP, checked_zip
from counterplay.core.io.files import opening
from counterplay.core.text import spelling
from counterplay.formats.tables.table import THOUSANDS_POINT, Sheet, Spot, csv_sheet

MAX_WORKBOOK_BYTES, MAX_CELLS, MAX_COLUMNS = 128 * 2**20, 5_000_000, 16_384
MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]{1,3}[0-9]{1,7}):[A-Z]{1,3}([0-9]{1,7})"')
# A program that writes a formula does not work it out. An empty text that Excel worked out has t="str".
UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
OUT_OF_SIGHT = re.compile(
    rb"""<(?:\w+:)?(row|col)( [^<>]*?\b(?:hidden=.(?:1|true)|(?:ht|width)=.0["'])[^<>]*)>"""
)
STRUCK = "is struck out, so it may or may not count. Delete what does not count, and clear the line."
NOT_WORKED_OUT = "is a formula that has not been worked out. Open the workbook in Excel, and save it."

Book = dict[str, Sheet]  # the sheets that hold anything, by name
STRIKE = re.compile(rb"""<strike(?! val=.(?:0|false))""")
SHARED_TEXT = re.compile(rb'<c r="(\w+)"[^<>]* t="s"[^<>]*><v>([0-9]+)<')
ACCENT = re.compile(rb"""<a:accent[1-6]>\s*<a:\w+ [^<>]*?["']([0-9A-Fa-f]{6})["']""")
FIRST_ACCENT = 4  # The theme's colours before it are those of text and paper.


def shown(book: Book) -> Book:
    return {name: sheet for name, sheet in book.items() if not sheet.is_hidden} or book


def named_sheet(sheets: Book, wanted: str) -> str:
    for name in sheets:
        if spelling(name) == spelling(wanted):
            return name
    raise InputError(f"there is no sheet {quoted(wanted)}.{did_you_mean(wanted, sheets)}")


def only_sheet(data: bytes) -> Sheet:
    """A CSV file, or a workbook that shows one sheet."""
    if not data.startswith(ZIP):
        return csv_sheet(data)
    with opening():
        book = open_book(data)
    sheet, *others = shown(book).values()
    if others:
        raise InputError(f"the workbook has the sheets {listed(map(quoted, shown(book)))}. Save one alone.")
    hidden = [quoted(name) for name in book if name != sheet.name]
    return sheet._replace(notes=(f"Hidden sheets, passed over: {listed(hidden)}.",) * bool(hidden))


def open_book(data: bytes) -> Book:
    import openpyxl  # Slow to import, and most runs have no workbook.

    archive = checked_zip(io.BytesIO(data), len(data), MAX_WORKBOOK_BYTES)
    if "xl/workbook.xml" not in archive.namelist():
        raise InputError("this zip is no Excel workbook. Save a workbook as XLSX, and unpack an archive.")
    try:
        with warnings.catch_warnings(action="ignore"):  # They concern features that it would not save.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            looks = Looks(book, archive)
            sheets = [_sheet(sheet, looks) for sheet in book.worksheets]
    except InputError:
        raise
    except Exception as error:  # A damaged workbook raises errors of every kind.
        raise InputError(f"the workbook is damaged ({quoted(error, 120)}). Save it again.") from None
    if not (filled := {sheet.name: sheet for sheet in sheets if sheet.text.strip(',"\r\n ')}):
        raise InputError("the workbook is empty.")
    return filled


def _sheet(source: Any, looks: Looks) -> Sheet:
    # The streaming reader shows no merges, no hidden rows, and no formulas beside values.
    with source._get_source() as stream:
        xml = stream.read()
    faults = dict.fromkeys(map(_spot, UNCALCULATED.findall(xml)), NOT_WORKED_OUT)
    uncalculated = set(faults)
    faults |= dict.fromkeys(map(_spot, looks.partly_struck(xml)), STRUCK)
    colours: dict[Spot, str] = {}
    text, size, numbers_as_text = io.StringIO(), 0, set[str]()
    writer = csv.writer(text)
    for number, cells in _rows(source, xml):
        if (size := size + len(cells) + 1) > MAX_CELLS:
            raise InputError(
                f"the sheet {quoted(source.title)} spans more than the limit of {MAX_CELLS:,} cells."
            )
        row = list(map(_shown, cells))
        for column, cell in enumerate(cells):
            is_struck, colour = looks.of(cell)
            if is_struck and row[column]:
                faults[number, column] = STRUCK
            if colour:
                colours[number, column] = colour
            if type(cell.value) is str and THOUSANDS_POINT.fullmatch(row[column]):
                numbers_as_text.add(row[column])
            if (number, column) in uncalculated:
                row[column] = "formula"
        writer.writerow(row)
    is_hidden = source.sheet_state != "visible"
    return Sheet(
        text.getvalue(), (), source.title, is_hidden, *_hidden(xml), faults, colours, numbers_as_text
    )


def _spot(name: bytes) -> Spot:
    from openpyxl.utils import coordinate_to_tuple

    number, column = coordinate_to_tuple(name.decode())
    return number, column - 1


def _hidden(xml: bytes) -> tuple[set[int], set[int]]:
    """The numbers of the hidden rows, and the indexes of the hidden columns."""
    rows, spans = set[int](), set[tuple[int, int]]()
    for tag, attributes in OUT_OF_SIGHT.findall(xml):
        stated = {name: int(value) for name, value in re.findall(rb" (r|min|max)=.([0-9]+)", attributes)}
        if tag == b"row":
            rows.add(stated[b"r"])
        else:
            spans.add((stated[b"min"] - 1, min(stated[b"max"], MAX_COLUMNS)))
    columns, reached = set[int](), 0
    for first, end in sorted(spans):
        columns.update(range(max(first, reached), end))
        reached = max(reached, end)
    return rows, columns


def _rows(source: Any, xml: bytes) -> Iterator[tuple[int, list[Any]]]:
    """A cell that is merged down stands in each of its rows."""
    from openpyxl.cell.read_only import EMPTY_CELL

    merged = {_spot(first): int(last) for first, last in MERGED_DOWN.findall(xml)}
    source.reset_dimensions()  # Many programs state them wrongly.
    carried: dict[int, tuple[int, Any]] = {}
    for number, cells in enumerate(source.iter_rows(), 1):
        carried = {column: item for column, item in carried.items() if item[0] >= number}
        row = [*cells, *[EMPTY_CELL] * (max(carried, default=-1) + 1 - len(cells))]
        for column, (_, cell) in carried.items():
            row[column] = cell
        for column in range(len(row)) if merged else ():
            if (number, column) in merged:
                carried[column] = merged[number, column], row[column]
        yield number, row


def _shown(cell: Any) -> str:
    value = cell.value
    if type(value) not in (int, float):
        return "" if value is None else " ".join(str(value).split())
    if "%" in cell.number_format:
        # A percent sign in quotes is only text, and does not multiply.
        is_scaled = "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format)
        return f"{value * (100 if is_scaled else 1):.10f}".rstrip("0").rstrip(".") + "%"
    return f"{value:.15g}"


class Looks:
    """What a workbook says by a cell's look: a line through its text, or a traffic-light colour."""

    def __init__(self, book: Any, archive: ZipFile) -> None:
        self._accents = [rgb.decode() for rgb in ACCENT.findall(book.loaded_theme or b"")]
        self._by_style: dict[int | None, tuple[bool, str]] = {None: (False, "")}
        name = "xl/sharedStrings.xml"
        texts = archive.read(name) if name in archive.namelist() else b""
        items = re.split(rb"<si\b", texts)[1:] if STRIKE.search(texts) else []
        self._struck_texts = {at for at, item in enumerate(items) if STRIKE.search(item)}

    def of(self, cell: Any) -> tuple[bool, str]:
        """Whether the whole cell is struck out, and "warm", "green" or no colour."""
        if (style := getattr(cell, "_style_id", None)) not in self._by_style:
            fill = cell.fill.fgColor if getattr(cell.fill, "patternType", None) else None
            self._by_style[style] = bool(cell.font.strike), self._hue(fill) or self._hue(cell.font.color)
        return self._by_style[style]

    def partly_struck(self, xml: bytes) -> list[bytes]:
        """The names of a sheet's cells in which some words are struck out."""
        shared = SHARED_TEXT.findall(xml) if self._struck_texts else []
        own = xml.split(b'<c r="')[1:] if STRIKE.search(xml) else []
        return [
            *(name for name, at in shared if int(at) in self._struck_texts),
            *(cell.partition(b'"')[0] for cell in own if STRIKE.search(cell.partition(b"</c>")[0])),
        ]

    def _hue(self, colour: Any) -> str:
        """Greys and blues are bands and links, and say nothing."""
        from openpyxl.styles.colors import COLOR_INDEX

        if colour is None:
            return ""
        known = {"theme": [""] * FIRST_ACCENT + self._accents, "indexed": COLOR_INDEX}.get(colour.type, ())
        rgb = colour.rgb if colour.type == "rgb" else dict(enumerate(known)).get(colour.value)
        hue, saturation, _ = colorsys.rgb_to_hsv(*bytes.fromhex((rgb or "000000")[-6:]))
        if saturation < 0.05 or 170 < 360 * hue < 320:
            return ""
        return "green" if 70 < 360 * hue <= 170 else "warm"
