"""Kinds of attacker as CSV: a row for each entry and each target of each kind."""

from dataclasses import dataclass, field

from counterplay.core.errors import InputError, Problems, did_you_mean, listed, quoted
from counterplay.decoys.network import AttackerKind, Network, NodeId
from counterplay.formats.networks.attributes import ROLES
from counterplay.formats.tables import cells
from counterplay.formats.tables.table import Line, Sheet, Table, column_key, find_table

COLUMNS = {
    "attacker": ("attacker", "kind"),
    "id": ("id", "node"),
    "role": ("role",),
    "value": ("value",),
    "weight": ("weight",),
    "share": ("share",),
}


@dataclass
class _Draft:
    name: str
    shares: set[float] = field(default_factory=set)
    numbers: dict[str, dict[NodeId, float | None]] = field(
        default_factory=lambda: {role: {} for role in ROLES}
    )


def attacker_kinds(sheet: Sheet, network: Network) -> tuple[list[AttackerKind], list[str]]:
    """The kinds, and notes on what was passed over."""
    table = find_table(
        sheet,
        lambda row: not set(map(column_key, row)).isdisjoint(COLUMNS["attacker"]) and len(row) > 2,
        [str(node.id) for node in network.nodes],
    )
    columns = {name: table.column(*names) for name, names in COLUMNS.items()} if table else {}
    if table is None or columns["id"] is None or columns["role"] is None:
        raise InputError("no header row has the columns attacker, id and role.")
    drafts: dict[str, _Draft] = {}
    with Problems() as problems:
        name = ""
        for line in table.rows:
            with problems.at(line.place):
                # A merged cell is saved in its first row alone.
                name = line.cell(columns["attacker"]) or name
                if not name:
                    raise InputError("the row names no attacker.")
                _add_row(drafts.setdefault(cells.folded(name), _Draft(name)), table, line, columns, network)
    if not drafts:
        raise InputError("there are no rows under the header.")
    shares_typed = [cell for line in table.rows if not cells.is_blank(cell := line.cell(columns["share"]))]
    if len(set(map(cells.is_percentage, shares_typed))) > 1:
        raise InputError(f"the shares are {listed(shares_typed)}. Write all or none with a percent sign.")
    values = [(id_, value) for draft in drafts.values() for id_, value in draft.numbers["target"].items()]
    unvalued = [id_ for id_, value in values if value is None and network.find(id_).value == 1]
    if unvalued and any(value is not None for _, value in values):
        raise InputError(f"the targets {listed(unvalued)} have no value, and others have. Give each one.")
    shares = _all_or_none(
        "attackers", "share", {d.name: min(d.shares, default=None) for d in drafts.values()}
    )
    kinds = [
        AttackerKind(
            draft.name,
            _all_or_none(f"entries of {quoted(draft.name)}", "weight", draft.numbers["entry"]),
            {
                id_: network.find(id_).value if value is None else value
                for id_, value in draft.numbers["target"].items()
            },
            shares[draft.name],
        )
        for draft in drafts.values()
    ]
    return kinds, table.notes + table.unused(columns.values(), "the attackers")


def _add_row(
    draft: _Draft, table: Table, line: Line, columns: dict[str, int | None], network: Network
) -> None:
    def number(name: str) -> float | None:
        table.refuse_thousands_point(name, cell := line.cell(columns[name]))
        # A share or a weight that is missing among others is refused later. A value would take a default.
        is_needed = name == "value" and cells.folded(line.cell(columns["role"])) == "target"
        is_missing = not cell if is_needed else cells.is_blank(cell)
        return None if is_missing else cells.non_negative(name, cell)

    if (share := number("share")) is not None:
        draft.shares.add(share)
        if len(draft.shares) > 1:
            raise InputError(f"{quoted(draft.name)} has another share in an earlier row. Give one.")
    node, role = line.cell(columns["id"]), cells.folded(line.cell(columns["role"]))
    if share is not None and not node and not role:
        return
    if role not in ROLES:
        raise InputError(
            f"the role is {quoted(role)}; it must be entry or target.{did_you_mean(role, ROLES)}"
        )
    mine, other = ("weight", "value") if role == "entry" else ("value", "weight")
    if number(other):
        raise InputError(f"the {role} has a {other}. It takes a {mine}.")
    if draft.numbers[role].setdefault(network.find(node).id, number(mine)) != number(mine):
        raise InputError(f"the {role} {quoted(node)} is listed twice, differently. Keep one.")


def _all_or_none[Key](whose: str, what: str, numbers: dict[Key, float | None]) -> dict[Key, float]:
    missing = [key for key, number in numbers.items() if number is None]
    if 0 < len(missing) < len(numbers):
        raise InputError(f"among the {whose}, {listed(missing)} has no {what}. Give one to all or to none.")
    return {key: 1.0 if number is None else number for key, number in numbers.items()}
