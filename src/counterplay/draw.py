"""Draw a net with what its strategies do. That takes sampled play, which `report` never runs."""

from collections.abc import Iterable
from pathlib import Path

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.io.files import StrPath
from counterplay.core.io.outputs import write_atomically
from counterplay.core.io.seals import Kind, sealed, with_comment
from counterplay.nets.model.match import AnyStrategy, set_up
from counterplay.nets.model.net import Net
from counterplay.nets.simulation.simulate import RunContext
from counterplay.nets.strategies.moves import sample_moves
from counterplay.report.net_drawing import net_svg


@checked
def draw_net(
    net: Net,
    path: StrPath,
    *,
    strategies: Iterable[AnyStrategy] = (),
    seed: int = defaults.SEED,
) -> None:
    """Draw a net as SVG: a panel for each phase, a colour for each player, and the rates that strategies set.

    Args:
        net: The net to draw.
        path: The file to write.
        strategies: Strategies that replace the net's own, at most one for each player.
        seed: The seed of the sampled play that shows what the strategies do.
    """
    match, context = set_up(net, strategies), RunContext(seed)
    moves = [
        sample_moves(match, player.name, context)
        for player in match.net.players
        if player.strategy or player.name in match.policies
    ]
    drawing = with_comment(net_svg(match.net, moves), "<!-- {} -->")
    write_atomically({Path(path): sealed(drawing, Kind.DRAWING)})
