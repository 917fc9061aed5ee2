"""How a result shows itself: one short line in a terminal, and a table in a notebook."""

from collections.abc import Mapping, Sequence, Sized
from html import escape
from itertools import islice
from typing import ClassVar

import msgspec

from counterplay.core.text import printable

MOST_ROWS, MOST_WORDS, LONGEST_TEXT = 20, 12, 120


class Result(msgspec.Struct, frozen=True):
    _table: ClassVar[str] = ""  # the field whose records a notebook lists

    def __repr__(self) -> str:
        fields = (f"{name}={_brief(value)}" for name, value in msgspec.structs.asdict(self).items())
        return f"{type(self).__name__}({', '.join(fields)})"

    def _repr_html_(self) -> str:
        listed = html_table(getattr(self, self._table)) if self._table else ""
        return f"<b>{type(self).__name__}</b>{html_table([self])}{listed}"


def html_table(records: Sequence[object] | Mapping[str, object]) -> str:
    """A row for each of the first records, and a column for each field that fits a cell."""
    if isinstance(records, Mapping):
        rows = [{"name": name} | _cells(record) for name, record in islice(records.items(), MOST_ROWS)]
    else:
        rows = [_cells(records[at]) for at in range(min(len(records), MOST_ROWS))]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    head = "".join(f"<th>{name}</th>" for name in columns)
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(printable(row.get(name, '')))}</td>" for name in columns) + "</tr>"
        for row in rows
    )
    more = f"<p>and {len(records) - len(rows):,} more</p>" * (len(records) > len(rows))
    # The classes keep Jupyter from typesetting a user's text between dollar signs.
    return f'<table class="tex2jax_ignore mathjax_ignore"><tr>{head}</tr>{body}</table>{more}'


def _cells(record: object) -> dict[str, str]:
    fields = msgspec.structs.asdict(record) if isinstance(record, msgspec.Struct) else {"value": record}
    return {name: text for name, value in fields.items() if name != "notes" and (text := _cell(value))}


def _cell(value: object) -> str:
    if isinstance(value, tuple) and all(isinstance(item, str) for item in value):
        return ", ".join(value[:MOST_WORDS]) + ", ..." * (len(value) > MOST_WORDS)
    if isinstance(value, dict) and all(map(_cell, islice(value.values(), MOST_WORDS))):
        return _cell(tuple(f"{name}: {_cell(item)}" for name, item in islice(value.items(), MOST_WORDS + 1)))
    if _is_a_figure(value):
        return f"{value:.4g}"
    return str(value)[:LONGEST_TEXT] if isinstance(value, str | int) else ""


def _is_a_figure(value: object) -> bool:
    """A number, or a record that formats itself as one, such as an estimate with its error."""
    return isinstance(value, float) or (
        isinstance(value, msgspec.Struct) and "__format__" in vars(type(value))
    )


def _brief(value: object) -> str:
    if _is_a_figure(value):
        return f"{value:.4g}"
    if value is None or isinstance(value, str | int):
        return repr(value[:LONGEST_TEXT] if isinstance(value, str) else value)
    return f"<{len(value):,} items>" if isinstance(value, Sized) else f"<{type(value).__name__}>"
