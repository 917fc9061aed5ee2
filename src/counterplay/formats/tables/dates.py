"""Dates as people type them. Only a whole column can show whether the day or the month comes first."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime

from counterplay.core.errors import InputError, quoted
from counterplay.formats.tables.cells import folded

TIME = re.compile(r"(t|,? )[0-9]{1,2}:[0-9]{2}.*")
YEAR_FIRST = ("%Y %m %d", "%Y %b %d")
NAMED_MONTH = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
DAY_FIRST, MONTH_FIRST = ("%d %m %Y",), ("%m %d %Y",)


def orders_of(column: Iterable[str]) -> tuple[str, ...]:
    """The one order that some of its dates force, as 31/01/2024 does; or else both."""
    cells = set(column)
    by_day, by_month = ({cell for cell in cells if _readings(cell, at)} for at in (DAY_FIRST, MONTH_FIRST))
    return DAY_FIRST * (not by_day < by_month) + MONTH_FIRST * (not by_month < by_day)


def day(cell: str, orders: tuple[str, ...]) -> date:
    found = _readings(cell, YEAR_FIRST) or _readings(cell, NAMED_MONTH + orders)
    if len(found) != 1:
        doubt = ", whose day and month could be either way round" * bool(found)
        raise InputError(f"the date is {quoted(cell)}{doubt}. Write it as in 2024-03-31.")
    return found.pop()


def _readings(cell: str, forms: tuple[str, ...]) -> set[date]:
    text = re.sub(r"^([0-9]{4})([0-9]{2})([0-9]{2})$", r"\1 \2 \3", TIME.sub("", folded(cell)))
    found = set()
    for form in forms:
        with suppress(ValueError):
            found.add(datetime.strptime(re.sub(r"[-/., ]+", " ", text).strip(), form).date())
    return found
