"""What a workbook says by a cell's look: a line through its text, or a traffic-light colour."""

import colorsys
import re
from typing import Any
from zipfile import ZipFile

STRIKE = re.compile(rb"""<strike(?! val=.(?:0|false))""")
SHARED_TEXT = re.compile(rb'<c r="(\w+)"[^<>]* t="s"[^<>]*><v>([0-9]+)<')
ACCENT = re.compile(rb"""<a:accent[1-6]>\s*<a:\w+ [^<>]*?["']([0-9A-Fa-f]{6})["']""")
FIRST_ACCENT = 4  # The theme's colours before it are those of text and paper.


class Looks:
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
