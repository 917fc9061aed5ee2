"""Rates from a sheet, put in place of a CAPEC net's defaults."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from msgspec.structs import replace

from counterplay.core.errors import InputError, Problems, in_file, listed, quoted, require_range
from counterplay.core.files import StrPath
from counterplay.formats.capec_rates import RateRow, read_rate_sheet
from counterplay.nets.net import Net, Transition
from counterplay.nets.validate import MAX_NUMBER

FROM_SHEET = "sheet"


def with_sheet(nets: Mapping[int, Net], path: StrPath) -> tuple[dict[int, Net], list[str]]:
    """The nets, by pattern, and notes. A row that is meant for one of them must set a rate."""
    sheet, used = read_rate_sheet(path), set[RateRow]()
    rated = {}
    with in_file(path), Problems() as problems:
        for number, net in nets.items():
            rows = [row for row in sheet.rows if row.pattern in (None, number)]
            transitions = []
            for item in net.transitions:
                matching = [row for row in rows if fnmatchcase(item.name.casefold(), row.transition)]
                used.update(matching)
                with problems.at(f"CAPEC-{number}, transition {quoted(item.name)}"):
                    transitions.append(_rated(item, matching) if matching else item)
            rated[number] = replace(net, transitions=tuple(transitions))
        for row in sheet.rows:
            meant = (
                nets.values() if row.pattern is None else [nets[row.pattern]] if row.pattern in nets else []
            )
            if meant and row not in used:
                names = (item.name for net in meant for item in net.transitions)
                problems.add_unknown(row.place, "transition", row.transition, names)
    others = [row.place for row in sheet.rows if row not in used]
    return rated, sheet.notes + [f"Rows of the rate sheet for other patterns: {listed(others)}."] * bool(
        others
    )


def _rated(item: Transition, rows: list[RateRow]) -> Transition:
    """The most specific row counts, so the order of the rows does not matter."""

    def specificity(row: RateRow) -> tuple[bool, int, int]:
        whole_parts = sum("*" not in part for part in row.transition.split("/"))
        return row.pattern is not None, whole_parts, len(row.transition.replace("*", ""))

    best = max(rows, key=specificity)
    for row in rows:
        if specificity(row) == specificity(best) and row.rate != best.rate:
            raise InputError(
                f"{best.place} and {row.place} fit it equally well. Add a row with its full name."
            )
    require_range(f"the rate on {best.place}", best.rate, 0, MAX_NUMBER)
    most = max(item.max_rate, best.rate) if item.player else item.max_rate
    return replace(item, rate=best.rate, max_rate=most, rate_source=FROM_SHEET)
