"""Options that the decoy commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import counterplay
from counterplay.cli.options import NETWORK_KINDS
from counterplay.core import defaults

NetworkFile = Annotated[Path, Argument(metavar="NETWORK", help=NETWORK_KINDS)]
Coverage = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Your detections, for the edges that have a technique. Repeatable."),
]
Game = Annotated[Literal["interception", "path-reward"], Option(help="The game to play.")]
Count = Annotated[
    int | None,
    Option("--decoys", metavar="K", help=f"How many decoys there are; {defaults.DECOYS} by default."),
]
Budget = Annotated[
    float | None, Option(metavar="B", help="What the decoys may cost together, in place of --decoys.")
]
Capture = Annotated[
    float | None,
    Option(
        metavar="X",
        help=f"Path reward: gained per unit of value at a decoy; {defaults.CAPTURE:g} by default.",
    ),
]
Escape = Annotated[
    float | None,
    Option(
        metavar="X", help=f"Path reward: lost per unit of value elsewhere; {defaults.ESCAPE:g} by default."
    ),
]
AttackCost = Annotated[
    float | None,
    Option(
        metavar="X", help=f"Path reward: what a step costs the attacker; {defaults.ATTACK_COST:g} by default."
    ),
]
PlacementCost = Annotated[
    float | None,
    Option(metavar="X", help=f"Path reward: what a decoy costs; {defaults.PLACEMENT_COST:g} by default."),
]
RandomTopologies = Annotated[
    int, Option(metavar="N", help="Use games on this many random topologies, drawn from --seed.")
]
TopologyGames = Annotated[int, Option("--games", metavar="N", help="Games on each random topology.")]
TopologyNodes = Annotated[
    tuple[int, int], Option("--nodes", metavar="FEWEST MOST", help="The sizes of the random topologies.")
]


def payoffs(
    capture: float | None,
    escape: float | None,
    attack_cost: float | None,
    placement_cost: float | None,
    base: counterplay.Payoffs | None = None,
) -> counterplay.Payoffs | None:
    """None where no option is given."""
    import msgspec

    given = zip(
        counterplay.Payoffs.__struct_fields__, (capture, escape, attack_cost, placement_cost), strict=True
    )
    changed = {name: value for name, value in given if value is not None}
    return msgspec.structs.replace(base or counterplay.Payoffs(), **changed) if changed else None
