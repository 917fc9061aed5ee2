"""Plots like Figures 6 and 8 of Bearss and Petty."""

from matplotlib.figure import Figure

from counterplay.reproduce.nets.results import NetsReproduction
from counterplay.reproduce.saving import svg_of

STYLES = {
    "gradient": ("#147256", "-"),
    "ppo": ("#1a5fc4", "-"),
    "ppo, as published": ("#1a5fc4", ":"),
    "dqn": ("#bd3a1c", "-"),
    "monte-carlo": ("#c98a00", "-"),
    "static": ("#58616e", "-"),
}
SHOWN_BELOW_STATIC = 3.0


def running_means(result: NetsReproduction, cost: str) -> str:
    """An SVG with a panel for each net and player: the mean of all episode rewards so far, by method."""
    runs = [run for run in result.runs if run.cost == cost]
    nets, players = (list(dict.fromkeys(getattr(run, field) for run in runs)) for field in ("net", "player"))
    figure = Figure(figsize=(3 + 4.5 * len(players), 1 + 3 * len(nets)), layout="constrained")
    panels, legend = figure.subplots(len(nets), len(players), squeeze=False), {}
    for row, net in enumerate(nets):
        for column, player in enumerate(players):
            axes, shown = panels[row, column], [run for run in runs if (run.net, run.player) == (net, player)]
            for run in shown:
                colour, dashes = STYLES[run.method]
                (legend[run.method],) = axes.plot(
                    result.checkpoints, run.running_mean, dashes, c=colour, lw=1.3
                )
            static, bound = shown[0].reward, shown[0].bound
            if bound is not None:
                legend["upper bound"] = axes.axhline(bound, c="black", ls="--", lw=1)
            low = static - SHOWN_BELOW_STATIC
            axes.set(title=f"{net}, {player}", xlim=(0, None), ylim=(low, (bound or static + 4) + 1))
            axes.set(xlabel="Episodes", ylabel="Mean reward so far")
            if below := dict.fromkeys(f"{run.method} {run.reward:.1f}" for run in shown if run.reward < low):
                axes.text(
                    0.98, 0.03, f"Below the plot: {'; '.join(below)}", transform=axes.transAxes, ha="right"
                )
            axes.spines[["top", "right"]].set_visible(False)
    figure.legend(legend.values(), legend, loc="outside right upper", frameon=False)
    figure.suptitle(f"Strategies under {cost} cost{' (a quick run)' if result.is_quick else ''}")
    return svg_of(figure)
