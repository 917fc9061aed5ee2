"""Plots like Figures 4 to 8 of Donald et al., and the trade-off between stealth and realism."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from counterplay.core.estimates import Z_95
from counterplay.graphs.model import GraphModel
from counterplay.graphs.results import GraphEvaluation
from counterplay.reproduce.chains.results import ChainsReproduction, Row
from counterplay.reproduce.saving import svg_of

GREEN, BLUE, RED = "#147256", "#1a5fc4", "#bd3a1c"
POINTS = 50  # along a training curve
FIGURES = ("chains-training.svg", "chains-trade-off.svg")


def draw_figures(result: ChainsReproduction, models: Sequence[GraphModel]) -> dict[str, str]:
    return dict(zip(FIGURES, (_training(models), _trade_off(result)), strict=True))


def _training(models: Sequence[GraphModel]) -> str:
    figure = Figure(figsize=(11, 6), layout="constrained")
    best = 1 - np.mean([model.floor or 0 for model in models])
    for number, (rewards, loss, sweep) in enumerate(figure.subplots(2, 3)):
        rounds = [model.rounds[number] for model in models]
        curves = np.array([done.curves for done in rounds])
        spans = np.array_split(np.arange(curves.shape[1]), min(POINTS, curves.shape[1]))
        epochs, means = (
            [span.mean() for span in spans],
            np.stack([curves[:, span].mean(1) for span in spans], 1),
        )
        _band(rewards, epochs, means[..., 0], GREEN, "detection reward")
        _band(rewards, epochs, means[..., 1], BLUE, "discriminator reward")
        _band(loss, epochs, means[..., 2], "black", "loss")
        heat = [point.temperature for point in rounds[0].sweep]
        swept = np.array(
            [
                [(at.detection.mean, at.discriminator.mean, at.diversity) for at in done.sweep]
                for done in rounds
            ]
        )
        _band(sweep, heat, 1 - swept[..., 0], GREEN, "detection reward")
        _band(sweep, heat, swept[..., 1], BLUE, "discriminator reward")
        _band(sweep, heat, swept[..., 2], RED, "diversity")
        knees = [done.knee for done in rounds]
        sweep.plot([at.temperature for at in knees], [at.diversity for at in knees], "o", c=RED, label="knee")
        for axes in (rewards, sweep):
            axes.axhline(best, c=GREEN, ls="--", lw=1, label="detection reward at the floor")
        names = ("Fig. 6", "Fig. 7", "no figure") if number == 0 else ("Fig. 4", "Fig. 8", "Fig. 5")
        rewards.set(title=f"Round {number + 1}: rewards ({names[0]})", xlabel="Epoch", ylim=(0, 1.03))
        loss.set(title=f"DQN loss ({names[1]})", xlabel="Epoch", yscale="log")
        sweep.set(title=f"Sweep ({names[2]})", xlabel="Temperature", xscale="log", ylim=(0, 1.03))
    figure.suptitle(f"The paper's generator: mean and range over {len(models)} draws of the detection rates")
    return _finished(figure, sweep)


def _band(axes: Axes, along: Sequence[float], values: Any, colour: str, label: str) -> None:
    axes.fill_between(along, values.min(0), values.max(0), color=colour, alpha=0.15, lw=0)
    axes.plot(along, values.mean(0), c=colour, label=label)


def _trade_off(result: ChainsReproduction) -> str:
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    measures: dict[str, Callable[[GraphEvaluation], float]] = {
        "Jaccard with held-out software": lambda at: at.generated.jaccard.mean,
        "A fresh classifier's AUC": lambda at: at.generated.auc.mean if at.generated.auc else np.nan,
        "Diversity among 176": lambda at: at.diversity.mean,
    }
    real = result.trade_off[0].draws[0].real
    references = (real.jaccard.mean, real.auc.mean if real.auc else np.nan, np.nan)
    papers = [row for row in result.table if row.label.startswith("2, 0")]
    for axes, (title, measure), reference in zip(
        figure.subplots(1, 3), measures.items(), references, strict=True
    ):
        across, up = _points(axes, result.trade_off, measure, "o-", GREEN, "built-in generator, by stealth")
        if axes is figure.axes[0]:
            for row, x, y in zip(result.trade_off, across, up, strict=True):
                axes.annotate(
                    row.label, (x, y), xytext=(-5, 5), textcoords="offset points", ha="right", size=8
                )
        _points(axes, papers, measure, "s:", BLUE, "the paper's, on v12.1, by temperature")
        axes.axhline(reference, c="black", ls="--", lw=1, label="real training graphs")
        axes.set(title=title, xlabel="Detection above the floor", xlim=(-0.05, 1))
    return _finished(figure, figure.axes[0])


def _points(
    axes: Axes,
    rows: Sequence[Row],
    measure: Callable[[GraphEvaluation], float],
    style: str,
    colour: str,
    label: str,
) -> tuple[list[float], list[float]]:
    across, up = ([row.over_draws(of) for row in rows] for of in (lambda at: at.excess, measure))
    means = [at.mean for at in across], [at.mean for at in up]
    errors = [Z_95 * at.stderr for at in up], [Z_95 * at.stderr for at in across]
    axes.errorbar(*means, *errors, fmt=style, c=colour, ms=4, elinewidth=0.8, label=label)
    return means


def _finished(figure: Figure, with_legend: Axes) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *with_legend.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    return svg_of(figure)
