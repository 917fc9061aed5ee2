"""Which way a single edge runs, where it says so itself or is drawn with arrowheads."""

from counterplay.core.errors import Problems, listed
from counterplay.formats.networks.attributes import Details, Items, Links
from counterplay.formats.tables import cells

NO_HEAD = "none"
# yEd's other heads, such as diamonds, circles and crow's feet, point nowhere.
POINTED = ("standard", "delta", "white_delta", "plain", "short", "concave", "convex")

Heads = tuple[str, str]  # at the source and at the target


def directed_as_stated(items: Items, drawn: dict[int, Heads]) -> Items:
    """`drawn` has arrowheads by edge. In doubt an edge runs both ways, so that no route is lost."""
    links = items.links
    _follow_attributes(links)
    turned, two_way = [], []
    for at, (tail, head) in drawn.items():
        pairs, is_directed = links.details[at]
        if not is_directed or tail == NO_HEAD != head:
            continue
        if head == NO_HEAD and tail in POINTED:
            links.sources[at], links.targets[at] = links.targets[at], links.sources[at]
            turned.append(at)
        else:
            links.details[at] = pairs, False
            two_way.append(at)
    for what, which in (
        ("drawn from target to source, and read as drawn", turned),
        ("drawn with no single direction, so they run both ways", two_way),
    ):
        if which:
            items.notes.append(f"Edges that are {what}: {listed(map(links.place, which))}.")
    return items


def _follow_attributes(links: Links) -> None:
    """An edge's own `directed` outweighs the graph's, as Gephi writes a mixed graph."""
    own: dict[Details, Details] = {}
    keys = {key for pairs, _ in set(links.details) for key, _ in pairs}
    if not (spellings := {key for key in keys if cells.folded(key) == "directed"}):
        return
    with Problems() as problems:
        for at, details in enumerate(links.details):
            if details not in own:
                own[details] = details
                stated = [value for key, value in details[0] if key in spellings and value not in (None, "")]
                rest = tuple(pair for pair in details[0] if pair[0] not in spellings)
                with problems.at(links.place(at)):
                    ways = [cells.yes_or_no("directed", value) for value in stated]
                    own[details] = rest, all(ways) if ways else details[1]
            links.details[at] = own[details]
