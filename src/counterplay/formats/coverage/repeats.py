"""Several rows of a sheet or a workbook about one technique."""

from collections import defaultdict

import msgspec

from counterplay.core.errors import Problems
from counterplay.formats.coverage.reading import Reading, note
from counterplay.knowledge.coverage import Row


def settled(reading: Reading, *, are_rules: bool) -> Reading:
    """Rules add to each other, so the best counts. Ratings that disagree are in doubt, so the lowest does."""
    rated: dict[str, list[tuple[float, Row]]] = defaultdict(list)
    with Problems() as problems:
        for row in reading.rows:
            with problems.at(row.place):
                if row.chance is not None:
                    rated[row.technique].append((row.chance, row))
                elif row.score is not None:
                    reading.scale.check(row.score)
                    rated[row.technique].append((reading.scale.chance(row.score), row))
    choose = max if are_rules else min
    chosen = {id_: choose(rows, key=lambda item: item[0])[1] for id_, rows in rated.items()}
    rows = [
        msgspec.structs.replace(row, score=one.score, chance=one.chance)
        for row in reading.rows
        for one in [chosen.get(row.technique, row)]
    ]
    in_doubt = [id_ for id_, each in rated.items() if not are_rules and len({item[0] for item in each}) > 1]
    notes = note("Techniques whose rows disagree, read as the lowest", in_doubt)
    return reading._replace(rows=rows, notes=[*reading.notes, *notes])
